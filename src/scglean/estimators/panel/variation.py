"""Genes that follow the variation within types: states, gradients, subtypes that nobody has named."""

from itertools import islice

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from scglean._matrix.moments import group_means
from scglean.estimators.selection.cholesky import IncrementalCholesky
from scglean.estimators.selection.greedy import forward_selection

#: The most variable genes are the candidates, and their principal components are to be explained.
#: Their number does not depend on the panel's size, so that panels are nested.
_N_CANDIDATES = 1000
_N_COMPONENTS = 30
#: The variance that is added to a gene's before it is standardised, so that faint genes stay faint.
_NOISE = 0.05
#: At least this share of a gene's variance counts as its own, so that a copy never divides by zero.
_MIN_RESIDUAL_VARIANCE = 1e-3


def variation_order(
    values: sparse.csr_array, strata: np.ndarray, n_genes: int, chosen: np.ndarray, ranked: np.ndarray
) -> np.ndarray:
    """Return up to ``n_genes`` columns, each the best predictor of the variation that is still unexplained.

    ``values`` are log-normalised, and ``strata`` (codes from 0) are the types within batches. The
    variation is the leading principal components of the cells' deviations from their stratum's mean.
    The ``chosen`` columns explain their part first, and only the first of ``ranked`` are added.
    """
    candidates = ranked[~np.isin(ranked, chosen)][:_N_CANDIDATES]
    if not len(candidates):
        return candidates

    columns = np.concatenate([candidates, chosen])
    deviations = _standardised_deviations(values[:, columns].toarray(), strata)
    max_genes = len(chosen) + min(n_genes, len(candidates))
    criterion = ExplainedVariation(deviations, len(candidates), max_genes)
    for gene in range(len(candidates), len(columns)):
        criterion.add(gene)
    search = forward_selection(criterion, np.arange(len(columns)) < len(candidates))
    return candidates[list(islice(search, n_genes))]


class ExplainedVariation:
    """The greedy criterion: the variance of the principal components that a regression on the genes explains.

    ``deviations`` is (n_genes, n_cells), and the components are those of its first ``n_candidates`` rows.
    A gene's gain is Σ c² / v over the components. Here c is its covariance with a component and v its
    variance, both after regression on the genes taken so far.
    """

    def __init__(self, deviations: np.ndarray, n_candidates: int, max_genes: int) -> None:
        n_genes, n_cells = deviations.shape
        n_components = min(_N_COMPONENTS, n_candidates, n_cells)
        _, singular_values, components = randomized_svd(
            deviations[:n_candidates], n_components, n_iter=2, random_state=0
        )
        # The last component stands for noise, which no panel should chase.
        above_noise = np.sqrt(singular_values**2 - 0.99 * singular_values[-1] ** 2)
        self._deviations = deviations
        self._residual_covariances = deviations @ components.T * above_noise
        variances = np.ones(n_genes, dtype=np.float32)
        self._cholesky = IncrementalCholesky(variances, max_genes, _MIN_RESIDUAL_VARIANCE)

    def gains(self, merit: np.ndarray) -> np.ndarray:
        """Return ``merit`` times the further variance that each gene would explain."""
        return (self._residual_covariances**2).sum(1) / self._cholesky.residual_variances * merit

    def add(self, gene: int) -> None:
        """Regress the gene out of the components and out of the other genes."""
        explained = self._residual_covariances[gene] / self._cholesky.residual_std(gene)
        loadings = self._cholesky.add(gene, self._deviations @ self._deviations[gene])
        self._residual_covariances -= np.outer(loadings, explained)


def _standardised_deviations(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return the (n_genes, n_cells) deviations from the strata's means, of length 1 with their noise."""
    means = group_means(values, strata, strata.max() + 1).astype(np.float32)
    deviations = values - means[strata]
    deviations /= np.sqrt(np.einsum("ij,ij->j", deviations, deviations) + _NOISE * len(strata))
    return np.ascontiguousarray(deviations.T)
