"""Which genes a model looks at, and in what order."""

import numpy as np
from scipy import sparse
from scipy.ndimage import median_filter

from scglean._matrix.matrix import with_values
from scglean._matrix.moments import variance_within_groups, varies

#: Genes that a method picks for itself when it is given no mask.
N_CANDIDATES = 2000


def canonical_order(sample: sparse.csr_array) -> np.ndarray:
    """An order of the genes that follows from their values alone, not from their columns."""
    weights = np.random.default_rng(0).integers(1, 2**20, sample.shape[0]).astype(np.float64)
    return np.argsort(weights @ with_values(sample, sample.data.astype(np.float64)), kind="stable")


def excess_variance(log_normalised: sparse.csr_array, batches: np.ndarray) -> np.ndarray:
    """The candidate score: variance within batches, above that of genes with a similar mean.

    Dividing by the root of the trend stands between a ratio, which favours genes seen in a
    few cells, and a difference, which favours ribosomal genes.
    """
    means, variance = variance_within_groups(log_normalised, batches)
    order = np.lexsort([variance, np.bincount(batches) @ means])
    trend = np.empty_like(variance)
    trend[order] = median_filter(variance[order], size=min(201, len(order)), mode="reflect")
    return (variance - trend) / np.sqrt(trend + 1e-9)


def choose_candidates(
    sample: sparse.csr_array,
    score: np.ndarray,
    *,
    mask: np.ndarray | None = None,
    include: np.ndarray | None = None,
    exclude: np.ndarray | None = None,
    n_candidates: int = N_CANDIDATES,
) -> np.ndarray:
    """Columns of the candidate genes, in canonical order. Constant genes are never among them.

    They are the genes of ``mask`` or, without one, the ``n_candidates`` of highest ``score``.
    ``include`` (columns) adds to either, and ``exclude`` (columns) takes away.
    """
    if mask is not None and ((mask := np.asarray(mask)).dtype != bool or mask.shape != sample.shape[1:]):
        raise ValueError(f"mask must hold True or False for each of the {sample.shape[1]} genes.")
    order, usable = canonical_order(sample), varies(sample)
    allowed = usable.copy() if mask is None else usable & mask
    if exclude is not None:
        allowed[exclude] = False
    if mask is None:
        pool = order[allowed[order]]
        allowed[pool[np.argsort(-score[pool], kind="stable")[n_candidates:]]] = False
    if include is not None:
        allowed[include] = usable[include]
    return order[allowed[order]]
