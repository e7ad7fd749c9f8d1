import numpy as np
from scipy.special import softmax
from sklearn.metrics import f1_score, recall_score, roc_auc_score
from sklearn.neighbors import kneighbors_graph

from scglean.estimators.evaluation.evidence import Neighbours, neighbour_graph, redundancy
from scglean.estimators.evaluation.intervals import Intervals
from scglean.estimators.evaluation.scores import Score, auc, confusion, macro_auc, pair_errors, recall
from scglean.estimators.evaluation.scores import f1_score as scored_f1

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=200)
SCORES = softmax(np.eye(3)[TRUTH] + RNG.integers(3, size=(200, 3)), axis=1).round(12)
ONE_STRATUM = np.zeros(200, dtype=int)


def test_weighted_scores_equal_scikit_learns():
    weights = RNG.random(200)
    given = {"sample_weight": weights}
    predicted = SCORES.argmax(1)
    assert np.isclose(
        scored_f1(TRUTH, SCORES, weights).value, f1_score(TRUTH, predicted, average="macro", **given)
    )
    assert np.allclose(
        recall(confusion(TRUTH, SCORES, weights)), recall_score(TRUTH, predicted, average=None, **given)
    )
    expected = roc_auc_score(TRUTH, SCORES, multi_class="ovr", **given)
    assert np.isclose(macro_auc(TRUTH, SCORES, weights, ONE_STRATUM).value, expected)


def test_an_auc_within_strata_is_van_elterens_mean_of_theirs():
    strata = np.repeat([0, 1, 2], [120, 70, 10])
    is_member = (TRUTH == 0) & (strata < 2)
    scores = SCORES[:, 0] + 5 * strata
    parts = [(is_member[strata == code], scores[strata == code]) for code in (0, 1)]
    expected = np.average(
        [roc_auc_score(*part) for part in parts],
        weights=[flags.sum() * (~flags).mean() for flags, _ in parts],
    )
    assert np.isclose(auc(is_member, scores, np.ones(200), strata).value, expected)


def test_identical_classes_have_an_error_of_one_half():
    errors = pair_errors(TRUTH, np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])[TRUTH])
    assert (errors[0, 1], errors[0, 2], errors[1, 2]) == (0.5, 0, 0)


def test_an_influence_is_the_slope_of_the_score_in_the_rows_weight():
    for score in (scored_f1, lambda *given: macro_auc(*given, ONE_STRATUM)):
        plain = score(TRUTH, SCORES, np.ones(200))
        slopes = [
            (score(TRUTH, SCORES, 1 + 1e-6 * row).value - plain.value) / 1e-6 for row in np.eye(200)[:20]
        ]
        np.testing.assert_allclose(plain.influence[:20], slopes, atol=1e-6)


def test_a_perfect_score_claims_no_more_than_wilsons_interval_of_its_patients():
    patients = np.arange(200) // 10
    interval = Intervals.of(patients % 2, patients).of_share(Score(1.0, np.zeros(200)))
    assert np.allclose(interval, [0.8389, 1], atol=1e-4)


def test_neighbours_and_redundancy():
    points = RNG.normal(size=(100, 4))
    graph = neighbour_graph(points, 5)
    np.testing.assert_array_equal(graph, kneighbors_graph(points, 5).toarray())
    assert Neighbours(np.arange(100), graph).share_kept(2 * points) == 1
    assert Neighbours(np.arange(100), graph).share_kept(RNG.normal(size=(100, 4))) < 0.12
    assert np.isclose(redundancy(np.column_stack([points[:, 0], -points[:, 0], np.ones(100)])), 2 / 3)
