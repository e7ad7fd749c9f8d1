"""Reasons to doubt a cluster: a border on a continuum, doublets, a split by depth or batch, no marker."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu

from scglean._matrix.cells import Cells
from scglean._matrix.moments import group_means, group_sums
from scglean.estimators.clustering.valley import valley_between

#: A cluster has borders with so many of the nearest clusters.
_N_NEIGHBOURS = 3
#: A border is on a continuum if its valley has more than this share of the density of the smaller side.
CONTINUUM_VALLEY = 0.5
#: Doublets are a blend of two larger clusters that leaves under this share of their squared distance from
#: either. They hold this many times the molecules of those clusters' cells.
_MAX_UNEXPLAINED_BY_BLEND = 0.2
_MIN_DOUBLET_DEPTH = 1.3
#: The parents of doublets are sought among so many of the largest clusters.
_MAX_PARENTS = 30
#: Depth splits two clusters if it tells them apart with this AUC, and none of their markers does.
_MIN_DEPTH_AUC = 0.8
#: The batch splits two clusters if the batches that they come from overlap by less than this.
_MAX_BATCH_OVERLAP = 0.2
#: Below this average precision, more of the cells that a marker points to are outside its cluster than in it.
_MIN_MARKER_PRECISION = 0.5


def border_valleys(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Return the (n_clusters, n_clusters) densities of the valleys between neighbours; 0 for other pairs."""
    members = [np.flatnonzero(labels == cluster) for cluster in range(n_clusters)]
    distances = _distances(points, labels, n_clusters)
    valleys = np.zeros((n_clusters, n_clusters))
    for a, neighbours in enumerate(np.argsort(distances, axis=1, kind="stable")[:, :_N_NEIGHBOURS]):
        for b in neighbours[np.isfinite(distances[a, neighbours])]:
            valleys[a, b] = valleys[b, a] = valley_between(points, weights, members[a], members[b]).density
    return valleys


def check_clusters(
    cells: Cells,
    points: np.ndarray,
    labels: np.ndarray,
    valleys: np.ndarray,
    markers: pd.DataFrame,
    batches: np.ndarray,
) -> pd.DataFrame:
    """Return a row for each doubt: the cluster (``group``), the ``check``, any ``other``, and a ``value``.

    ``markers`` is the clusters' marker table, whose categories name them. ``batches`` are the cells' batches
    as the user gave them.
    """
    names = markers["group"].cat.categories
    if len(names) == 1:
        return _as_table([], names)
    best_markers = markers.groupby("group", observed=False)[["precision", "nearest_auc"]].max().fillna(0)
    precisions = best_markers["precision"].to_numpy()
    marker_aucs = best_markers["nearest_auc"].to_numpy()
    nearest = _distances(points, labels, len(names)).argmin(1)
    rows = [
        (cluster, "no marker", -1, value)
        for cluster, value in enumerate(precisions)
        if value < _MIN_MARKER_PRECISION
    ]
    for cluster in np.unique(labels):
        other = nearest[cluster]
        own_cells = labels == cluster
        other_cells = labels == other
        if valleys[cluster].max() > CONTINUUM_VALLEY:
            rows.append((cluster, "continuum", valleys[cluster].argmax(), valleys[cluster].max()))
        depth_auc = _auc(cells.size_factors[own_cells], cells.size_factors[other_cells])
        if depth_auc > _MIN_DEPTH_AUC > max(marker_aucs[cluster], marker_aucs[other]):
            rows.append((cluster, "depth", other, depth_auc))
        overlap = _overlap(batches[own_cells], batches[other_cells])
        if overlap < _MAX_BATCH_OVERLAP:
            rows.append((cluster, "batch", other, overlap))
    rows += _doublets(cells, labels, len(names))
    return _as_table(sorted(rows, key=lambda row: row[0]), names)


def _distances(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the distances between the clusters' means; infinite to itself, and to one without cells here."""
    means = group_means(points, labels, n_clusters)
    distances = cdist(means, means)
    is_empty = np.bincount(labels, minlength=n_clusters) == 0
    distances[is_empty] = distances[:, is_empty] = np.inf
    np.fill_diagonal(distances, np.inf)
    return distances


def _auc(first: np.ndarray, second: np.ndarray) -> float:
    """Return how well the values tell two groups apart, whichever is higher."""
    if not len(second):
        return 0.5
    auc = mannwhitneyu(first, second, method="asymptotic").statistic / (len(first) * len(second))
    return max(auc, 1 - auc)


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the share that two groups' distributions over the batches have in common."""
    n_batches = max(first.max(), second.max(initial=0)) + 1
    shares = [np.bincount(codes, minlength=n_batches) / max(len(codes), 1) for codes in (first, second)]
    return float(np.minimum(*shares).sum())


def _doublets(cells: Cells, labels: np.ndarray, n_clusters: int) -> list[tuple[int, str, int, float]]:
    """Return two rows, one for each parent, for every cluster that looks like a sum of two larger ones."""
    sums = group_sums(cells.counts, labels, n_clusters)
    profiles = sums / np.maximum(sums.sum(1, keepdims=True), 1e-12)
    depths = pd.Series(cells.size_factors).groupby(labels).median().reindex(range(n_clusters)).to_numpy()
    rows = []
    for cluster in range(2, n_clusters):  # they are numbered from the largest
        # The χ² distance counts each gene's difference against its sampling noise.
        gene_weights = 1 / np.sqrt(profiles[cluster] + profiles.mean(0) + 1e-12)
        offsets = (profiles[: min(cluster, _MAX_PARENTS)] - profiles[cluster]) * gene_weights
        products = offsets @ offsets.T
        a, b = np.array(list(combinations(range(len(offsets)), 2))).T
        # The squared distance from the cluster to the nearest point between a and b.
        length = np.maximum(products[a, a] + products[b, b] - 2 * products[a, b], 1e-12)
        position = np.clip((products[a, a] - products[a, b]) / length, 0, 1)
        residual = products[a, a] - 2 * position * (products[a, a] - products[a, b]) + position**2 * length
        unexplained = residual / max(products.diagonal().min(), 1e-12)
        best = unexplained.argmin()
        is_deep = depths[cluster] > _MIN_DOUBLET_DEPTH * (depths[a[best]] + depths[b[best]]) / 2
        if unexplained[best] < _MAX_UNEXPLAINED_BY_BLEND and is_deep:
            rows.append((cluster, "doublet", a[best], 1 - position[best]))
            rows.append((cluster, "doublet", b[best], position[best]))
    return rows


def _as_table(rows: list[tuple[int, str, int, float]], names: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=["group", "check", "other", "value"])
    kinds = ["continuum", "doublet", "depth", "batch", "no marker"]
    return table.assign(
        group=pd.Categorical.from_codes(table["group"].astype(int), names),
        check=pd.Categorical(table["check"], kinds),
        other=pd.Categorical.from_codes(table["other"].astype(int), names),
        value=table["value"].astype(float),
    )
