"""A leaf of the tree for every cell of a matrix, within the cluster that the cell was given."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scglean._matrix.cells import Cells
from scglean._matrix.moments import group_means, mean_and_variance
from scglean._scale.normalise import log_normalise

#: This is added to each gene's variance, so that one molecule of a rare gene is no large z-score.
_VARIANCE_FLOOR = 0.1


@dataclass(frozen=True)
class LeafFinder:
    """Finds the leaf whose mean z-scores are nearest. That is linear in a cell's sparse log values."""

    nodes: np.ndarray  #: of the leaves
    clusters: np.ndarray  #: each leaf's cluster
    slopes: np.ndarray  #: (n_genes, n_leaves)
    intercepts: np.ndarray

    @classmethod
    def fit(cls, cells: Cells, leaves: np.ndarray, clusters: np.ndarray) -> "LeafFinder":
        """Learn from cells whose ``leaves`` are known, with the ``clusters`` of those leaves."""
        nodes, first_cells, codes = np.unique(leaves, return_index=True, return_inverse=True)
        values = log_normalise(cells.counts, cells.size_factors)
        means = group_means(values, codes, len(nodes))
        slopes = means / (mean_and_variance(values)[1] + _VARIANCE_FLOOR)
        return cls(nodes, clusters[first_cells], slopes.T.astype(np.float32), -(slopes * means).sum(1) / 2)

    def find(self, counts: sparse.csr_array, size_factors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Return each cell's nearest leaf among those of its cluster."""
        values = log_normalise(counts, size_factors)
        leaves = np.empty(len(clusters), dtype=np.int64)
        for cluster in np.unique(clusters):
            rows = np.flatnonzero(clusters == cluster)
            own = np.flatnonzero(self.clusters == cluster)
            scores = values[rows] @ self.slopes[:, own] + self.intercepts[own]
            leaves[rows] = self.nodes[own[scores.argmax(1)]]
        return leaves
