"""Z-scored genes with their batch effects removed, which stay sparse if the data were."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import embedding_bag

#: From this share of non-zeros on, a dense matrix is no larger than a sparse one.
_MIN_DENSE_SHARE = 0.5
#: A variance below this share of a gene's mean square is rounding error.
_MIN_VARIANCE_SHARE = 1e-5
#: With so many columns, torch multiplies a sparse matrix by a dense one three times as fast as SciPy.
_MIN_WIDE = 64


@dataclass(frozen=True)
class ZScores:
    """The matrix Z = ``values - design @ offsets``, which is not formed, since that would fill in the zeros.

    Dense values have had their offsets taken off already, and their ``design`` has no columns.
    """

    values: np.ndarray | sparse.csc_array | sparse.csr_array  #: (n_samples, n_genes), scaled but not centred
    design: np.ndarray  #: (n_samples, n_batches), 1 for the sample's batch and 0 for the others
    offsets: np.ndarray  #: (n_batches, n_genes), each gene's mean plus the batch's effect

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of samples and of genes."""
        return self.values.shape

    def rows(self, rows: np.ndarray) -> "ZScores":
        """Return these samples alone, still on the scale of all."""
        return ZScores(self.values[rows], self.design[rows], self.offsets)

    def genes(self, columns: np.ndarray) -> "ZScores":
        """Return these genes alone."""
        values = self.values
        part = values.take(columns, 1) if isinstance(values, np.ndarray) else values[:, columns]
        return ZScores(part, self.design, self.offsets[:, columns])

    def by_rows(self) -> "ZScores":
        """Return the same matrix, stored so that rows and products are cheap. At first, genes are."""
        return self if isinstance(self.values, np.ndarray) else replace(self, values=self.values.tocsr())

    def dense(self, order: Literal["C", "F"] = "C") -> np.ndarray:
        """Return Z itself. ``order`` is the layout in memory that a sparse matrix is given."""
        if isinstance(self.values, np.ndarray):
            return self.values
        dense = self.values.toarray(order=order)
        dense -= self._row_offsets(self.offsets)
        return dense

    def times(self, right: np.ndarray) -> np.ndarray:
        """Return ``Z @ right``."""
        if isinstance(self.values, np.ndarray):
            return self.values @ right
        is_wide = right.shape[1] >= _MIN_WIDE
        product = _wide_product(self.values.tocsr(), right) if is_wide else self.values @ right
        product -= self._row_offsets(self.offsets @ right)
        return product

    def projected(self, basis: np.ndarray) -> np.ndarray:
        """Return ``basis.T @ Z``, for a basis of shape (n_samples, n_vectors)."""
        basis = basis.astype(np.float32)
        return basis.T @ self.values - np.dot(basis.T @ self.design, self.offsets)

    def squared_row_norms(self) -> np.ndarray:
        """Return each sample's sum of squared z-scores."""
        if isinstance(self.values, np.ndarray):
            return np.einsum("ij,ij->i", self.values, self.values)
        offset_terms = (self.offsets**2).sum(1) - 2 * (self.values @ self.offsets.T)
        return (self.values**2).sum(1) + (self.design * offset_terms).sum(1)

    def _row_offsets(self, of_batches: np.ndarray) -> np.ndarray:
        """Give each sample its batch's row. That of a single batch is left to broadcasting."""
        return of_batches if len(of_batches) == 1 else self.design @ of_batches


def _wide_product(left: sparse.csr_array, right: np.ndarray) -> np.ndarray:
    """Return ``left @ right`` in single precision."""
    arrays = left.indices, np.ascontiguousarray(right, dtype=np.float32), left.indptr[:-1], left.data
    indices, table, starts, weights = map(torch.from_numpy, arrays)
    return embedding_bag(indices, table, starts, mode="sum", per_sample_weights=weights).numpy()


def z_score(
    prepared: sparse.csr_array, genes: np.ndarray, classes: np.ndarray, batches: np.ndarray
) -> tuple[ZScores, np.ndarray]:
    """Return the z-scores of the columns ``genes``, and the standard deviations that they were divided by.

    A gene that follows the batch alone is left with a standard deviation and z-scores of 0.
    """
    design = (batches[:, None] == np.unique(batches)).astype(np.float32)
    is_dense = prepared.nnz >= _MIN_DENSE_SHARE * np.prod(prepared.shape)
    if is_dense:
        values = prepared.toarray().take(genes, 1)
        values -= values.mean(0, dtype=np.float64).astype(np.float32)  # keeps the squares accurate
    else:
        values = prepared.tocsc()[:, genes]  # sums then run in the genes' canonical order
    offsets, stds = _offsets_and_stds(values, design, classes)
    scale = np.divide(1, stds, out=np.zeros_like(stds), where=stds > 0).astype(np.float32)

    if not is_dense:
        values.data *= np.repeat(scale, np.diff(values.indptr))
        return ZScores(values, design, (offsets * scale).astype(np.float32)), stds
    if design.shape[1] > 1:
        values -= design @ offsets.astype(np.float32)
    values *= scale
    no_offsets = np.empty((0, len(genes)), dtype=np.float32)
    return ZScores(values, design[:, :0], no_offsets), stds


def _offsets_and_stds(
    values: np.ndarray | sparse.csc_array, design: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n_batches, n_genes) offsets that centre the genes, and their standard deviations then.

    The batches' effects are fitted by least squares beside the classes', so that a batch rich in one
    class keeps that class's signal.
    """
    n_samples, n_batches = design.shape
    class_indicators = classes[:, None] == np.unique(classes)[1:]
    predictors = np.column_stack([design, class_indicators]).astype(np.float32)
    sums = (predictors.T @ values).astype(np.float64)
    gram = (predictors.T @ predictors).astype(np.float64)
    batch_effects = np.linalg.solve(gram, sums)[:n_batches]

    batch_sums = sums[:n_batches]
    batch_sizes = design.sum(0, dtype=np.float64)
    remaining_means = (batch_sums.sum(0) - batch_sizes @ batch_effects) / n_samples
    offsets = batch_effects + remaining_means

    if isinstance(values, np.ndarray):
        squares = (values**2).sum(0, dtype=np.float64)
    else:
        squares = (np.ones(n_samples, dtype=np.float32) @ values**2).astype(np.float64)
    variances = (squares - 2 * (offsets * batch_sums).sum(0) + batch_sizes @ offsets**2) / n_samples
    is_varying = variances > _MIN_VARIANCE_SHARE * squares / n_samples
    return offsets, np.sqrt(np.where(is_varying, variances, 0))
