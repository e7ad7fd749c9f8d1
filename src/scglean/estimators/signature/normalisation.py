"""One scale for any platform: each sample is quantile-normalised by itself, against reference genes.

Only the order of a sample's values matters, so counts, TPM, intensities and their logarithms give nearly the
same result, and no other sample has a part in it.
"""

import numpy as np
from scipy import sparse

from scglean._calls.threads import in_parallel
from scglean._matrix.moments import gene_sums
from scglean._matrix.storage import spans
from scglean.estimators.selection.confounders import partial_f_test

#: So many genes span the range of expression finely enough, and keep a model's file small.
N_REFERENCE_GENES = 400
#: Most are evenly spaced in rank. So many are evenly spaced in level, or the few highest genes would get
#: none.
_N_BY_LEVEL = 80
#: The ranks among fewer genes are too coarse, and move too much with the signature's own.
MIN_GENES_TO_NORMALISE = 50
#: A sample needs so many measured reference genes.
MIN_REFERENCE_GENES = 20
_MAX_P_VALUE = 0.05
#: So many samples are normalised in one task.
_SAMPLES_AT_ONCE = 500


def choose_reference(prepared: sparse.csr_array, classes: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return the columns of genes at evenly spaced levels, lowest first. There are none if the genes are few.

    Genes that are mostly undetected, or that beyond doubt differ between the classes, are passed over.
    """
    n_genes = prepared.shape[1]
    if n_genes < MIN_GENES_TO_NORMALISE:
        return np.empty(0, dtype=np.int64)
    p_values = partial_f_test(prepared, classes, design)[1]
    is_steady = p_values >= min(_MAX_P_VALUE / n_genes, np.median(p_values))
    detection = gene_sums(prepared, prepared.data != 0) / len(classes)
    enough = min(0.5, np.sort(detection[is_steady])[::-1][:N_REFERENCE_GENES][-1])
    genes = np.flatnonzero(is_steady & (detection >= enough))
    levels = _standardised_rows(prepared[:, genes].toarray()).mean(axis=0)
    order = np.argsort(levels, kind="stable")
    by_rank = np.linspace(0, len(genes) - 1, N_REFERENCE_GENES - _N_BY_LEVEL).round().astype(np.int64)
    by_level = np.searchsorted(levels[order], np.linspace(levels.min(), levels.max(), _N_BY_LEVEL))
    return genes[order[np.union1d(by_rank, by_level.clip(max=len(genes) - 1))]]


def mean_quantiles(reference_values: np.ndarray) -> np.ndarray:
    """Return the distribution that every sample is given: the mean of their sorted, standardised values."""
    if not reference_values.size:
        return np.empty(0)
    return np.sort(_standardised_rows(reference_values), axis=1).mean(axis=0, dtype=np.float64)


def normalise(values: np.ndarray, reference_values: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Give each value the quantile of its place among its own sample's reference genes.

    NaN is a missing value. A missing reference gene takes its usual quantile with it, so that it matters
    little which are missing. A sample with too few of them, or with one value for all, becomes NaN.
    """
    normalised = np.empty(values.shape, dtype=np.float32)

    def fill(span: slice) -> None:
        levels, targets, bounds = _levels_and_targets(reference_values[span], quantiles)
        is_enough = (~np.isnan(reference_values[span])).sum(axis=1) >= MIN_REFERENCE_GENES
        is_enough &= np.diff(bounds) >= 2
        normalised[span][~is_enough] = np.nan
        for row in np.flatnonzero(is_enough).tolist():
            own = slice(bounds[row], bounds[row + 1])
            normalised[span.start + row] = np.interp(values[span.start + row], levels[own], targets[own])

    in_parallel(fill, spans(len(values), _SAMPLES_AT_ONCE))
    return normalised


def _levels_and_targets(reference_values: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the samples' distinct levels end to end, their mean quantiles, and the samples' bounds."""
    ordered = np.sort(reference_values, axis=1)
    is_known = ~np.isnan(ordered)
    is_new = is_known.copy()
    is_new[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    own_quantiles = np.broadcast_to(quantiles, ordered.shape)[~np.isnan(reference_values)]
    starts = np.flatnonzero(is_new[is_known])
    targets = np.add.reduceat(own_quantiles, starts) / np.diff(starts, append=len(own_quantiles))
    bounds = np.append(0, np.cumsum(is_new.sum(axis=1)))
    # An undetected gene has one level, however many others share it.
    lowest = bounds[:-1][is_known[:, 0]]
    targets[lowest] = own_quantiles[starts[lowest]]
    return ordered[is_new].astype(np.float64), targets, bounds


def _standardised_rows(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=1, keepdims=True)) / np.maximum(values.std(axis=1, keepdims=True), 1e-9)
