"""The kinds of genes that a panel's searches pick, each with its job and its reason for the order sheet."""

from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from scglean._calls.threads import side_by_side
from scglean._matrix.moments import group_moments
from scglean.estimators.panel.logistic import logistic_order
from scglean.estimators.panel.reference import Reference
from scglean.estimators.panel.variation import variation_order
from scglean.estimators.selection.class_pairs import ClassPairs
from scglean.estimators.selection.separation import SHORTLIST_SIZE, separating_order

#: The logistic regression chooses the first so many genes, counting those that were given.
_N_LOGISTIC = 24
#: The types count as apart, and further markers as backups, when no pair's error is above this.
_MAX_PAIR_ERROR = 1e-3
#: The search for variation allows for at most so many genes of the panel, which bounds its cost.
_MAX_MEASURED = 300
#: A type is compared between two conditions if it has so many cells in each.
MIN_STATE_SIZE = 10
#: A gene responds if two conditions lie so many standard errors apart. Among 20,000 genes in 20 types,
#: chance then gives fewer than one.
_MIN_RESPONSE = 5
#: The search for responses hardly trusts correlations, lest it take genes that only offset another's noise.
_RESPONSE_RIDGE = 3.0
#: Stands for the types within conditions, where a level of types is expected.
STATES = -1

#: Gives the cells' values of some columns as the assay would measure them.
Assay = Callable[[Reference, np.ndarray], Reference]


class Job(NamedTuple):
    """The two groups that a gene parts, or twice the type within which it follows the variation."""

    level: int  #: of the groups' labels, or ``STATES``
    higher: str | int  #: a type's name, or a state's code
    lower: str | int


class Pick(NamedTuple):
    """A gene of the panel, and why it is there."""

    gene: int
    role: str
    reason: str
    job: Job | None = None


def pick_markers(
    cells: Reference,
    subsample: Reference,
    pairs: ClassPairs,
    n_genes: int,
    *,
    given: np.ndarray,
    merit: np.ndarray,
    assay: Assay,
    level: int,
    meanwhile: Iterable[Callable[[], object]] = (),
) -> tuple[list[Pick], list[Pick]]:
    """Return the genes that tell the types apart, and their backups: about ``n_genes`` in all.

    They add to the ``given`` columns. A logistic regression on the ``subsample`` chooses the first ones,
    and greedy separation on all ``cells`` continues. Cores that the regression leaves run ``meanwhile``.
    """
    # The shortlist must not grow with n_genes, or a longer panel could start with other genes.
    shortlist = pairs.shortlist(np.setdiff1d(np.flatnonzero(merit), given), SHORTLIST_SIZE, merit)
    pool = np.concatenate([shortlist, given])
    given_in_pool = np.arange(len(shortlist), len(pool))

    def by_regression() -> tuple[np.ndarray, np.ndarray]:
        if len(given) >= _N_LOGISTIC or not len(shortlist):
            return np.empty(0, dtype=np.int64), np.empty((0, 2), dtype=np.int64)
        return logistic_order(
            assay(subsample, pool).log_counts.toarray(order="F"),
            subsample.classes.codes,
            subsample.class_sizes,
            _N_LOGISTIC - len(given),
            given_in_pool,
            merit[pool],
        )

    (first_genes, first_pairs), measured, *_ = side_by_side(
        by_regression, lambda: assay(cells, pool).log_normalised, *meanwhile
    )
    later = separating_order(
        measured,
        cells.classes.codes,
        n_genes - len(first_genes),
        chosen=np.concatenate([given_in_pool, first_genes]),
        merit=merit[pool] * cells.marker_quality()[pool],
        batches=cells.batches,
        enough=_MAX_PAIR_ERROR,
    )

    genes = pool[np.concatenate([first_genes, later.order])]
    named_pairs = np.array(cells.classes.names)[np.concatenate([first_pairs, later.pairs])]
    backs_up = np.concatenate([np.zeros(len(first_genes), dtype=bool), later.backs_up])
    markers = []
    backups = []
    for gene, (higher, lower), is_backup in zip(genes, named_pairs, backs_up, strict=True):
        job = Job(level, higher, lower)
        if is_backup:
            backups.append(Pick(gene, "backup", f"backs up {higher} against {lower}", job))
        else:
            markers.append(Pick(gene, "separates", f"separates {higher} from {lower}", job))
    return markers, backups


def pick_responses(
    cells: Reference, n_genes: int, *, given: np.ndarray, merit: np.ndarray, assay: Assay
) -> list[Pick]:
    """Return up to ``n_genes`` genes that tell the conditions apart within types, beyond those ``given``."""
    states = cells.labels.states(MIN_STATE_SIZE)
    if not len(states.pairs):
        return []
    means, variances = group_moments(cells.log_normalised, states.codes, len(states.types))
    squared_errors = variances / np.bincount(states.codes[states.codes >= 0])[:, None]
    first, second = states.pairs.T
    z_scores = (means[first] - means[second]) / np.sqrt(squared_errors[first] + squared_errors[second] + 1e-9)
    merit = merit * (np.abs(z_scores).max(0) > _MIN_RESPONSE)

    pairs = ClassPairs(cells.log_normalised, states.codes, cells.batches, rivals=states.pairs)
    merit *= pairs.best_squared_distance() > 0  # a response must hold in every batch
    shortlist = pairs.shortlist(np.setdiff1d(np.flatnonzero(merit), given), SHORTLIST_SIZE, merit)
    if not len(shortlist):
        return []
    pool = np.concatenate([shortlist, given])
    found = separating_order(
        assay(cells, pool).log_normalised,
        states.codes,
        n_genes,
        chosen=np.arange(len(shortlist), len(pool)),
        merit=merit[pool],
        batches=cells.batches,
        ridge=_RESPONSE_RIDGE,
        enough=_MAX_PAIR_ERROR,
        rivals=states.pairs,
    )
    picks = []
    for gene, helped in zip(pool[found.order], found.pairs, strict=True):
        # The pair that the gene helps most is named if its response there is sure, and else the surest one.
        sizes = np.abs(z_scores[:, gene])
        is_named = (states.pairs == np.sort(helped)).all(1) & (sizes > _MIN_RESPONSE)
        pair = is_named.argmax() if is_named.any() else sizes.argmax()
        higher, lower = states.pairs[pair] if z_scores[pair, gene] > 0 else states.pairs[pair][::-1]
        reason = f"higher in {states.conditions[higher]} than {states.conditions[lower]} within "
        picks.append(Pick(gene, "condition", reason + states.types[higher], Job(STATES, higher, lower)))
    return picks


def pick_variation(cells: Reference, n_genes: int, measured: np.ndarray, allowed: np.ndarray) -> list[Pick]:
    """Return up to ``n_genes`` genes for the variation within types that the ``measured`` columns miss."""
    allowed = allowed.copy()
    allowed[measured] = False
    ranked = cells.by_variability[allowed[cells.by_variability]]
    genes = variation_order(cells.log_normalised, cells.strata, n_genes, measured[:_MAX_MEASURED], ranked)
    _, variances = cells.genes(genes).moments
    finest = len(cells.labels.levels) - 1
    types = [cells.classes.names[code] for code in variances.argmax(0)]
    return [
        Pick(gene, "variation", f"varies within {name}", Job(finest, name, name))
        for gene, name in zip(genes, types, strict=True)
    ]


def alternate(first: Iterable[Pick], second: Iterable[Pick]) -> list[Pick]:
    """Take from two lists in turn, and go on with the longer one when the other ends."""
    return [pick for turn in zip_longest(first, second) for pick in turn if pick is not None]


def interleave(picks: list[Pick], others: list[Pick], start: int, spacing: float) -> list[Pick]:
    """Put one of ``others`` after every ``spacing`` of ``picks``, from the first ``start`` of those on."""
    places = np.concatenate([np.arange(len(picks)) + 0.5, start + spacing * np.arange(len(others))])
    joined = picks + others
    return [joined[index] for index in np.argsort(places, kind="stable")]
