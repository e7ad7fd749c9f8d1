"""Genes that follow the variation within types: states, gradients, subtypes that nobody has named."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from scglean._matrix.moments import group_means
from scglean.estimators.selection.variability import by_variability

_GENES, _COMPONENTS = 1000, 30


def variation_order(
    values: sparse.csr_array, strata: np.ndarray, n_genes: int, chosen: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Up to ``n_genes`` columns, each the best predictor of what the earlier ones leave of that variation.

    ``values`` are log-normalised, and ``strata`` (codes from 0) are the types within batches. The
    variation is the leading principal components of the cells' deviations from their stratum.
    """
    ranked = by_variability(values)
    free = ranked[(allowed & ~np.isin(np.arange(len(allowed)), chosen))[ranked]][: max(_GENES, 2 * n_genes)]
    if not len(free):
        return free
    residuals = values[:, np.concatenate([free, chosen])].toarray()
    residuals -= group_means(residuals, strata, strata.max() + 1).astype(np.float32)[strata]
    residuals = np.ascontiguousarray((residuals / np.sqrt((residuals**2).sum(0) + 0.05 * len(strata))).T)
    n_components = min(_COMPONENTS, len(free), len(strata))
    _, lengths, components = randomized_svd(residuals[: len(free)], n_components, n_iter=2, random_state=0)
    # The last component stands for noise, which no panel should chase.
    targets = residuals @ components.T * np.sqrt(lengths**2 - 0.99 * lengths[-1] ** 2)
    variance, waiting = np.ones(len(residuals), dtype=np.float32), np.arange(len(residuals)) < len(free)
    factor = np.empty((len(chosen) + min(n_genes, len(free)), len(residuals)), dtype=np.float32)
    order = []
    for step in range(len(factor)):
        gene = len(free) + step
        if step >= len(chosen):
            gene = int(np.where(waiting, (targets**2).sum(1) / variance, -1).argmax())
            waiting[gene] = False
            order.append(free[gene])
        spread = np.sqrt(variance[gene])
        factor[step] = (residuals @ residuals[gene] - factor[:step, gene] @ factor[:step]) / spread
        targets -= np.outer(factor[step], targets[gene] / spread)
        variance = np.maximum(variance - factor[step] ** 2, 1e-3)
    return np.array(order, dtype=np.int64)
