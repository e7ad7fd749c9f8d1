"""Greedy forward selection: the one search behind FSSC's top genes, ClearF's order and a panel.

The search starts with no genes. At each step it asks a criterion how much each remaining gene would add
to those taken so far, and takes the best. It never looks ahead, so the first m genes of a long search
are the result of a search for m among the same candidates. Only the criterion differs between its uses:

- ``selection.separation.PairSeparation``: fewer errors between pairs of classes.
- ``panel.logistic.LogisticLoss``: a lower loss of a logistic regression on single cells.
- ``panel.variation.ExplainedVariation``: more of the variation within cell types explained.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np


class Criterion(Protocol):
    """A measure of how good a set of genes is, which keeps track of the genes added to it."""

    def gains(self, merit: np.ndarray) -> np.ndarray:
        """Return, for each gene, ``merit`` times the improvement that adding it next would bring."""

    def add(self, gene: int) -> None:
        """Add a gene, so that later gains count only what it does not already provide.

        It may use what the last call of :meth:`gains` computed, so that call must come first.
        """


def forward_selection(criterion: Criterion, merit: np.ndarray) -> Iterator[int]:
    """Add genes to ``criterion`` one at a time, and yield the column of each after adding it.

    ``merit`` (n_genes,) is a factor on each gene's gain, and a gene of merit 0 is never added. Ties go to
    the earlier column. A step is taken only when the caller asks for the next gene, so the caller decides
    when to stop.
    """
    merit = merit.astype(np.float64)
    while (merit > 0).any():
        gains = criterion.gains(merit)
        best = int(np.where(merit > 0, gains, -np.inf).argmax())
        criterion.add(best)
        merit[best] = 0
        yield best
