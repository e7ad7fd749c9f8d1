"""The first places of the ranking, which a greedy search fills.

Among a few dozen genes, the order of removal says little of which can be spared: the lasso keeps whatever
its network happens to lean on. So these genes are ordered by what each adds to those before it.
"""

from functools import cache

import numpy as np

from scglean._matrix.cells import Cells
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import group_means
from scglean._scale.normalise import log1p, log_normalise
from scglean.estimators.clustering.clusterer import Clustering
from scglean.estimators.selection.separation import separating_order

#: The genes separate the tree's groups at a higher resolution than the clusters', so that a short list also
#: holds the subtypes that the clusters merge. The first genes use a coarse cut, and the others a fine one.
#: These values and the noise were chosen by the held-out F1 of the top 10, 25 and 50 genes on real data.
_N_FIRST_GENES = 10
_COARSE_RESOLUTION = 1.35
_MAX_COARSE_GROUPS = 14
_FINE_RESOLUTION = 1.8
_MAX_FINE_GROUPS = 24
#: The variance that the search adds to each gene's within a group.
_NOISE = 0.03
#: A marker's mean log expression exceeds that of the next clusters by this.
_MIN_MARKER_MARGIN = 0.5
#: A cluster with more than this share of the cells gets a further marker.
_LARGE_CLUSTER_SHARE = 0.15


def choose_top_genes(
    cells: Cells, clustering: Clustering, n_clusters: int, included: np.ndarray, n_genes: int
) -> np.ndarray:
    """Return the columns ``included``, and then up to ``n_genes`` more columns of ``cells``, best first.

    After the first ten come the clusters' own markers. A greedy search passes over these as
    near-copies of the genes that it has, but a biologist looks for them.
    """

    @cache
    def cut(n_groups: int) -> np.ndarray:
        return clustering.posterior(n_groups).argmax(1).numpy()

    def groups_at(resolution: float, max_groups: int) -> np.ndarray:
        return cut(max(n_clusters, min(clustering.tree.n_clusters(resolution), max_groups)))

    coarse = groups_at(_COARSE_RESOLUTION, _MAX_COARSE_GROUPS)
    if not n_genes or not coarse.any():
        return included
    fine = groups_at(_FINE_RESOLUTION, _MAX_FINE_GROUPS)
    is_marker = _flag_markers(cells, cut(n_clusters))
    # The counts are not scaled by the library, since a panel does not measure the library.
    log_counts = with_values(cells.counts, log1p(cells.counts.data))

    def extended(
        order: np.ndarray, groups: np.ndarray, length: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        """Add genes up to ``length``. Flags in ``allowed`` serve as merits, and a merit of 0 bars a gene."""
        n_wanted = len(included) + length - len(order)
        found = separating_order(log_counts, groups, n_wanted, chosen=order, merit=allowed, noise=_NOISE)
        return np.concatenate([order, found.order])

    order = extended(included, coarse, min(_N_FIRST_GENES, n_genes), None)
    order = extended(order, fine, n_genes, is_marker)
    return extended(order, fine, n_genes, None)


def _flag_markers(cells: Cells, clusters: np.ndarray) -> np.ndarray:
    """Flag each cluster's gene that most exceeds the next cluster, and the mean of the next two.

    The second finds the marker of a type that was split in two.
    """
    sizes = np.bincount(clusters)
    means = group_means(log_normalise(cells.counts, cells.size_factors), clusters, len(sizes))
    is_marker = np.zeros(means.shape[1], dtype=bool)
    for cluster, size in enumerate(sizes):
        other_means = np.sort(np.delete(means, cluster, axis=0), axis=0)
        for n_others in range(1, min(2, len(other_means)) + 1):
            margins = means[cluster] - other_means[-n_others:].mean(0)
            n_markers = n_others if size > _LARGE_CLUSTER_SHARE * len(clusters) else 1
            best = np.argsort(-margins, kind="stable")[:n_markers]
            is_marker[best] |= margins[best] > _MIN_MARKER_MARGIN
    return is_marker
