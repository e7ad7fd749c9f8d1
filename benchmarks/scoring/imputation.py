"""Scores of imputed values against molecules that were hidden from the method, and three baselines.

An ``estimate`` is a dense (n_cells, n_genes) array on the scale of counts, not of their logarithms.
"""

import anndata as ad
import numpy as np
import scanpy as sc
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

from benchmarks.scoring.cells import total_counts, variable_genes

#: A gene's correlation is left out if fewer cells have a hidden molecule of it.
MIN_CELLS = 20
#: The floor of a divisor that may be zero.
TINY = 1e-9


def split_molecules(adata, seed=0):
    """Split the molecules of the 2,000 most variable genes: 90% to impute from, 10% to score against.

    Gives the first as an AnnData and the second as a sparse matrix of the same shape.
    """
    adata = adata[:, variable_genes(adata)]
    counts = sparse.csr_matrix(adata.X).astype(np.int64)
    seen = counts.copy()
    seen.data = np.random.default_rng(seed).binomial(counts.data, 0.9)
    hidden = counts - seen
    seen.eliminate_zeros()
    is_expressed = total_counts(seen, axis=0) > 0
    obs = adata.obs.filter(["cell_type", "batch"])
    seen_cells = ad.AnnData(seen[:, is_expressed], obs=obs, var=adata.var[is_expressed])
    return seen_cells, hidden[:, is_expressed]


def log_per_10k(values):
    """Scale each row of a dense array to 10,000 molecules, and take log(1 + x)."""
    values = np.asarray(values, dtype=np.float32)
    totals = np.maximum(values.sum(axis=1, keepdims=True), TINY)
    return np.log1p(1e4 * values / totals)


def likelihood_gain(seen, hidden, estimate):
    """Give the log-likelihood per hidden molecule by which ``estimate`` beats the average cell.

    This is a proper score, unlike the squared error of log values, which a network that has
    collapsed to a constant wins. 1% of the average cell is mixed in to keep zeros finite.
    """
    average_shares = total_counts(seen.X, axis=0) / seen.X.sum()
    totals = np.maximum(estimate.sum(axis=1, keepdims=True), TINY)
    shares = 0.99 * estimate / totals + 0.01 * average_shares
    log_ratios = np.log(shares / average_shares)
    return float(hidden.multiply(log_ratios).sum() / hidden.sum())


def gene_correlation(hidden, estimate):
    """Average, over the genes, the correlation between the estimate and the hidden molecules."""
    is_scored = hidden.getnnz(axis=0) >= MIN_CELLS
    truth = log_per_10k(hidden.toarray())[:, is_scored]
    truth = truth - truth.mean(axis=0)
    imputed = log_per_10k(estimate)[:, is_scored]
    imputed = imputed - imputed.mean(axis=0)
    products = (truth * imputed).sum(axis=0)
    norms = np.sqrt((truth**2).sum(axis=0) * (imputed**2).sum(axis=0))
    return float(np.mean(products / np.maximum(norms, TINY)))


def imputation_scores(seen, hidden, estimate):
    """Give both scores above, and the accuracy of the cell types from each cell's 15 neighbours."""
    components = sc.pp.pca(log_per_10k(estimate), n_comps=30)
    accuracies = cross_val_score(KNeighborsClassifier(15), components, seen.obs["cell_type"])
    return {
        "gain": likelihood_gain(seen, hidden, estimate),
        "corr": gene_correlation(hidden, estimate),
        "knn": float(accuracies.mean()),
    }


def constant_estimate(seen):
    """Fill the zeros from the average cell. This knows no cell types, so any model must beat it."""
    counts = seen.X.toarray()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    return np.where(counts > 0, counts, 0.5 * np.minimum(expected, 1))


def neighbours_estimate(seen):
    """Add to each cell's counts a tenth of those of its 30 nearest cells."""
    components = sc.pp.pca(log_per_10k(seen.X.toarray()), n_comps=30)
    graph = kneighbors_graph(components, 30)
    return (seen.X + 0.1 * graph @ seen.X).toarray()


def magic_estimate(seen):
    """Run MAGIC, which needs magic-impute, on the square roots of normalised counts."""
    import magic

    counts = seen.X.toarray().astype(np.float32)
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    counts = np.sqrt(counts / totals * 1e4)  # The same name, so that one dense copy is held.
    smoothed = magic.MAGIC(verbose=False, random_state=0).fit_transform(counts, genes="all_genes")
    return np.asarray(smoothed) ** 2
