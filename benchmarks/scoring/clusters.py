"""Scores of clusters against the cell types, and scanpy's usual route as the baseline."""

import numpy as np
import pandas as pd
import scanpy as sc
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from benchmarks.scoring.cells import log_normalised, variable_genes
from benchmarks.scoring.markers import wilcoxon_ranking

#: Halvings of the range of Leiden's resolution, after which the last clustering is taken as it is.
MAX_BISECTIONS = 12


def ari(adata, labels):
    """Give the adjusted Rand index between the labels and the cell types."""
    return float(adjusted_rand_score(adata.obs["cell_type"], labels))


def jaccard_indices(adata, labels):
    """Tabulate the Jaccard index of every cell type (rows) with every cluster (columns)."""
    shared = pd.crosstab(adata.obs["cell_type"].to_numpy(), np.asarray(labels))
    type_sizes = shared.sum(axis=1).to_numpy()
    cluster_sizes = shared.sum(axis=0).to_numpy()
    return shared / (type_sizes[:, None] + cluster_sizes - shared)


def type_recovery(adata, clusterings):
    """Average, over the types, the best Jaccard index with a cluster of any of the clusterings.

    A rare type counts as much as a common one, which it does not in the ARI. For a tree, pass its
    cuts into 1 to ``3 * n_types + 9`` clusters.
    """
    best = 0.0
    for labels in clusterings:
        best = np.maximum(best, jaccard_indices(adata, labels).max(axis=1))
    return float(np.mean(best))


def matching_cells(labels, other):
    """Flag the cells whose two labels correspond, under the best one-to-one match of the clusters."""
    shared = pd.crosstab(np.asarray(labels), np.asarray(other))
    rows, columns = linear_sum_assignment(shared, maximize=True)
    partners = dict(zip(shared.index[rows], shared.columns[columns], strict=True))
    translated = np.array([partners.get(label) for label in labels])
    return translated == np.asarray(other)


def scaled_pca(logged):
    """Give 30 principal components of sparse log values, scaled and clipped as in scanpy's tutorial."""
    scaled = sc.pp.scale(logged.toarray(), max_value=10)
    return sc.pp.pca(scaled, n_comps=30)


def scanpy_route(adata, resolution=1.0):
    """Run variable genes, PCA, Leiden (which needs igraph) and Wilcoxon markers on a copy.

    The copy has the clusters in ``obs["leiden"]`` and the genes, best first, in ``uns["ranking"]``.
    """
    route = log_normalised(adata)[:, variable_genes(adata)].copy()
    route.obsm["X_pca"] = scaled_pca(route.X)
    sc.pp.neighbors(route)
    route.obs["leiden"] = leiden_labels(route, resolution)
    route.uns["ranking"] = wilcoxon_ranking(route, "leiden")
    return route


def leiden_labels(route, resolution):
    """Cluster the neighbour graph of ``route``, leaving its ``obs["leiden"]`` as it is."""
    sc.tl.leiden(route, resolution=resolution, flavor="igraph", n_iterations=2, key_added="last_leiden")
    return route.obs["last_leiden"]


def leiden_with_k(route, n_clusters):
    """Bisect Leiden's resolution, on a log scale, until it gives ``n_clusters`` clusters."""
    low = 0.01
    high = 4.0
    for _ in range(MAX_BISECTIONS):
        middle = (low * high) ** 0.5
        labels = leiden_labels(route, middle)
        if labels.nunique() == n_clusters:
            break
        if labels.nunique() < n_clusters:
            low = middle
        else:
            high = middle
    return labels
