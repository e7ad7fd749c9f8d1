"""A Cholesky factorisation that grows by one variable at a time."""

import numpy as np


class IncrementalCholesky:
    """Tracks the variance of each variable that a regression on the added variables leaves unexplained.

    Only the added variables' rows of the covariance matrix are ever needed, and a step costs
    O(rank × n_variables). At most ``max_rank`` variables can be added.
    ``min_variance`` is a floor on what is left, since rounding could take it below zero.
    """

    def __init__(self, variances: np.ndarray, max_rank: int, min_variance: float) -> None:
        self._rows = np.empty((max_rank, len(variances)), dtype=variances.dtype)
        self._min_variance = min_variance
        self.rank = 0
        self.residual_variances = variances

    @property
    def factor(self) -> np.ndarray:
        """The (rank, n_variables) matrix F whose FᵀF is the covariance explained so far."""
        return self._rows[: self.rank]

    def add(self, pivot: int, covariances: np.ndarray) -> np.ndarray:
        """Add the variable ``pivot``, given its covariances with all variables.

        Returns the new row of the factor. That is each variable's covariance with the part of the pivot
        that the earlier variables do not explain, once that part is scaled to unit variance.
        """
        row = (covariances - self.factor[:, pivot] @ self.factor) / self.residual_std(pivot)
        self._rows[self.rank] = row
        self.rank += 1
        self.residual_variances = np.maximum(self.residual_variances - row**2, self._min_variance)
        return row

    def residual_std(self, variable: int) -> np.floating:
        """Return the standard deviation of one variable's unexplained part."""
        return np.sqrt(self.residual_variances[variable])
