"""The Cholesky factorisations of all pairs of classes, held as rows of the classes' covariances."""

from itertools import pairwise

import numpy as np


class PairCholesky:
    """Does for every pair what :class:`~scglean.estimators.selection.cholesky.IncrementalCholesky` does.

    A pair's covariance is the sum of two matrices, one for each of its classes. So its factor is M (A + B),
    where A and B are the added genes' rows of those, and M is small. There are far fewer classes than pairs,
    and their rows stay in the cache where the pairs' factors would not.

    ``classes`` is (n_pairs, 2), and ``variances`` and their floor ``min_variances`` are (n_pairs, n_genes).
    """

    def __init__(
        self, classes: np.ndarray, variances: np.ndarray, max_rank: int, min_variances: np.ndarray
    ) -> None:
        n_pairs, n_genes = variances.shape
        self._classes = classes
        self._total_variances = variances
        self._min_variances = min_variances
        self._class_rows = np.empty((classes.max() + 1, max_rank, n_genes), dtype=np.float32)
        self._mixing = np.zeros((n_pairs, max_rank, max_rank), dtype=np.float32)
        # Each pair has two terms. Those of one class lie together, and are one matrix product.
        by_class = np.argsort(classes.ravel(), kind="stable")
        self._pair_of_term = by_class // 2
        self._terms_of_pair = np.argsort(by_class).reshape(n_pairs, 2).T
        self._bounds = np.append(0, np.cumsum(np.bincount(classes.ravel()))).tolist()
        self._terms = np.empty((2 * n_pairs, n_genes), dtype=np.float32)
        self.reset()

    def reset(self) -> None:
        """Forget the added genes."""
        self.rank = 0
        self.residual_variances = self._total_variances.copy()

    def add(self, gene: int, class_covariances: np.ndarray) -> np.ndarray:
        """Add a gene, given its row of each class's matrix, and return the factors' new rows."""
        rank = self.rank
        self._class_rows[:, rank] = class_covariances[: len(self._class_rows)]
        earlier = self._mixing[:, :rank, :rank]
        with_earlier = self._class_rows[:, :rank, gene][self._classes].sum(axis=1)
        explained = (earlier @ with_earlier[..., None]).transpose(0, 2, 1) @ earlier
        mixing = np.column_stack([-explained[:, 0], np.ones(len(earlier), dtype=np.float32)])
        mixing /= self.residual_std(gene)
        self.rank += 1
        self._mixing[:, rank, : self.rank] = mixing

        of_terms = mixing[self._pair_of_term]
        for rows, (start, stop) in zip(self._class_rows, pairwise(self._bounds), strict=True):
            np.dot(of_terms[start:stop], rows[: self.rank], out=self._terms[start:stop])
        new_rows = self._terms[self._terms_of_pair[0]]
        new_rows += self._terms[self._terms_of_pair[1]]
        self.residual_variances -= new_rows**2
        np.maximum(self.residual_variances, self._min_variances, out=self.residual_variances)
        return new_rows

    def residual_std(self, gene: int) -> np.ndarray:
        """Return the (n_pairs, 1) standard deviation of one gene's unexplained part."""
        return np.sqrt(self.residual_variances[:, [gene]])
