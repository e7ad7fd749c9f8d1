"""Per-gene moments of sparse rows, over all cells or within groups of them."""

import numpy as np
from scipy import sparse

from scglean._data.matrix import per_entry


def gene_sums(block: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Each gene's sum of ``values``, which stand in for the stored entries. Double precision."""
    parts = values.astype(np.float64, copy=False), block.indices, block.indptr
    return np.ones(block.shape[0]) @ sparse.csr_array(parts, shape=block.shape)


def mean_and_variance(block: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Over all cells, zeros included."""
    values = block.data.astype(np.float64)
    mean = gene_sums(block, values) / block.shape[0]
    return mean, np.maximum(gene_sums(block, values**2) / block.shape[0] - mean**2, 0)


def varies(block: sparse.csr_array) -> np.ndarray:
    """Which genes are not constant."""
    mean, variance = mean_and_variance(block)
    return variance > 1e-12 * mean**2


def group_sums(block: sparse.csr_array, values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """(n_groups, n_genes) sums of ``values``, which stand in for the stored entries."""
    if n_groups == 1:  # several times as fast
        return gene_sums(block, values)[None]
    n_genes = block.shape[1]
    slots = per_entry(block, groups.astype(np.int64) * n_genes) + block.indices
    return np.bincount(slots, values, n_groups * n_genes).reshape(n_groups, n_genes)


def batch_moments(block: sparse.csr_array, batches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each batch's means, (n_batches, n_genes), and each gene's variance around them."""
    sizes = np.bincount(batches)
    means = group_sums(block, block.data, batches, len(sizes)) / np.maximum(sizes, 1)[:, None]
    squares = gene_sums(block, block.data.astype(np.float64) ** 2)
    return means, np.maximum(squares - sizes @ means**2, 0) / len(batches)
