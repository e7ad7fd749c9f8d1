"""The three kinds of genes that a panel's searches pick, each with its reason for the order sheet."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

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


class Pick(NamedTuple):
    """A gene of the panel, and why it is there."""

    gene: int
    role: str
    reason: str


def pick_markers(
    cells: Reference,
    subsample: Reference,
    pairs: ClassPairs,
    n_genes: int,
    given: np.ndarray,
    merit: np.ndarray,
) -> tuple[list[Pick], list[Pick]]:
    """Return the genes that tell the types apart, and their backups: up to ``n_genes`` in all.

    They add to the ``given`` columns. A logistic regression on the ``subsample`` chooses the first ones,
    and greedy separation on all ``cells`` continues.
    """
    # The shortlist must not grow with n_genes, or a longer panel could start with other genes.
    shortlist = pairs.shortlist(np.flatnonzero(merit), SHORTLIST_SIZE, merit)
    pool = np.concatenate([shortlist, given])
    given_in_pool = np.arange(len(shortlist), len(pool))

    first_genes = np.empty(0, dtype=np.int64)
    first_pairs = np.empty((0, 2), dtype=np.int64)
    if len(given) < _N_LOGISTIC and len(shortlist):
        first_genes, first_pairs = logistic_order(
            subsample.log_counts[:, pool].toarray(),
            subsample.classes.codes,
            subsample.class_sizes,
            _N_LOGISTIC - len(given),
            given_in_pool,
            merit[pool],
        )
    later = separating_order(
        cells.log_normalised[:, pool],
        cells.classes.codes,
        n_genes - len(first_genes),
        chosen=np.concatenate([given_in_pool, first_genes]),
        merit=merit[pool] * cells.marker_quality(pool),
        batches=cells.batches,
        enough=_MAX_PAIR_ERROR,
    )

    genes = pool[np.concatenate([first_genes, later.order])]
    named_pairs = np.array(cells.classes.names)[np.concatenate([first_pairs, later.pairs])]
    backs_up = np.concatenate([np.zeros(len(first_genes), dtype=bool), later.backs_up])
    markers = []
    backups = []
    for gene, (higher, lower), is_backup in zip(genes, named_pairs, backs_up, strict=True):
        if is_backup:
            backups.append(Pick(gene, "backup", f"backs up {higher} against {lower}"))
        else:
            markers.append(Pick(gene, "separates", f"separates {higher} from {lower}"))
    return markers, backups


def pick_variation(cells: Reference, n_genes: int, measured: np.ndarray, allowed: np.ndarray) -> list[Pick]:
    """Return up to ``n_genes`` genes for the variation within types that the ``measured`` columns miss."""
    allowed = allowed.copy()
    allowed[measured] = False
    genes = variation_order(cells.log_normalised, cells.strata, n_genes, measured[:_MAX_MEASURED], allowed)
    return [
        Pick(gene, "variation", f"varies within {cells.classes.names[code]}")
        for gene, code in zip(genes, cells.most_variable_class(genes), strict=True)
    ]


def alternate(first: Iterable[Pick], second: Iterable[Pick]) -> list[Pick]:
    """Take from two lists in turn, and go on with the longer one when the other ends."""
    return [pick for turn in zip_longest(first, second) for pick in turn if pick is not None]
