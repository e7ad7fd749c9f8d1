"""The rule for how much of a gene may be filled in for a donor, a sample or a condition.

The network reads a cell's other genes, which need not say whose cell it is. It therefore predicts *XIST*
in a male cell as in the female cells that look the same. The male cells together do show that they lack it.

A *level* is one value of a column such as ``sex`` or ``donor``, and the *fill* is what imputation adds
to a count. Each level's own counts support a certain fill of each gene, and a larger one is scaled down.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from scglean._matrix.storage import spans
from scglean._torch.device import to_tensor

#: A level that lacks a gene is filled up to this share of the other cells' mean log value. A fill of
#: nothing at all would make the first molecule that is seen there infinitely surprising.
MAX_LEAK = 0.03
#: Up to the first share of a gene's usual mean, a level's counts may be ambient RNA or doublets. From the
#: second they are its own expression. Log values judge a weak gene best, but compress a strong one.
AMBIENT_RANGE_LOGGED = (0.05, 0.12)
AMBIENT_RANGE_NORMALISED = (0.02, 0.04)
#: A level that expresses a gene gets at most this multiple of what it shows. A fill that is right on
#: average stays below 1, and the rest is room for the sampling noise of a few molecules.
MAX_FILL_RATIO = 3.0
#: A level is too small to judge if its chance of showing no count of an expressed gene is above this.
MAX_CHANCE_OF_NONE = 0.05
#: Standard deviations by which the levels without a count must outnumber those that chance explains.
MIN_EXCESS = 2.0
#: So many pairs of a level and a gene are worked on at a time, as a column may have thousands of levels.
_MAX_ENTRIES = 2**18
#: The smallest divisor, for genes that no cell has.
_TINY = 1e-12


class CellTerms(NamedTuple):
    """What some cells add to the totals of their levels. Each array is (n_cells, n_genes)."""

    detected: np.ndarray  #: 1 where the count is not zero
    normalised: np.ndarray  #: the normalised count
    logged: np.ndarray  #: its ``log1p``
    fill: np.ndarray  #: what imputation would add to the normalised count

    @classmethod
    def of(cls, counts: np.ndarray, estimate: np.ndarray, divisors: np.ndarray, replace: str) -> "CellTerms":
        """Compute them from counts and estimates in molecules, which each cell's divisor normalises."""
        detected = counts > 0
        normalised = counts / divisors[:, None]
        fill = np.maximum(estimate - counts, 0) if replace == "all" else estimate * ~detected
        return cls(detected.astype(np.float32), normalised, np.log1p(normalised), fill / divisors[:, None])


@dataclass(frozen=True)
class LevelTotals:
    """Sums over the cells of each level of one column. The last row is for cells without a level."""

    n_cells: np.ndarray  #: (n_levels + 1,)
    sums: np.ndarray  #: (4, n_levels + 1, n_genes), of the four :class:`CellTerms`

    @classmethod
    def zeros(cls, n_levels: int, n_genes: int) -> "LevelTotals":
        """Return the totals of no cells."""
        sums = np.zeros((len(CellTerms._fields), n_levels + 1, n_genes), dtype=np.float32)
        return cls(np.zeros(n_levels + 1), sums)

    def pooled(self) -> "LevelTotals":
        """Return the totals of all the cells as a single row."""
        return LevelTotals(self.n_cells.sum(keepdims=True), self.sums.sum(1, keepdims=True))

    def add(self, codes: np.ndarray, terms: CellTerms, weights: np.ndarray) -> None:
        """Add cells with a weight of 1, or take them out with -1. The code -1 stands for no level."""
        # Not group_sums, which takes no weights and would copy each term to double precision.
        levels, level_of_cell = np.unique(codes, return_inverse=True)
        members = sparse.csr_array((weights.astype(np.float32), (level_of_cell, np.arange(len(codes)))))
        self.n_cells[levels] += members.sum(axis=1)
        for sums, term in zip(self.sums, terms, strict=True):
            sums[levels] += members @ term

    def fill_factors(self) -> np.ndarray:
        """Return what the fill of each level and gene is multiplied by: (n_levels, n_genes), from 0 to 1."""
        _, n_rows, n_genes = self.sums.shape
        factors = np.empty((n_rows - 1, n_genes), dtype=np.float32)
        n_cells = self.n_cells[:, None]
        for genes in spans(n_genes, max(1, _MAX_ENTRIES // n_rows)):
            # Taking cells out can leave a rounding error below zero.
            detected, normalised, logged, fill = self.sums[:, :, genes].astype(np.float64).clip(min=0)
            supported = supported_fill(normalised, logged, n_cells)
            shares = np.divide(supported, fill, out=np.ones_like(fill), where=fill > supported)
            factors[:, genes] = np.where(too_small_to_judge(detected, n_cells), 1, shares[:-1])
        return factors


@dataclass(frozen=True)
class CellBounds:
    """The bounds on the fill of some cells, which are sliced as the cells are. Without columns, none."""

    factors: tuple[np.ndarray, ...] = ()  #: for each column, its :meth:`LevelTotals.fill_factors`
    codes: tuple[np.ndarray, ...] = ()  #: for each column, each cell's level, or -1 for none

    def __getitem__(self, rows: np.ndarray | slice) -> "CellBounds":
        return CellBounds(self.factors, tuple(codes[rows] for codes in self.codes))

    def apply(self, estimate: Tensor, counts: sparse.csr_array) -> Tensor:
        """Scale down what ``estimate`` adds to ``counts``, by the smallest factor of each cell's levels."""
        if not self.factors:
            return estimate
        smallest = np.ones(estimate.shape, dtype=np.float32)
        for factors, codes in zip(self.factors, self.codes, strict=True):
            has_level = codes >= 0
            smallest[has_level] = np.minimum(smallest[has_level], factors[codes[has_level]])
        unfilled = torch.minimum(estimate, to_tensor(counts, estimate.device))
        return torch.lerp(unfilled, estimate, to_tensor(smallest, estimate.device))


def supported_fill(normalised: np.ndarray, logged: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Return the most that may be added to each level's normalised counts of each gene, over all its cells.

    The arguments are those of :class:`LevelTotals`, with ``n_cells`` as a column. Any level may be
    filled up to ``MAX_LEAK``, and one that expresses the gene gets a multiple of its own counts too.
    Adding x to a value raises its ``log1p`` by x at most, so the leak holds at any ``target_sum``.
    """
    own_mean = logged / np.maximum(n_cells, 1)
    max_mean = MAX_LEAK * _mean_of_others(logged, n_cells)
    leak = np.maximum(max_mean - own_mean, 0) * n_cells
    # From 0 for counts that may all be ambient to 1 for clear expression.
    by_logged = np.interp(_share_of_usual(logged, n_cells), AMBIENT_RANGE_LOGGED, (0, 1))
    by_normalised = np.interp(_share_of_usual(normalised, n_cells), AMBIENT_RANGE_NORMALISED, (0, 1))
    expressed = np.minimum(by_logged, by_normalised)
    return leak + MAX_FILL_RATIO * expressed * normalised


def too_small_to_judge(detected: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Flag where a level's lack of counts would be no sign that it lacks the gene: (n_levels, n_genes).

    Among hundreds of donors of a few cells, most show no count of most genes, and bounding them all
    would undo the imputation. They are spared only for a gene whose empty levels are both common
    and no more common than chance makes them. One small donor among large ones is always bounded.
    """
    detection_rate = _mean_of_others(detected, n_cells)[:-1].clip(max=1)
    level_sizes = n_cells[:-1]
    chance_of_none = (1 - detection_rate) ** level_sizes

    # For each gene, the share of the cells that are in levels without a count: as seen, and by chance.
    cell_shares = level_sizes / max(level_sizes.sum(), 1)
    empty_share = (cell_shares * (detected[:-1] == 0)).sum(0)
    expected_share = (cell_shares * chance_of_none).sum(0)
    variance = (cell_shares**2 * chance_of_none * (1 - chance_of_none)).sum(0)

    # The rate was taken from these same cells, which removes the variance that their total explains.
    expected_detections = level_sizes * detection_rate
    covariance = (cell_shares * chance_of_none * expected_detections).sum(0)
    variance_of_total = (expected_detections * (1 - detection_rate)).sum(0)
    variance -= covariance**2 / np.maximum(variance_of_total, _TINY)

    is_small = chance_of_none > MAX_CHANCE_OF_NONE
    is_often_empty = expected_share > MAX_CHANCE_OF_NONE
    is_by_chance = empty_share <= expected_share + MIN_EXCESS * np.sqrt(variance.clip(min=0))
    return is_small & is_often_empty & is_by_chance


def _share_of_usual(sums: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Return each level's mean, as a share of the mean in the levels that have the gene.

    Levels weigh as much as they show of the gene, so that nineteen males do not dilute one female.
    """
    means = sums / np.maximum(n_cells, 1)
    usual = (sums * means).sum(0) / np.maximum(sums.sum(0), _TINY)
    return means / np.maximum(usual, _TINY)


def _mean_of_others(sums: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Return, for each level, the mean over the cells that are not in it."""
    return (sums.sum(0) - sums) / np.maximum(n_cells.sum() - n_cells, 1)
