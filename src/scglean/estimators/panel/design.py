"""The order of a panel: the user's genes, separation, then backups and variation in turn."""

from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from scglean._calls.arguments import check_count
from scglean._calls.threads import one_blas_thread
from scglean._labels.classes import Classes
from scglean._matrix.matrix import Matrix
from scglean._matrix.moments import varies
from scglean._matrix.sampling import stratified_sample
from scglean.estimators.panel.opening import opening_order
from scglean.estimators.panel.reference import Reference
from scglean.estimators.panel.variation import variation_order
from scglean.estimators.selection.candidates import canonical_order
from scglean.estimators.selection.class_pairs import ClassPairs
from scglean.estimators.selection.separation import ROUND, SHORTLIST, separating_order

_CELLS = 10_000
#: Genes that the logistic regression chooses, counting those that were given.
_OPENING = 24
#: Below this, too little of a gene's differences between types holds in every batch.
_CONSISTENT = 0.25
ROLES = ("included", "separates", "backup", "variation", "reserve")


@dataclass(frozen=True)
class Constraints:
    """What the user asks of the genes: flags for all of them, and columns."""

    allowed: np.ndarray
    nuisance: np.ndarray  #: may tell types apart, but is not chosen for variation
    base: np.ndarray
    include: np.ndarray  #: none of them in ``base``
    min_expression: float
    max_expression: float


@dataclass(frozen=True)
class Panel:
    """Every candidate, best first."""

    ranking: np.ndarray  #: columns
    details: pd.DataFrame
    substitutes: list[np.ndarray]  #: columns, for each of the selected genes


class _Pick(NamedTuple):
    gene: int
    role: str
    reason: str


@one_blas_thread()
def design(
    matrix: Matrix,
    library_sizes: np.ndarray,
    classes: Classes,
    batches: np.ndarray | None,
    n_genes: int,
    constraints: Constraints,
    rng: np.random.Generator,
    preferred: np.ndarray | None = None,
) -> Panel:
    """Rank the genes of a matrix of counts. ``preferred`` columns, best first, are another selector's."""
    rows = stratified_sample(classes.codes, _CELLS, rng)
    counts = matrix.take(rows)
    genes = canonical_order(counts)
    place, counts = np.argsort(genes), counts[:, genes].sorted_indices()
    cells = Reference(
        counts, library_sizes[rows], classes[rows], classes.sizes, None if batches is None else batches[rows]
    )
    few, level = cells.thinned_out(rng), cells.expression.max(0)
    base, include = np.sort(place[constraints.base]), place[constraints.include]
    free = constraints.allowed[genes] & varies(counts)
    free &= (level >= constraints.min_expression) & (level <= constraints.max_expression)
    free[base] = free[include] = False
    check_count("n_genes", n_genes, maximum=int(free.sum()) + len(include), of="candidate genes")

    merit, strength, consistency = free.astype(float), level, np.ones(len(genes))
    if preferred is not None:
        merit *= 0.5
        merit[place[preferred]] *= 1 + np.exp(-np.arange(len(preferred)) / 200)
        strength = merit
    depth = max(n_genes, 2 * ROUND)  # so that a longer list than was asked for is still a good one
    picks = [_Pick(gene, "included", "asked for") for gene in include]
    if len(classes.names) > 1:
        pairs = ClassPairs(cells.logs, cells.classes.codes, cells.batches, noise=0.1, ridge=0.1)
        strength, consistency = pairs.strength(), pairs.consistency()
        merit *= consistency * (consistency >= _CONSISTENT)
        picks += _separating(cells, few, pairs, depth, np.concatenate([include, base]), merit)
    backups = [pick for pick in picks if pick.role == "backup"]
    picks = picks[: len(picks) - len(backups)]
    taken = np.array([pick.gene for pick in picks], dtype=np.int64)
    usable = (merit > 0) & ~constraints.nuisance[genes]
    usable[taken] = False
    measured = np.concatenate([taken, base[np.argsort(-level[base], kind="stable")]])[:300]
    varying = variation_order(few.log_normalised, few.strata, max(depth - len(picks), 0), measured, usable)
    within = zip(varying, few.most_variable_class(varying), strict=True)
    variation = [_Pick(gene, "variation", f"varies within {classes.names[code]}") for gene, code in within]
    picks += filter(None, chain.from_iterable(zip_longest(backups, variation)))

    table = (
        pd.DataFrame(picks, columns=list(_Pick._fields)).drop_duplicates("gene").head(depth).set_index("gene")
    )
    rest = np.lexsort((-strength, merit == 0))
    order = pd.unique(np.concatenate([table.index.to_numpy(dtype=np.int64), rest[free[rest]]]))
    table = table.reindex(order)
    details = {
        "role": pd.Categorical(table["role"], ROLES).fillna("reserve"),
        "reason": np.where(table["reason"].isna(), "", table["reason"]).astype(object),
        "group": pd.Categorical.from_codes(cells.expression.argmax(0)[order], classes.names),
        "expression": level[order],
        **({} if batches is None else {"consistency": consistency[order]}),
    }
    spare = (merit > 0) & ~np.isin(np.arange(len(genes)), order[:n_genes])
    substitutes = [genes[found] for found in few.substitutes(order[:n_genes], spare)]
    return Panel(genes[order], pd.DataFrame(details), substitutes)


def _separating(
    cells: Reference, few: Reference, pairs: ClassPairs, n_genes: int, chosen: np.ndarray, merit: np.ndarray
) -> list[_Pick]:
    """The genes that tell the types apart, then their backups."""
    shortlist = pairs.shortlist(np.flatnonzero(merit), max(SHORTLIST, 2 * n_genes), merit)
    pool, given = np.concatenate([shortlist, chosen]), len(shortlist) + np.arange(len(chosen))
    order, ends = np.empty(0, dtype=np.int64), np.empty((0, 2), dtype=np.int64)
    if len(chosen) < _OPENING and len(shortlist):
        values = few.logs[:, pool].toarray()
        order, ends = opening_order(
            values, few.classes.codes, few.sizes, _OPENING - len(chosen), given, merit[pool]
        )
    found = separating_order(
        cells.log_normalised[:, pool],
        cells.classes.codes,
        n_genes - len(order),
        chosen=np.concatenate([given, order]),
        merit=merit[pool] * cells.cleanness(pool),
        batches=cells.batches,
        enough=1e-3,
    )
    names = np.array(cells.classes.names)[np.concatenate([ends, found.pairs])]
    backs_up = np.concatenate([np.zeros(len(order), dtype=bool), found.backs_up])
    return [
        _Pick(gene, "backup", f"backs up {high} against {low}")
        if backup
        else _Pick(gene, "separates", f"separates {high} from {low}")
        for gene, (high, low), backup in zip(
            pool[np.concatenate([order, found.order])], names, backs_up, strict=True
        )
    ]
