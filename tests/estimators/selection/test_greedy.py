import numpy as np
from numpy.testing import assert_allclose

from scglean.estimators.selection.cholesky import IncrementalCholesky
from scglean.estimators.selection.greedy import forward_selection
from scglean.estimators.selection.pair_cholesky import PairCholesky


class Coverage:
    """The number of cells in which any taken gene is detected."""

    def __init__(self, detected):
        self.uncovered = np.array(detected, dtype=bool)

    def gains(self, merit):
        return self.uncovered.sum(1) * merit

    def add(self, gene):
        self.uncovered &= ~self.uncovered[gene]


def test_each_gene_adds_most_to_the_earlier_ones():
    detected = [[1, 1, 1, 0, 0], [1, 1, 1, 0, 0], [0, 0, 0, 1, 0], [1, 1, 1, 1, 1]]
    assert list(forward_selection(Coverage(detected), np.array([1, 1, 1, 0]))) == [0, 2, 1]
    assert list(forward_selection(Coverage(detected), np.array([1, 2, 1, 0]))) == [1, 2, 0]


def test_the_cholesky_factor_leaves_the_variance_of_a_regressions_residuals():
    values = np.random.default_rng(0).normal(size=(30, 6))
    pivots = [4, 0, 2]
    cholesky = IncrementalCholesky((values**2).sum(0), 3, min_variance=0)
    for pivot in pivots:
        cholesky.add(pivot, values[:, pivot] @ values)
    assert_allclose(cholesky.residual_variances, np.linalg.lstsq(values[:, pivots], values)[1], atol=1e-10)


def test_each_pair_is_left_the_variance_of_its_own_regressions_residuals():
    values = np.random.default_rng(0).normal(size=(4, 30, 6)).astype(np.float32)
    covariances = values.transpose(0, 2, 1) @ values
    classes = np.array([[0, 3], [0, 2], [2, 3]])
    of_pairs = values[classes].reshape(3, 60, 6)
    variances = (of_pairs**2).sum(1)
    cholesky = PairCholesky(classes, variances, 3, 0 * variances)
    for pivots in ([4, 0, 2], [1]):
        cholesky.reset()
        for pivot in pivots:
            cholesky.add(pivot, covariances[:, pivot])
        wanted = [np.linalg.lstsq(matrix[:, pivots], matrix, rcond=None)[1] for matrix in of_pairs]
        assert_allclose(cholesky.residual_variances, wanted, atol=1e-4)
