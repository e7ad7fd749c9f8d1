"""From labelled cells to each group's ranked markers and its gate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._calls.arguments import seeded
from scglean._calls.threads import side_by_side
from scglean._labels.classes import Classes
from scglean._matrix.matrix import Matrix
from scglean._matrix.sampling import stratified_sample
from scglean._matrix.summary import scan
from scglean.estimators.markers.cells import GroupedCells, as_counts
from scglean.estimators.markers.contrasts import (
    across_batches,
    against_the_nearest,
    against_the_rest,
    nearest_groups,
)
from scglean.estimators.markers.curves import SortedGenes
from scglean.estimators.markers.gates import fit_gate, precision_and_recall

#: About so many cells are held in memory. The largest groups are cut to one size, and rare ones stay whole.
MAX_CELLS = 20_000
#: A group's best so many markers are the candidates for its gate (as in NS-Forest), and make its profile.
_N_CANDIDATES = 15
#: One in so many of each group's cells is held out to score its gate.
_HELD_OUT_EVERY = 3


@dataclass(frozen=True)
class Markers:
    """Each group's markers and its gate. In the tables, a ``gene`` is a column of the matrix."""

    table: pd.DataFrame  #: a row for each marker of each group, by group and then best first
    gates: pd.DataFrame  #: a row for each gene of each group's gate, with that gate's held-out scores
    genes: np.ndarray  #: the genes of both tables: each group's best, then each one's second best, and so on
    means: pd.DataFrame  #: the mean log-normalised expression of ``genes`` (rows) in each group (columns)


def markers_of_matrix(
    matrix: Matrix,
    classes: Classes,
    *,
    batches: np.ndarray | None,
    candidates: np.ndarray | None,
    n_genes: int,
    random_state: int | None,
) -> Markers:
    """Run :func:`find_markers` on a sample of a matrix of any size and storage, which is read once."""
    rng = seeded(random_state)
    rows = stratified_sample(classes.codes, MAX_CELLS, rng)
    sampled = classes[rows]
    weights = classes.sizes / sampled.sizes
    return find_markers(
        as_counts(scan(matrix, rows)),
        sampled.codes,
        classes.names,
        weights=weights[sampled.codes],
        batches=None if batches is None else batches[rows],
        candidates=candidates,
        n_genes=n_genes,
        random_state=rng,
    )


def find_markers(
    values: sparse.csr_array,
    groups: np.ndarray,
    names: list[str],
    *,
    weights: np.ndarray | None = None,
    batches: np.ndarray | None = None,
    library_sizes: np.ndarray | None = None,
    candidates: np.ndarray | None = None,
    n_genes: int = 10,
    random_state: int | np.random.Generator | None = 0,
) -> Markers:
    """Rank each group's markers by their average precision, and fit and score each group's gate.

    A marker must be higher in its group than elsewhere (an AUC above one half), so a group can have fewer
    than ``n_genes``. With a single group, the tables are empty.

    Parameters
    ----------
    values
        The (n_cells, n_genes) counts, raw or normalised, but not logged.
    groups
        Each cell's index into ``names``. A group may have no cells.
    names
        The names of the groups.
    weights
        The number of cells that each cell stands for, if the sample favours some. By default it is 1.
    batches
        Each cell's batch, as a code. The table then says in how many of the batches a marker holds.
    library_sizes
        Each cell's total, if ``values`` lacks some of its genes.
    candidates
        A flag for each gene that may be a marker. By default all may.
    n_genes
        The number of markers for each group.
    random_state
        The seed for holding out cells.
    """
    if weights is None:
        weights = np.ones(len(groups))
    cells = GroupedCells.of(values, library_sizes, groups, len(names), weights)
    sorted_genes = SortedGenes.of(cells.by_gene)
    allowed = cells.gene_order
    if candidates is not None:
        allowed = allowed[candidates[allowed]]

    gates, table = side_by_side(
        lambda: _gate_table(cells, names, sorted_genes, allowed, seeded(random_state)),
        lambda: _marker_table(cells, names, sorted_genes, allowed, n_genes, batches),
    )

    in_turns = table.sort_values("rank", kind="stable")["gene"]
    genes = pd.unique(np.concatenate([in_turns, gates["gene"]]))
    means = pd.DataFrame(cells.log_means(genes).T.astype(np.float32), columns=names)
    return Markers(table, gates, genes, means)


def _top_genes(precision: np.ndarray, auc: np.ndarray, allowed: np.ndarray, n_genes: int) -> list[np.ndarray]:
    """Return each group's best genes among the ``allowed``, from (n_groups, n_genes) scores."""
    top_genes = []
    for group_precision, group_auc in zip(precision, auc, strict=True):
        # Rounding keeps the error of a sum from deciding between genes that are equally good.
        higher = allowed[group_auc[allowed].round(9) > 0.5]
        order = np.argsort(-group_precision[higher].round(9), kind="stable")
        top_genes.append(higher[order[:n_genes]])
    return top_genes


def _marker_table(
    cells: GroupedCells,
    names: list[str],
    sorted_genes: SortedGenes,
    allowed: np.ndarray,
    n_genes: int,
    batches: np.ndarray | None,
) -> pd.DataFrame:
    precision, auc = sorted_genes.areas(cells.groups, cells.weights, cells.n_groups)
    top_genes = _top_genes(precision, auc, allowed, max(n_genes, _N_CANDIDATES))
    markers = [genes[:n_genes] for genes in top_genes]
    genes = np.concatenate(markers)
    groups = np.repeat(np.arange(cells.n_groups), [len(own) for own in markers])
    profile_genes = np.unique(np.concatenate([own[:_N_CANDIDATES] for own in top_genes]))
    nearest = nearest_groups(cells, profile_genes)
    columns = {
        "group": pd.Categorical.from_codes(groups, names),
        "rank": np.concatenate([np.arange(1, len(own) + 1) for own in markers]),
        "gene": genes,
        "precision": precision[groups, genes],
        "auc": auc[groups, genes],
        **against_the_rest(cells, groups, genes),
        "nearest": pd.Categorical.from_codes(nearest[groups], names),
        **against_the_nearest(cells, groups, genes, nearest),
    }
    if batches is not None:
        columns |= across_batches(cells, groups, genes, auc[groups, genes], batches)
    return pd.DataFrame(columns)


def _gate_table(
    cells: GroupedCells,
    names: list[str],
    sorted_genes: SortedGenes,
    allowed: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Fit each gate on two thirds of the cells, which also rank its candidates, and score it on the rest."""
    is_held_out = _hold_out(cells.groups, rng)
    train = np.flatnonzero(~is_held_out)
    test = np.flatnonzero(is_held_out)
    precision, auc = sorted_genes.areas(cells.groups, cells.weights * ~is_held_out, cells.n_groups)
    rows = []
    for group, candidates in enumerate(_top_genes(precision, auc, allowed, _N_CANDIDATES)):
        values = cells.by_gene[candidates].toarray()
        is_member = cells.groups == group
        gate = fit_gate(values[:, train], is_member[train], cells.weights[train])
        scores = precision_and_recall(gate.passes(values[:, test]), is_member[test], cells.weights[test])
        for gene, threshold in gate.thresholds.items():
            rows.append((group, candidates[gene], threshold, *scores, is_member[test].sum()))
    dtypes = {
        "group": np.int64,
        "gene": np.int64,
        "threshold": float,
        "precision": float,
        "recall": float,
        "n_held_out": np.int64,
    }
    gates = pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)
    return gates.assign(group=pd.Categorical.from_codes(gates["group"], names))


def _hold_out(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flag a random third of each group's cells, rounded down."""
    shuffled = rng.permutation(len(groups))
    place_in_group = pd.Series(groups[shuffled]).groupby(groups[shuffled]).cumcount().to_numpy()
    is_held_out = np.zeros(len(groups), dtype=bool)
    is_held_out[shuffled] = (place_in_group + 1) % _HELD_OUT_EVERY == 0
    return is_held_out
