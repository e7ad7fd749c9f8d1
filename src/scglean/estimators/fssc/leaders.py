"""The head of the ranking.

Among a few dozen genes, shrinkage says little of which can be spared: the lasso keeps whatever
its network happens to lean on. These genes are ordered by what each adds to those before it.
"""

from itertools import product

import numpy as np

from scglean._matrix.cells import Cells
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import group_sums
from scglean._scale.normalise import log_normalise
from scglean.estimators.fssc.start import Start
from scglean.estimators.selection.separation import separating_order

#: The genes separate the tree's groups at a higher resolution than the clusters', so that a short
#: list also holds the subtypes that the clusters merge: (resolution, most groups) for the first
#: genes, and for the rest.
_COARSE, _FINE = (1.35, 14), (1.8, 24)
#: After the first genes come the clusters' own markers, which a greedy search passes over as
#: near-copies, but which a biologist looks for.
_N_FIRST = 10
#: A marker's mean log expression exceeds its rivals' by this.
_MARGIN = 0.5
#: A cluster with more than this share of the cells gets a further marker.
_LARGE = 0.15


def leading_genes(start: Start, clusters: np.ndarray, included: np.ndarray, n_genes: int) -> np.ndarray:
    """The included genes, then up to ``n_genes`` more of the network's, best first."""
    genes, cells = start.network.genes, start.network.inputs
    coarse, fine = (
        start.posterior(max(start.n_clusters, min(start.tree.n_clusters(resolution), most))).argmax(1).numpy()
        for resolution, most in (_COARSE, _FINE)
    )
    if not start.has_structure or not coarse.any():
        return included
    # The counts are not scaled by the library, since a panel does not measure the library.
    values, order = with_values(cells.counts, np.log1p(cells.counts.data)), np.searchsorted(genes, included)
    stages = (coarse, _N_FIRST, None), (fine, n_genes, _best_markers(cells, clusters)), (fine, n_genes, None)
    for groups, length, allowed in stages:
        wanted = len(included) + length - len(order)
        found = separating_order(values, groups, wanted, chosen=order, merit=allowed, noise=0.03)
        order = np.concatenate([order, found.order])
    return genes[order]


def _best_markers(cells: Cells, clusters: np.ndarray) -> np.ndarray:
    """Flags on each cluster's gene that most exceeds its highest rival, and the mean of its two highest.

    The second finds the marker of a type that was split in two.
    """
    values, sizes = log_normalise(cells.counts, cells.size_factors), np.bincount(clusters)
    means = group_sums(values, clusters, len(sizes)) / sizes[:, None]
    flags = np.zeros(means.shape[1], dtype=bool)
    for cluster, n_rivals in product(range(len(sizes)), (1, 2)[: len(sizes) - 1]):
        margins = means[cluster] - np.sort(np.delete(means, cluster, axis=0), axis=0)[-n_rivals:].mean(0)
        best = np.argsort(-margins, kind="stable")[
            : n_rivals if sizes[cluster] > _LARGE * len(clusters) else 1
        ]
        flags[best] |= margins[best] > _MARGIN
    return flags
