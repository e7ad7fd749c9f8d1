"""Which genes a model looks at, and in what order."""

import numpy as np
from scipy import sparse
from scipy.ndimage import median_filter

from scglean._calls.messages import InputError
from scglean._matrix.moments import variance_within_groups, varies

#: The number of genes that a method picks for itself when it is given no mask.
N_CANDIDATES = 2000
#: The trend of variance against mean is a running median over so many genes.
_TREND_WINDOW = 201


def canonical_order(sample: sparse.csr_array) -> np.ndarray:
    """Order the genes by a fixed random projection of their values.

    Methods work in this order, so that shuffling the columns changes no tie, sum or random draw.
    """
    weights = np.random.default_rng(0).integers(1, 2**20, sample.shape[0]).astype(np.float64)
    projections = weights @ sample
    return np.argsort(projections, kind="stable")


def excess_variance(log_normalised: sparse.csr_array, batches: np.ndarray) -> np.ndarray:
    """Score each gene by how far its variance within batches exceeds that of genes with a similar mean.

    Dividing by the root of the trend stands between a ratio, which favours genes seen in a
    few cells, and a difference, which favours ribosomal genes.
    """
    means, variance = variance_within_groups(log_normalised, batches)
    totals = np.bincount(batches) @ means
    by_mean = np.lexsort([variance, totals])
    window = min(_TREND_WINDOW, len(by_mean))
    trend = np.empty_like(variance)
    trend[by_mean] = median_filter(variance[by_mean], size=window, mode="reflect")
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
    """Return the columns of the candidate genes, in canonical order. Constant genes are never among them.

    They are the genes of ``mask`` or, without one, the ``n_candidates`` of highest ``score``.
    ``include`` (columns) adds to either, and ``exclude`` (columns) takes away.
    """
    if mask is not None:
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != sample.shape[1:]:
            raise InputError(f"mask must hold True or False for each of the {sample.shape[1]} genes.")
    order = canonical_order(sample)
    is_varying = varies(sample)
    is_candidate = is_varying.copy() if mask is None else is_varying & mask
    if exclude is not None:
        is_candidate[exclude] = False
    if mask is None:
        allowed = order[is_candidate[order]]
        by_score = allowed[np.argsort(-score[allowed], kind="stable")]
        is_candidate[by_score[n_candidates:]] = False
    if include is not None:
        is_candidate[include] = is_varying[include]
    return order[is_candidate[order]]
