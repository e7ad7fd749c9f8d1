"""What else there is to know of a marker: its fold change, its nearest rival group, and its batches.

Each function takes the markers as two arrays of one length: ``groups`` and ``genes``.
"""

import numpy as np
from scipy import sparse

from scglean._labels.classes import MIN_CLASS_SIZE
from scglean._matrix.matrix import with_values
from scglean.estimators.markers.cells import GroupedCells
from scglean.estimators.markers.curves import SortedGenes
from scglean.estimators.metrics.fold_change import log2_fold_change
from scglean.estimators.metrics.markers import expressing_shares

#: A marker holds in a batch if its AUC there keeps this share of its lead over chance in all cells.
_MIN_SHARE_OF_LEAD = 0.5


def against_the_rest(cells: GroupedCells, groups: np.ndarray, genes: np.ndarray) -> dict[str, np.ndarray]:
    """Return each marker's fold change, and the shares of cells that express it in and out of its group."""
    distinct, places = np.unique(genes, return_inverse=True)
    molecules = cells.molecules(distinct)
    sums = cells.sums(molecules)[:, places]
    n_expressing = cells.sums(with_values(molecules, np.ones(molecules.nnz)))[:, places]
    share_in, share_out = expressing_shares(n_expressing, cells.sizes, groups)
    return {
        "log2_fold_change": log2_fold_change(sums, cells.sizes, groups),
        "share_in": share_in,
        "share_out": share_out,
    }


def nearest_groups(cells: GroupedCells, genes: np.ndarray) -> np.ndarray:
    """Return, for each group, the other whose mean expression of ``genes`` is most like its own.

    Likeness is the cosine between the groups' departures from the average group. By plain distance, a group
    with no strong marker would be the nearest to all.
    """
    is_filled = cells.sizes > 0
    profiles = cells.log_means(genes)
    profiles -= profiles[is_filled].mean(axis=0)
    profiles /= np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-12)
    cosines = profiles @ profiles.T
    cosines[:, ~is_filled] = -np.inf
    np.fill_diagonal(cosines, -np.inf)
    return cosines.argmax(axis=1)


def against_the_nearest(
    cells: GroupedCells, groups: np.ndarray, genes: np.ndarray, nearest: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each marker's AUC and fold change among the cells of its group and of that group's nearest."""
    auc = np.full(len(genes), np.nan)
    fold_change = np.full(len(genes), np.nan)
    for group in np.unique(groups):
        rows = groups == group
        pair = [group, nearest[group]]
        members = np.flatnonzero(np.isin(cells.groups, pair))
        auc[rows] = _auc(cells, cells.by_gene[genes[rows]][:, members], members)[group]
        sums = cells.sums(cells.molecules(genes[rows]))
        first_of_pair = np.zeros(rows.sum(), dtype=np.int64)
        fold_change[rows] = log2_fold_change(sums[pair], cells.sizes[pair], first_of_pair)
    return {"nearest_auc": auc, "nearest_log2_fold_change": fold_change}


def across_batches(
    cells: GroupedCells, groups: np.ndarray, genes: np.ndarray, auc: np.ndarray, batches: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the share of the batches in which each marker holds, of how many that could tell.

    A batch can tell if it has a few cells of the group and a few of others. ``auc`` is that of all cells.
    """
    distinct, places = np.unique(genes, return_inverse=True)
    by_cell = cells.by_gene[distinct].T.tocsr()
    n_telling = np.zeros(len(genes), dtype=np.int64)
    n_holding = np.zeros(len(genes), dtype=np.int64)
    for batch in np.unique(batches):
        rows = np.flatnonzero(batches == batch)
        n_in = np.bincount(cells.groups[rows], minlength=cells.n_groups)[groups]
        can_tell = np.minimum(n_in, len(rows) - n_in) >= MIN_CLASS_SIZE
        lead = _auc(cells, by_cell[rows].T.tocsr(), rows)[groups, places] - 0.5
        n_telling += can_tell
        n_holding += can_tell & (lead >= _MIN_SHARE_OF_LEAD * (auc - 0.5))
    return {"consistency": n_holding / np.where(n_telling > 0, n_telling, np.nan), "n_batches": n_telling}


def _auc(cells: GroupedCells, by_gene: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """Return the (n_groups, n_genes) AUC among some of the cells, which are the columns of ``by_gene``."""
    _, auc = SortedGenes.of(by_gene).areas(cells.groups[rows], cells.weights[rows], cells.n_groups)
    return auc
