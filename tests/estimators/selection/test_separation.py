import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_ndtr

from scglean.estimators.selection.separation import pair_error, separating_order


def planted(sizes=(200, 200, 200, 8), n_genes=60):
    """Genes 0 to 4 are copies that mark class 0; gene 5 marks class 1, and gene 6 the rare class 3."""
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(len(classes), n_genes))
    values[:, :5] = (values[:, 0] + 6 * (classes == 0))[:, None] + 0.05 * values[:, 10:15]
    values[:, 5] += 3 * (classes == 1)
    values[:, 6] += 3 * (classes == 3)
    return values.astype(np.float32), classes


def test_the_error_is_the_normal_tail():
    distance = np.linspace(0, 2000, 500)
    log_errors = np.log(pair_error(distance, log_factor=200)) - 200
    np.testing.assert_allclose(log_errors, log_ndtr(-np.sqrt(distance) / 2), atol=0.004)


def test_every_class_is_covered_before_a_copy_is_taken():
    found = separating_order(*planted(), 3)
    assert found.order[0] < 5
    assert set(found.order[1:]) == {5, 6}
    assert dict(zip(found.order, found.pairs[:, 0], strict=True))[6] == 3


def test_two_classes_follow_the_mahalanobis_distance():
    rng = np.random.default_rng(1)
    classes = np.repeat([0, 1], 150)
    values = (
        rng.normal(size=(300, 12)) @ rng.normal(size=(12, 12)) + classes[:, None] * rng.normal(size=12) / 3
    )
    difference = values[:150].mean(0) - values[150:].mean(0)
    covariance = (np.cov(values[:150].T, ddof=0) + np.cov(values[150:].T, ddof=0)) / 2

    def distance(genes):
        return difference[genes] @ np.linalg.solve(covariance[np.ix_(genes, genes)], difference[genes])

    expected = []
    for _ in range(6):
        expected.append(max(set(range(12)) - set(expected), key=lambda gene: distance([*expected, gene])))
    assert separating_order(values, classes, 6, noise=0, ridge=0).order.tolist() == expected


def test_chosen_genes_and_genes_of_no_merit_are_passed_over():
    values, classes = planted()
    merit = np.arange(60) != 6
    order = separating_order(values, classes, 100, chosen=[2], merit=merit).order
    assert order[0] == 5
    assert sorted(order) == sorted(set(range(60)) - {2, 6})


def test_storage_and_unlabelled_cells_change_nothing():
    values, classes = planted()
    padded = sparse.csr_array(np.vstack([values, 9 * values[:50]]))
    np.testing.assert_array_equal(
        separating_order(padded, np.r_[classes, [-1] * 50], 10).order,
        separating_order(values, classes, 10).order,
    )


def test_a_marker_must_hold_in_every_batch():
    values, classes = planted()
    batches = (np.arange(len(classes)) % 10 == 0).astype(int)
    values[:, 7] += 9 * ((classes == 1) & (batches == 0))
    assert 7 in separating_order(values, classes, 3).order
    assert 7 not in separating_order(values, classes, 3, batches=batches).order


def test_many_classes_each_get_their_marker():
    classes = np.repeat(np.arange(50), 20)
    values = np.random.default_rng(0).normal(size=(1000, 150))
    values[np.arange(1000), classes] += 6
    order = separating_order(values, classes, 140).order
    assert (order[:49] < 50).all()
    assert len(set(order)) == 140


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="at least two classes"):
        separating_order(np.eye(4), np.zeros(4, dtype=int), 2)
