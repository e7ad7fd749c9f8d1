"""From an embedding of the cells to a tree, and its cut into clusters."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from scglean._matrix.cells import Cells
from scglean.estimators.clustering.geometry import Geometry
from scglean.estimators.clustering.merging import merge_groups, small_groups
from scglean.estimators.clustering.mixture import refine
from scglean.estimators.clustering.rare_groups import find_rare_groups
from scglean.estimators.clustering.tree import Tree
from scglean.estimators.clustering.valley import MIN_EVIDENCE

#: The tree starts from a leaf for so many cells, within these limits. Small data get smaller leaves.
_CELLS_PER_LEAF = 15
_MIN_CELLS_PER_LEAF = 5
_MIN_LEAVES = 80
_MAX_LEAVES = 300
#: Where no split is real, the first needs this resolution.
_RESOLUTION_WITHOUT_EVIDENCE = 1.1


@dataclass(frozen=True)
class Clustering:
    """The tree of some cells."""

    tree: Tree
    leaves: np.ndarray  #: each cell's leaf
    geometry: Geometry
    in_rare_group: np.ndarray  #: flags the cells that a second look set apart

    def nodes(self, n_clusters: int) -> np.ndarray:
        """Return the nodes of a cut, in the order of :meth:`posterior`'s columns."""
        return np.unique(self.tree.ancestors_in_cut(n_clusters)[self.leaves])

    def posterior(self, n_clusters: int) -> Tensor:
        """Return the (n_cells, n_clusters) probabilities of a cut's clusters, with smooth borders.

        A rare group may not show in the embedding at all, so its cells stay where they are.
        """
        labels = np.searchsorted(self.nodes(n_clusters), self.tree.ancestors_in_cut(n_clusters)[self.leaves])
        posterior = one_hot(torch.from_numpy(labels)).float()
        rows = np.flatnonzero(~self.in_rare_group)
        if len(rows):
            columns, codes = np.unique(labels[rows], return_inverse=True)
            posterior[np.ix_(rows, columns)] = refine(self.geometry.directions[rows], codes)
        return posterior


def cluster_cells(
    components: Tensor,
    cells: Cells,
    weights: np.ndarray,
    rng: np.random.Generator,
    *,
    min_clusters: int = 1,
    has_signal: bool = True,
) -> Clustering:
    """Grow the tree of the cells' ``components``, and look for rare types in the clusters' own counts.

    The tree can be cut into ``min_clusters`` at least, if so many cells differ. Without ``has_signal``,
    or without any real split among its clusters, it has a single cluster at resolution 1.
    """
    n_cells = len(cells)
    n_leaves = np.clip(n_cells // _CELLS_PER_LEAF, _MIN_LEAVES, _MAX_LEAVES)
    n_leaves = min(n_leaves, n_cells // _MIN_CELLS_PER_LEAF)
    n_leaves = min(max(n_leaves, 2 * min_clusters), n_cells)
    geometry = Geometry.of(components, rng)
    groups = small_groups(geometry, n_leaves, rng)
    tree, leaves = merge_groups(geometry, weights, groups)

    default_splits = tree.splits[: tree.n_clusters(1) - 1]
    has_real_split = has_signal and (default_splits["evidence"] >= MIN_EVIDENCE).any()
    cost_scale = 1.0
    if len(default_splits) and not has_real_split:
        cost_scale = default_splits["resolution"][0] / _RESOLUTION_WITHOUT_EVIDENCE
        tree = Tree(tree.splits.assign(resolution=tree.splits["resolution"] / cost_scale))

    in_rare_group = np.zeros(n_cells, dtype=bool)
    if has_signal:
        clusters = tree.ancestors_in_cut(tree.n_clusters(1))[leaves]
        rare_groups = find_rare_groups(components, cells, weights, clusters, rng)
        in_rare_group = rare_groups >= 0
    if in_rare_group.any():
        # The tree is grown again, with each rare group as a leaf. They get the numbers below 0.
        numbers, groups = np.unique(np.where(in_rare_group, -1 - rare_groups, groups), return_inverse=True)
        tree, leaves = merge_groups(geometry, weights, groups, stays_apart=numbers < 0, cost_scale=cost_scale)
    return Clustering(tree, leaves, geometry, in_rare_group)
