"""The order of a panel: the user's genes, markers from coarse to fine, then backups and variation in turn.

Genes that respond to the condition, and those that the user prefers, are spread among these.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from scglean.estimators.panel.candidates import Candidates
from scglean.estimators.panel.imaging import as_imaged, contrast
from scglean.estimators.panel.picks import (
    Pick,
    alternate,
    interleave,
    pick_markers,
    pick_responses,
    pick_variation,
)
from scglean.estimators.panel.reference import Reference
from scglean.estimators.selection.class_pairs import ClassPairs
from scglean.estimators.selection.separation import ROUND_SIZE

#: The searches go on to at least so many genes, so that a longer list than was asked for is still good.
MIN_SEARCHED = 2 * ROUND_SIZE
#: Below this, too little of a gene's differences between types holds in every batch.
_MIN_CONSISTENCY = 0.25
#: A coarser level gets up to so many genes for each of its types before the next level's turn.
_GENES_PER_COARSE_TYPE = 1.5
#: A gene that responds to the condition follows every so many others, which makes a quarter of the panel.
_RESPONSE_SPACING = 3
#: A preferred gene is taken as a marker if it has two thirds of the best one's gain.
_PREFERRED_MERIT = 1.5
#: After so many markers for each type, a further one adds little. Preferred genes then get 2 places in 3.
_MARKERS_PER_TYPE = 2
_PREFERRED_SPACING = 0.5


@dataclass(frozen=True)
class Search:
    """The searches for one panel."""

    candidates: Candidates
    subsample: Reference  #: for the slower steps, which work on single cells
    favour: np.ndarray | None  #: without labels, FSSC's factor on each gene's gain
    seed: int  #: of the simulated assay

    @cached_property
    def pairs(self) -> ClassPairs | None:
        """The pairs of the finest types, if there are several."""
        cells = self.candidates.cells
        return _pairs_of(cells) if len(cells.classes.names) > 1 else None

    @cached_property
    def consistency(self) -> np.ndarray:
        """For each gene, the share of its differences between types that holds in every batch."""
        return np.ones(len(self.candidates.columns)) if self.pairs is None else self.pairs.consistency()

    @property
    def is_consistent(self) -> np.ndarray:
        """Flags the genes that work well enough in every batch."""
        return self.consistency >= _MIN_CONSISTENCY

    def run(self, n_genes: int, is_affordable: np.ndarray) -> list[Pick]:
        """Return the included genes and every candidate, best first. Only affordable ones are searched."""
        candidates = self.candidates
        cells = candidates.cells
        n_searched = max(n_genes, MIN_SEARCHED)
        is_preferred = candidates.constraints.preferred[candidates.columns]
        merit = (candidates.is_candidate & is_affordable) * np.where(is_preferred, _PREFERRED_MERIT, 1.0)
        if self.favour is not None:
            merit *= self.favour
        marker_merit = merit * self.consistency * self.is_consistent
        given = np.concatenate([candidates.include, candidates.base])

        coarse = self._coarse_markers(given, marker_merit)
        markers, backups = self._markers(n_searched, _with(given, coarse), marker_merit)
        picks = coarse + markers
        picks += alternate(backups, self._variation(n_searched, picks, marker_merit))
        reserves = self._reserves(marker_merit)

        n_needed = len(coarse) + min(len(markers), _MARKERS_PER_TYPE * len(cells.classes.names))
        picks = _with_wishes(picks, reserves[(is_preferred & is_affordable)[reserves]], n_needed)
        if cells.labels.conditions is not None:
            n_responses = n_searched // (_RESPONSE_SPACING + 1)
            responses = pick_responses(cells, n_responses, given=given, merit=merit, assay=self._measured)
            picks = interleave(picks, responses, len(coarse) + _RESPONSE_SPACING, _RESPONSE_SPACING)

        included = [Pick(gene, "included", "asked for") for gene in candidates.include]
        first_picks = _first_mentions(included + picks)[:n_searched]
        return _first_mentions(first_picks + [Pick(gene, "reserve", "") for gene in reserves])

    def _coarse_markers(self, given: np.ndarray, merit: np.ndarray) -> list[Pick]:
        picks: list[Pick] = []
        for level in range(len(self.subsample.labels.levels) - 1):
            cells = self.candidates.cells.at_level(level)
            n_genes = ceil(_GENES_PER_COARSE_TYPE * len(cells.classes.names))
            markers, _ = pick_markers(
                cells,
                self.subsample.at_level(level),
                _pairs_of(cells),
                n_genes,
                given=_with(given, picks),
                merit=merit * self._suitability(cells),
                assay=self._measured,
                level=level,
            )
            picks += markers[:n_genes]
        return picks

    def _markers(self, n_genes: int, given: np.ndarray, merit: np.ndarray) -> tuple[list[Pick], list[Pick]]:
        if self.pairs is None:
            return [], []
        cells = self.candidates.cells
        return pick_markers(
            cells,
            self.subsample,
            self.pairs,
            n_genes,
            given=given,
            merit=merit * self._suitability(cells),
            assay=self._measured,
            level=len(cells.labels.levels) - 1,
            meanwhile=[lambda: self.subsample.by_variability],
        )

    def _variation(self, n_searched: int, markers: list[Pick], merit: np.ndarray) -> list[Pick]:
        candidates = self.candidates
        picked = _with(candidates.include, markers)
        expression = candidates.cells.expression[:, candidates.base].max(0)
        base_by_expression = candidates.base[np.argsort(-expression, kind="stable")]
        return pick_variation(
            self.subsample,
            n_genes=max(n_searched - len(picked), 0),
            measured=np.concatenate([picked, base_by_expression]),
            allowed=(merit > 0) & ~candidates.constraints.nuisance[candidates.columns],
        )

    def _reserves(self, merit: np.ndarray) -> np.ndarray:
        """Order all candidates by what each does alone, and those without merit last."""
        cells = self.candidates.cells
        if self.pairs is not None:
            score = self.pairs.best_squared_distance() * self._suitability(cells)
        else:
            score = cells.expression.max(0) if self.favour is None else self.favour
        order = np.lexsort((-score, merit == 0))
        return order[self.candidates.is_candidate[order]]

    def _suitability(self, cells: Reference) -> np.ndarray | float:
        return contrast(cells) if self.candidates.constraints.is_imaging else 1.0

    def _measured(self, cells: Reference, columns: np.ndarray) -> Reference:
        cells = cells.genes(columns)
        if not self.candidates.constraints.is_imaging:
            return cells
        return as_imaged(cells, np.random.default_rng(self.seed))


def _with_wishes(picks: list[Pick], preferred: np.ndarray, n_needed: int) -> list[Pick]:
    """Spread the preferred genes among the picks that follow the first ``n_needed``."""
    needed = {pick.gene for pick in picks[:n_needed]}
    wishes = [Pick(gene, "preferred", "preferred") for gene in preferred if gene not in needed]
    return interleave(picks, wishes, n_needed, _PREFERRED_SPACING)


def _pairs_of(cells: Reference) -> ClassPairs:
    return ClassPairs(cells.log_counts, cells.classes.codes, cells.batches)


def _with(genes: np.ndarray, picks: list[Pick]) -> np.ndarray:
    return np.array([*genes, *(pick.gene for pick in picks)], dtype=np.int64)


def _first_mentions(picks: list[Pick]) -> list[Pick]:
    of_gene: dict[int, Pick] = {}
    for pick in picks:
        of_gene.setdefault(pick.gene, pick)
    return list(of_gene.values())
