import numpy as np
from scipy.special import softmax
from sklearn.metrics import f1_score, recall_score, roc_auc_score
from sklearn.neighbors import kneighbors_graph

from scglean.estimators.evaluation.evidence import Neighbours, neighbour_graph, redundancy
from scglean.estimators.evaluation.intervals import Estimate
from scglean.estimators.evaluation.scores import confusion, macro_auc, macro_f1, pair_errors, recall

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=200)
SCORES = softmax(np.eye(3)[TRUTH] + RNG.integers(3, size=(200, 3)), axis=1).round(12)


def test_weighted_scores_equal_scikit_learns():
    weights = RNG.random((1, 200))
    table, given = confusion(TRUTH, SCORES, weights), {"sample_weight": weights[0]}
    assert np.allclose(macro_f1(table), f1_score(TRUTH, SCORES.argmax(1), average="macro", **given))
    assert np.allclose(recall(table), recall_score(TRUTH, SCORES.argmax(1), average=None, **given))
    assert np.allclose(
        macro_auc(TRUTH, SCORES, weights), roc_auc_score(TRUTH, SCORES, multi_class="ovr", **given)
    )


def test_identical_classes_have_an_error_of_one_half():
    errors = pair_errors(TRUTH, np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])[TRUTH])
    assert (errors[0, 1], errors[0, 2], errors[1, 2]) == (0.5, 0, 0)


def test_the_variance_is_nadeau_and_bengios():
    folds = RNG.uniform(0.6, 0.9, (1, 5))
    scores = np.column_stack([folds.mean(), (folds.sum() - folds) / 4])
    assert np.isclose(Estimate.of(scores, 100).variance, folds.var(ddof=1) * (1 / 5 + 1 / 4))


def test_perfect_folds_claim_no_more_than_wilsons_interval():
    low, high = Estimate.of(np.ones((3, 6)), 20).share_interval(20)
    assert np.allclose([low, high], [0.8389, 1], atol=1e-4)


def test_neighbours_and_redundancy():
    points = RNG.normal(size=(100, 4))
    graph = neighbour_graph(points, 5)
    np.testing.assert_array_equal(graph, kneighbors_graph(points, 5).toarray())
    assert Neighbours(np.arange(100), graph).share_kept(2 * points) == 1
    assert Neighbours(np.arange(100), graph).share_kept(RNG.normal(size=(100, 4))) < 0.12
    assert np.isclose(redundancy(np.column_stack([points[:, 0], -points[:, 0], np.ones(100)])), 2 / 3)
