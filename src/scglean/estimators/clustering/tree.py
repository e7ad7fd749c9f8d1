"""A binary tree of groups of cells, whose splits are in order, so that its cuts are nested.

The root is node 0. Split i, counted from 0, divides one node into the nodes 2i + 1 and 2i + 2. The first
k − 1 splits give the cut into k clusters. A cell is known by its leaf, a node that is never divided.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

#: At resolution 1, two groups stay apart if merging them costs more than this.
COST_LIMIT = 0.25


@dataclass(frozen=True)
class Tree:
    """A row of ``splits`` has the ``node`` that is divided, and the least ``resolution`` that divides it.

    Its ``evidence``, ``valley`` and ``separation`` say how clearly the two sides are apart.
    """

    splits: pd.DataFrame

    @property
    def n_leaves(self) -> int:
        """The largest number of clusters that a cut can have."""
        return len(self.splits) + 1

    @property
    def parents(self) -> np.ndarray:
        """Each node's parent, and -1 for the root."""
        return np.concatenate([[-1], np.repeat(self.splits["node"].to_numpy(dtype=np.int64), 2)])

    def n_clusters(self, resolution: float) -> int:
        """Return the number of clusters at a resolution."""
        return 1 + int((self.splits["resolution"] <= resolution).sum())

    def ancestors_in_cut(self, n_clusters: int) -> np.ndarray:
        """Return, for each node, the node of the cut that holds it. Nodes above the cut get themselves."""
        parents = self.parents
        holders = np.arange(len(parents))
        for node in range(2 * n_clusters - 1, len(parents)):
            holders[node] = holders[parents[node]]
        return holders

    def cut_nodes(self, n_clusters: int, sizes: np.ndarray) -> np.ndarray:
        """Return the nodes of a cut, from the largest of the nodes' ``sizes`` to the smallest."""
        n_splits = min(n_clusters, self.n_leaves) - 1
        nodes = np.setdiff1d(np.arange(2 * n_splits + 1), self.splits["node"][:n_splits])
        return nodes[np.argsort(-sizes[nodes], kind="stable")]

    def cluster_of_nodes(self, n_clusters: int, sizes: np.ndarray) -> np.ndarray:
        """Return each node's cluster in a cut, from 0 for the largest. Nodes above the cut get -1."""
        return pd.Index(self.cut_nodes(n_clusters, sizes)).get_indexer(self.ancestors_in_cut(n_clusters))

    def totals(self, of_leaves: np.ndarray) -> np.ndarray:
        """Sum an array with a row for each node, which is 0 but for the leaves, up to the root."""
        parents = self.parents
        totals = of_leaves.copy()
        for node in range(len(parents) - 1, 0, -1):
            totals[parents[node]] += totals[node]
        return totals

    def sizes(self, leaves: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the number of cells in each node, from each cell's leaf."""
        return self.totals(np.bincount(leaves, weights, minlength=2 * self.n_leaves - 1))

    def cells_of(self, node: int, leaves: np.ndarray) -> np.ndarray:
        """Return the rows of a node's cells, from each cell's leaf."""
        first_cut_with_it = (node + 1) // 2 + 1
        return np.flatnonzero(self.ancestors_in_cut(first_cut_with_it)[leaves] == node)

    def without_empty_nodes(self, leaves: np.ndarray) -> tuple["Tree", np.ndarray]:
        """Drop each split that has no cell on one side. Returns the tree, and each old node's new number."""
        has_cells = self.sizes(leaves) > 0
        new_nodes = np.zeros(len(has_cells), dtype=np.int64)
        kept: list[int] = []
        for split, node in enumerate(self.splits["node"]):
            sides = slice(2 * split + 1, 2 * split + 3)
            if has_cells[sides].all():
                new_nodes[sides] = 2 * len(kept) + 1, 2 * len(kept) + 2
                kept.append(split)
            else:
                new_nodes[sides] = new_nodes[node]
        splits = self.splits.iloc[kept].reset_index(drop=True)
        return Tree(splits.assign(node=new_nodes[splits["node"]])), new_nodes

    def cut_table(self) -> pd.DataFrame:
        """Return a row for each number of clusters from 2, with the log range of resolutions that give it."""
        resolutions = self.splits["resolution"].to_numpy()
        table = {
            "n_clusters": np.arange(2, self.n_leaves + 1),
            "merge_cost": COST_LIMIT / resolutions,
            "separation": self.splits["separation"].to_numpy(),
            "resolution": resolutions,
            "lifetime": np.diff(np.log(resolutions), append=np.log(resolutions[-1:])),
        }
        return pd.DataFrame(table, index=table["n_clusters"].astype(str))
