"""scikit-learn's checks of an estimator, on a schedule that is too short to take any time."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import scglean as sg
from scglean.estimators.fssc import FastSchedule, fine_tuning

pytestmark = pytest.mark.filterwarnings("ignore:FSSC found no structure", "ignore:The cells fill only")

SCHEDULE = FastSchedule(width=4, batch_size=16, pretraining_steps=2, settling_steps=1, round_steps=1)
MODEL = sg.FSSC(schedule=SCHEDULE, check_counts=False, device="cpu")

EXPECTED_FAILURES = {
    "check_clustering": "Its data are centred, and negative values cannot be counts.",
    "check_estimators_empty_data_messages": "The error says 'cells by genes', not '0 feature(s)'.",
    "check_fit2d_1sample": "The error says that all genes are constant, not '1 sample'.",
    "check_fit2d_predict1d": "The error says 'cells by genes', not 'Reshape your data'.",
    "check_n_features_in_after_fitting": "The error counts 'genes', not 'features'.",
    "check_positive_only_tag_during_fit": "The error names the first negative value, in its own words.",
}


@parametrize_with_checks([MODEL], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(fine_tuning, "_N_STEPS", 2)
    check(estimator)
