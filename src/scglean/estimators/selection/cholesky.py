"""A Cholesky factorisation that grows by one variable at a time."""

import numpy as np


class IncrementalCholesky:
    """Tracks the variance of each variable that a regression on the added variables leaves unexplained.

    Only the added variables' rows of the covariance matrix are ever needed, and a step costs
    O(rank × n_variables). Leading axes of ``variances`` (..., n_variables) stand for separate
    matrices that get the same variables. At most ``max_rank`` variables can be added.
    ``min_variance`` is a floor on what is left, since rounding could take it below zero.
    """

    def __init__(self, variances: np.ndarray, max_rank: int, min_variance: np.ndarray | float) -> None:
        *n_matrices, n_variables = variances.shape
        self._rows = np.empty((*n_matrices, max_rank, n_variables), dtype=variances.dtype)
        self._total_variances = variances
        self._min_variance = min_variance
        self.reset()

    def reset(self) -> None:
        """Forget the added variables."""
        self.rank = 0
        self.residual_variances = self._total_variances.copy()

    @property
    def factor(self) -> np.ndarray:
        """The (..., rank, n_variables) matrix F whose FᵀF is the covariance explained so far."""
        return self._rows[..., : self.rank, :]

    def add(self, pivot: int, covariances: np.ndarray) -> np.ndarray:
        """Add the variable ``pivot``, given its (..., n_variables) covariances with all variables.

        Returns the new row of the factor. That is each variable's covariance with the part of the pivot
        that the earlier variables do not explain, once that part is scaled to unit variance.
        """
        explained = self.factor[..., None, :, pivot] @ self.factor
        row = np.subtract(covariances, explained[..., 0, :], out=explained[..., 0, :])
        row /= self.residual_std(pivot)
        self._rows[..., self.rank, :] = row
        self.rank += 1
        self.residual_variances -= row**2
        np.maximum(self.residual_variances, self._min_variance, out=self.residual_variances)
        return row

    def residual_std(self, variable: int) -> np.ndarray:
        """Return the (..., 1) standard deviation of one variable's unexplained part."""
        return np.sqrt(self.residual_variances[..., [variable]])
