"""Sums, means and variances of each gene, over all cells or within groups. All are in double precision."""

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import in_row_parts


def row_totals(block: sparse.csr_array, values: np.ndarray | None = None) -> np.ndarray:
    """Sum each row's stored entries, or ``values`` in their place. Counts add up exactly."""
    values = block.data if values is None else values
    totals = np.zeros(block.shape[0])
    filled = np.diff(block.indptr) > 0
    totals[filled] = np.add.reduceat(values, block.indptr[:-1][filled], dtype=np.float64)
    return totals


def gene_sums(block: sparse.csr_array, values: np.ndarray, *, squared: bool = False) -> np.ndarray:
    """Sum ``values``, which stand in for the stored entries, or their squares, for each gene."""

    def of_part(rows: slice, entries: slice) -> np.ndarray:
        terms = values[entries].astype(np.float64, copy=False)
        indptr = block.indptr[rows.start : rows.stop + 1] - entries.start
        arrays = terms**2 if squared else terms, block.indices[entries], indptr
        n_rows = len(indptr) - 1
        return np.ones(n_rows) @ sparse.csr_array(arrays, shape=(n_rows, block.shape[1]))

    return np.sum(in_row_parts(of_part, block, block.shape[1]), axis=0)


def mean_and_variance(block: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's mean and variance over all cells, zeros included."""
    means, variance = variance_within_groups(block, np.zeros(block.shape[0], dtype=np.int64))
    return means[0], variance


def varies(block: sparse.csr_array) -> np.ndarray:
    """Flag the genes that are not constant."""
    mean, variance = mean_and_variance(block)
    return variance > 1e-12 * mean**2


def group_sums(values: np.ndarray | sparse.csr_array, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Return the (n_groups, n_genes) sums of each group's rows. A row of group -1 is left out."""
    if (groups < 0).any():
        return group_sums(values, groups + 1, n_groups + 1)[1:]
    if isinstance(values, np.ndarray):
        rows = np.arange(len(groups))
        return sparse.csr_array((np.ones(len(rows)), (groups, rows)), shape=(n_groups, len(rows))) @ values
    if n_groups == 1:  # several times as fast
        return gene_sums(values, values.data)[None]
    n_genes = values.shape[1]
    n_slots = n_groups * n_genes
    row_lengths = np.diff(values.indptr)

    def of_part(rows: slice, entries: slice) -> np.ndarray:
        slots = np.repeat(groups[rows].astype(np.int64) * n_genes, row_lengths[rows])
        slots += values.indices[entries]
        return np.bincount(slots, values.data[entries], n_slots)

    # Each part gives all the sums, so it must hold many more entries than that.
    return np.sum(in_row_parts(of_part, values, 8 * n_slots), axis=0).reshape(n_groups, n_genes)


def group_means(values: np.ndarray | sparse.csr_array, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Return the (n_groups, n_genes) means of each group's rows. A group without rows gets zeros."""
    sizes = np.bincount(groups[groups >= 0], minlength=n_groups)
    return group_sums(values, groups, n_groups) / np.maximum(sizes, 1)[:, None]


def group_moments(
    values: np.ndarray | sparse.csr_array, groups: np.ndarray, n_groups: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's means and variances, both (n_groups, n_genes)."""
    means = group_means(values, groups, n_groups)
    return means, np.maximum(group_means(values**2, groups, n_groups) - means**2, 0)


def variance_within_groups(block: sparse.csr_array, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's means, (n_groups, n_genes), and each gene's pooled variance around them."""
    sizes = np.bincount(groups)
    means = group_means(block, groups, len(sizes))
    squares = gene_sums(block, block.data, squared=True)
    return means, np.maximum(squares - sizes @ means**2, 0) / len(groups)
