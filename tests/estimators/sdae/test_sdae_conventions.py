"""scikit-learn's checks of an estimator, on a network that is too small to take any time."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import scglean as sg
from scglean.estimators.sdae.schedule import Schedule

pytestmark = pytest.mark.filterwarnings("ignore:On held-out molecules")

SCHEDULE = Schedule(
    widths=(4, 2),
    noise="thinning",
    loss="counts",
    pretraining_steps=1,
    tuning_steps=1,
    batch_size=16,
    learning_rate=0.01,
)
# The checks' data are not counts, and have no structure, so that a fallback would impute nothing.
MODEL = sg.SDAE(schedule=SCHEDULE, check_counts=False, fallback=False, device="cpu")
COUNTS = np.random.default_rng(0).poisson(2, (30, 4))

EXPECTED_FAILURES = {
    "check_estimators_empty_data_messages": "The error says 'cells by genes', not '0 feature(s)'.",
    "check_fit2d_1feature": "The error says that too few genes vary, not '1 feature(s)'.",
    "check_fit2d_1sample": "The error says that too few genes vary, not '1 sample'.",
    "check_fit2d_predict1d": "The error says 'cells by genes', not 'Reshape your data'.",
    "check_n_features_in_after_fitting": "The error counts 'genes', not 'features'.",
    "check_positive_only_tag_during_fit": "The error names the first negative value, in its own words.",
}


@parametrize_with_checks([MODEL], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (COUNTS[:, :0], "cells by genes"),
        (COUNTS[:, :1], "varies in 1 of the genes"),
        (COUNTS[:1], "varies in 0 of the genes"),
        (COUNTS[0], "cells by genes"),
        (COUNTS - 1, "negative values"),
    ],
)
def test_what_those_checks_word_differently_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        sg.SDAE(schedule=SCHEDULE, check_counts=False).fit(values)
