"""Sums, means and variances of each gene, over all cells or within groups. All are in double precision."""

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import per_entry


def row_totals(block: sparse.csr_array, values: np.ndarray | None = None) -> np.ndarray:
    """Sum each row's stored entries, or ``values`` in their place. Counts add up exactly."""
    values = block.data if values is None else values
    totals = np.zeros(block.shape[0])
    filled = np.diff(block.indptr) > 0
    totals[filled] = np.add.reduceat(values, block.indptr[:-1][filled], dtype=np.float64)
    return totals


def gene_sums(block: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Sum ``values``, which stand in for the stored entries, for each gene."""
    parts = values.astype(np.float64, copy=False), block.indices, block.indptr
    return np.ones(block.shape[0]) @ sparse.csr_array(parts, shape=block.shape)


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
    slots = per_entry(values, groups.astype(np.int64) * n_genes) + values.indices
    return np.bincount(slots, values.data, n_groups * n_genes).reshape(n_groups, n_genes)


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
    squares = gene_sums(block, block.data.astype(np.float64) ** 2)
    return means, np.maximum(squares - sizes @ means**2, 0) / len(groups)
