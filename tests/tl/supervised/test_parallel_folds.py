import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import scglean as sg
from scglean._calls import threads
from scglean.estimators.evaluation import cross_validation
from scglean.estimators.metrics.classifier import fit_predictor
from scglean.estimators.signature import training


@pytest.fixture
def cells(monkeypatch):
    """A small study that is given four threads, as a large one would be."""
    monkeypatch.setattr(cross_validation, "_MIN_VALUES_FOR_THREADS", 0)
    monkeypatch.setattr(training, "_MIN_VALUES_FOR_THREADS", 0)
    monkeypatch.setattr(threads, "cpu_count", lambda: 4)
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    return sg.datasets.simulate(200, 150, n_types=3, random_state=0)


@pytest.mark.parametrize("selector", ["panel", "signature"])
def test_threads_change_no_score(cells, monkeypatch, selector):
    def scores():
        if selector == "panel":
            sg.tl.design_panel(cells, 10, groupby="cell_type")
        else:
            sg.tl.signature(cells, "cell_type", n_genes=10)
        selectors = [selector, "wilcoxon"]
        sg.tl.evaluate(cells, "cell_type", selectors=selectors, n_genes=10, n_folds=3, n_repeats=1)
        return cells.uns["evaluation"]["scores"]

    side_by_side = scores()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    pd.testing.assert_frame_equal(side_by_side, scores(), check_exact=True)


def test_a_users_function_stays_in_the_calling_thread(cells):
    seen = set()

    def first_genes(train, n_genes):
        seen.add(threading.current_thread())
        return train.var_names[:n_genes]

    sg.tl.evaluate(cells, "cell_type", selectors=[first_genes], n_genes=10, n_repeats=1)
    assert seen == {threading.current_thread()}


@pytest.mark.parametrize("seen", [[0, 2], [0, 1, 3]])
def test_a_changed_feature_gives_the_class_that_a_new_prediction_gives(seen):
    rng = np.random.default_rng(0)
    classes = rng.choice(seen, 200)
    features = 3 * rng.normal(size=(200, 5)) + classes[:, None]
    changes = 4 * rng.normal(size=(200, 4))
    predict = fit_predictor(LogisticRegression(), features, classes, 4)
    called = [scores.argmax(1) for scores in predict.with_each_change(features, changes)]
    expected = [predict(features + np.outer(changes[:, i], np.eye(5)[i])).argmax(1) for i in range(4)]
    np.testing.assert_array_equal(called, expected)
