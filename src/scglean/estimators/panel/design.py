"""The order of a panel: the user's genes, then markers, then backups and variation genes in turn."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scglean._calls.arguments import check_count, seeded
from scglean._calls.messages import InputWarning
from scglean._calls.threads import one_blas_thread
from scglean._labels.batches import batch_codes
from scglean._labels.classes import Classes
from scglean._matrix.matrix import Matrix
from scglean._matrix.moments import varies
from scglean._matrix.sampling import stratified_sample
from scglean._matrix.summary import summarise
from scglean._scale.checks import require_counts
from scglean.estimators.panel.picks import Pick, alternate, pick_markers, pick_variation
from scglean.estimators.panel.reference import Reference
from scglean.estimators.selection.candidates import canonical_order
from scglean.estimators.selection.class_pairs import ClassPairs
from scglean.estimators.selection.separation import ROUND_SIZE

ROLES = ("included", "separates", "backup", "variation", "reserve")
#: The cells whose values are checked to be counts.
_N_CELLS_CHECKED = 1000
#: The cells from which the types' means and covariances are taken.
_MAX_CELLS = 10_000
#: The cells for the slower steps, which work on single cells.
_MAX_SINGLE_CELLS = 4000
#: The searches go on to at least so many genes, so that a longer list than was asked for is still good.
_MIN_SEARCHED = 2 * ROUND_SIZE
#: Below this, too little of a gene's differences between types holds in every batch.
_MIN_CONSISTENCY = 0.25
#: FSSC's best gene has twice the merit of one that it did not rank. The bonus falls by 1/e in so many ranks.
_FSSC_BONUS_RANKS = 200


@dataclass(frozen=True)
class Constraints:
    """What the user asks of the genes."""

    allowed: np.ndarray  #: (n_genes,) flags the candidates
    nuisance: np.ndarray  #: (n_genes,) flags genes that may tell types apart, but not stand for variation
    base: np.ndarray  #: the columns of a fixed panel that is outside the budget
    include: np.ndarray  #: the columns that must come first, none of them in ``base``
    min_expression: float  #: in counts per 10,000, in the type that expresses the gene most
    max_expression: float


@dataclass(frozen=True)
class Panel:
    """Every candidate, best first."""

    ranking: np.ndarray  #: columns
    details: pd.DataFrame  #: a row for each gene of ``ranking``
    substitutes: list[np.ndarray]  #: columns, for each of the selected genes
    classes: Classes  #: what the panel tells apart: the given classes, or FSSC's clusters


def design_panel(
    matrix: Matrix,
    n_genes: int,
    classes: Classes | None,
    batches: np.ndarray | None,
    constraints: Constraints,
    *,
    check_counts: bool,
    random_state: int,
    progress: bool,
) -> Panel:
    """Rank the genes of a matrix of counts for a panel of ``n_genes``.

    ``batches`` names each cell's batch. Without ``classes``, FSSC finds clusters and its genes are favoured.
    """
    rng = seeded(random_state)
    if batches is not None:
        _, batches = batch_codes(batches, matrix.shape[0])
    summary = summarise(matrix, rng, _N_CELLS_CHECKED)
    require_counts(summary, check_scale=check_counts)

    fssc_ranking = None
    if classes is None:
        classes, fssc_ranking = _cluster(matrix, batches, check_counts, random_state, progress)
    elif batches is not None:
        classes.require_crossed(batches)
    return _rank_genes(
        matrix, summary.library_sizes, classes, batches, n_genes, constraints, fssc_ranking, rng
    )


def _cluster(
    matrix: Matrix, batches: np.ndarray | None, check_counts: bool, random_state: int, progress: bool
) -> tuple[Classes, np.ndarray]:
    """Return FSSC's clusters and ranking. It sees every gene: what cannot be probed still defines a type."""
    from scglean.estimators.fssc import FSSC  # loads torch, which a labelled reference does not need

    model = FSSC(random_state=random_state, progress=progress, check_counts=check_counts)
    model.fit(matrix, batches=batches)
    names, codes = np.unique(model.labels_, return_inverse=True)
    if len(names) == 1:
        warning = InputWarning("FSSC found one population, so the panel follows the variation within it.")
        warnings.warn(warning, stacklevel=4)
    return Classes(codes, [str(name) for name in names]), model.ranking_


@one_blas_thread()
def _rank_genes(
    matrix: Matrix,
    library_sizes: np.ndarray,
    classes: Classes,
    batches: np.ndarray | None,
    n_genes: int,
    constraints: Constraints,
    fssc_ranking: np.ndarray | None,
    rng: np.random.Generator,
) -> Panel:
    # From here on, a gene is known by its position in canonical order. ``columns`` leads back.
    cells, columns = _sample_cells(matrix, library_sizes, classes, batches, rng)
    subsample = cells.subsample(_MAX_SINGLE_CELLS, rng)
    position = np.argsort(columns)
    base = np.sort(position[constraints.base])
    include = position[constraints.include]
    given = np.concatenate([include, base])

    expression = cells.expression.max(0)
    is_candidate = constraints.allowed[columns] & varies(cells.counts)
    is_candidate &= (expression >= constraints.min_expression) & (expression <= constraints.max_expression)
    is_candidate[given] = False
    check_count("n_genes", n_genes, maximum=int(is_candidate.sum()) + len(include), of="candidate genes")

    # ``merit`` weighs a gene's gain in the searches. ``reserve_score`` orders the genes that they leave.
    merit = is_candidate.astype(float)
    reserve_score = expression
    if fssc_ranking is not None:
        merit *= 0.5
        merit[position[fssc_ranking]] *= 1 + np.exp(-np.arange(len(fssc_ranking)) / _FSSC_BONUS_RANKS)
        reserve_score = merit

    n_searched = max(n_genes, _MIN_SEARCHED)
    picks = [Pick(gene, "included", "asked for") for gene in include]
    backups: list[Pick] = []
    consistency = np.ones(len(columns))
    if len(classes.names) > 1:
        pairs = ClassPairs(cells.log_counts, cells.classes.codes, cells.batches)
        reserve_score = pairs.best_squared_distance()
        consistency = pairs.consistency()
        merit *= np.where(consistency >= _MIN_CONSISTENCY, consistency, 0)
        markers, backups = pick_markers(cells, subsample, pairs, n_searched, given, merit)
        picks += markers

    picked = np.array([pick.gene for pick in picks], dtype=np.int64)
    base_by_expression = base[np.argsort(-expression[base], kind="stable")]
    variation = pick_variation(
        subsample,
        n_genes=max(n_searched - len(picks), 0),
        measured=np.concatenate([picked, base_by_expression]),
        allowed=(merit > 0) & ~constraints.nuisance[columns],
    )
    picks += alternate(backups, variation)

    reserves = np.lexsort((-reserve_score, merit == 0))  # genes without merit come last
    order, details = _list_genes(picks, n_searched, reserves[is_candidate[reserves]])
    details["group"] = pd.Categorical.from_codes(cells.expression.argmax(0)[order], classes.names)
    details["expression"] = expression[order]
    if batches is not None:
        details["consistency"] = consistency[order]

    is_spare = merit > 0
    is_spare[order[:n_genes]] = False
    substitutes = [columns[genes] for genes in subsample.substitutes(order[:n_genes], is_spare)]
    return Panel(columns[order], details, substitutes, classes)


def _sample_cells(
    matrix: Matrix,
    library_sizes: np.ndarray,
    classes: Classes,
    batches: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[Reference, np.ndarray]:
    """Read a sample of the cells with its genes in canonical order, and return those genes' columns too."""
    rows = stratified_sample(classes.codes, _MAX_CELLS, rng)
    counts = matrix.take(rows)
    columns = canonical_order(counts)
    cells = Reference(
        counts=counts[:, columns].sorted_indices(),
        library_sizes=library_sizes[rows],
        classes=classes[rows],
        class_sizes=classes.sizes,
        batches=None if batches is None else batches[rows],
    )
    return cells, columns


def _list_genes(picks: list[Pick], n_picks: int, reserves: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the first ``n_picks`` different picks and then the other reserves, with roles and reasons."""
    table = pd.DataFrame(picks, columns=list(Pick._fields))
    table = table.drop_duplicates("gene").head(n_picks).set_index("gene")
    order = pd.unique(np.concatenate([table.index.to_numpy(dtype=np.int64), reserves]))
    table = table.reindex(order)
    roles = pd.Categorical(table["role"], ROLES).fillna("reserve")
    reasons = np.where(table["reason"].isna(), "", table["reason"]).astype(object)
    return order, pd.DataFrame({"role": roles, "reason": reasons})
