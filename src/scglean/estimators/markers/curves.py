"""How well each gene alone picks out each group: the areas under its precision-recall and ROC curves.

A gene's cells are sorted once, from its highest value down. A cell adds only to the areas of its own
group, and the zeros are one tie, so all groups together cost one walk over the values that are not zero.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import njit
from scipy import sparse

from scglean._matrix.storage import spans

#: So many genes are sorted together, which bounds the memory of the sort.
_GENES_AT_ONCE = 256


@dataclass(frozen=True)
class SortedGenes:
    """For each gene, the cells that express it, from the highest value down."""

    starts: np.ndarray  #: (n_genes + 1,) where each gene's entries begin
    cells: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, by_gene: sparse.csr_array) -> "SortedGenes":
        """Sort a (n_genes, n_cells) matrix of positive float32 values."""
        cells = np.empty(by_gene.nnz, dtype=np.int32)
        values = np.empty(by_gene.nnz, dtype=np.float32)
        for genes in spans(by_gene.shape[0], _GENES_AT_ONCE):
            bounds = by_gene.indptr[genes.start : genes.stop + 1]
            entries = slice(bounds[0], bounds[-1])
            # Positive floats sort as their bits do. With the cell in the low half of one integer, a plain
            # sort does the work of argsort, several times as fast.
            keys = -by_gene.data[entries].view(np.int32).astype(np.int64) << 32 | by_gene.indices[entries]
            for start, stop in pairwise((bounds - bounds[0]).tolist()):
                keys[start:stop].sort()
            cells[entries] = keys.astype(np.int32)
            values[entries] = (-(keys >> 32)).astype(np.int32).view(np.float32)
        return cls(by_gene.indptr.astype(np.int64), cells, values)

    def areas(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the average precision and the AUC of each group against all other cells.

        Both are (n_groups, n_genes), and equal scikit-learn's with ``sample_weight``. A cell of weight 0
        takes no part. A group that has no cells, or all of them, gets NaN.
        """
        sizes = np.bincount(groups, weights, n_groups)
        precision_sums, rank_sums = _walk(self.starts, self.cells, self.values, groups, weights, sizes)
        n_in = np.where((sizes > 0) & (sizes < sizes.sum()), sizes, np.nan)
        n_out = sizes.sum() - n_in
        # The pairs within a group add half its size squared to its ranks, as in Mann and Whitney's U.
        auc = (rank_sums - n_in**2 / 2) / (n_in * n_out)
        return (precision_sums / n_in).T, auc.T


@njit(nogil=True, cache=True)
def _walk(
    starts: np.ndarray,
    cells: np.ndarray,
    values: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum, over each group's cells, the precision of a threshold at the cell's value, and the cell's rank.

    A rank is the weight of the cells below, plus half of those that tie. Both are (n_genes, n_groups).
    """
    n_genes = len(starts) - 1
    n_groups = len(sizes)
    total = sizes.sum()
    precision_sums = np.zeros((n_genes, n_groups))
    rank_sums = np.zeros((n_genes, n_groups))
    for gene in range(n_genes):
        passed = 0.0
        passed_by_group = np.zeros(n_groups)
        first = starts[gene]
        while first < starts[gene + 1]:
            end = first
            tied = 0.0
            while end < starts[gene + 1] and values[end] == values[first]:
                tied += weights[cells[end]]
                passed_by_group[groups[cells[end]]] += weights[cells[end]]
                end += 1
            passed += tied
            for entry in range(first, end):
                group = groups[cells[entry]]
                weight = weights[cells[entry]]
                if weight > 0:
                    precision_sums[gene, group] += weight * passed_by_group[group] / passed
                    rank_sums[gene, group] += weight * (total - passed + tied / 2)
            first = end
        for group in range(n_groups):
            zeros = sizes[group] - passed_by_group[group]
            precision_sums[gene, group] += zeros * sizes[group] / total
            rank_sums[gene, group] += zeros * (total - passed) / 2
    return precision_sums, rank_sums
