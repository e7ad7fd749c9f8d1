"""How much of each gene may be filled in for a donor, a sample or a condition, judged by its own counts.

The network reads a cell's other genes, which need not say whose cell it is. It therefore predicts *XIST*
in a male cell as in the female cells that look the same. The male cells together do show that they lack it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scglean._matrix.storage import spans

#: A level that lacks a gene is filled up to this share of the other cells' mean log value. A fill of
#: nothing at all would make the first molecule that is seen there infinitely surprising.
MAX_LEAK = 0.03
#: Up to the first share of a gene's usual mean, a level's counts may be ambient RNA or doublets. From the
#: second they are its own expression. Log values judge a weak gene best, but compress a strong one.
AMBIENT_LOGGED = (0.05, 0.12)
AMBIENT_NORMALISED = (0.02, 0.04)
#: A level that expresses a gene gets at most this multiple of what it shows. A fill that is right on
#: average stays below 1, and the rest is room for the sampling noise of a few molecules.
MAX_FILL_RATIO = 3.0
#: A level is too small to judge if its chance of showing no count of an expressed gene is above this.
MAX_CHANCE_OF_NONE = 0.05
#: Standard deviations by which the levels without a count must outnumber those that chance explains.
MIN_EXCESS = 2.0
#: Levels times genes that are worked on at a time.
_MAX_ENTRIES = 2**18


@dataclass(frozen=True)
class LevelTotals:
    """Sums over the cells of each level of one column. The last row is for cells without a level."""

    n_cells: np.ndarray  #: (n_levels + 1,)
    sums: np.ndarray  #: (4, n_levels + 1, n_genes), of the four values of :func:`summed_values`

    @classmethod
    def zeros(cls, n_levels: int, n_genes: int) -> "LevelTotals":
        """The totals of no cells."""
        return cls(np.zeros(n_levels + 1), np.zeros((4, n_levels + 1, n_genes), dtype=np.float32))

    def add(self, codes: np.ndarray, values: list[np.ndarray], weights: np.ndarray) -> None:
        """Add cells with a weight of 1, or take them out with -1. The code -1 stands for no level."""
        levels, rows = np.unique(codes, return_inverse=True)
        members = sparse.csr_array((weights.astype(np.float32), (rows, np.arange(len(codes)))))
        self.n_cells[levels] += members.sum(axis=1)
        for sums, value in zip(self.sums, values, strict=True):
            sums[levels] += members @ value

    def fill_factors(self) -> np.ndarray:
        """What the fill of each level and gene is multiplied by: (n_levels, n_genes), from 0 to 1."""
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


def summed_values(counts: np.ndarray, estimate: np.ndarray, factors: np.ndarray, replace: str) -> list:
    """For each entry: whether it is detected, its normalised count, its log value, and its normalised fill.

    The fill is what imputation would add to the count. ``factors`` divide each cell's molecules.
    """
    detected = counts > 0
    normalised = counts / factors[:, None]
    fill = np.maximum(estimate - counts, 0) if replace == "all" else estimate * ~detected
    return [detected.astype(np.float32), normalised, np.log1p(normalised), fill / factors[:, None]]


def supported_fill(normalised: np.ndarray, logged: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """The most that may be added to each level's normalised counts of each gene, over all its cells.

    Adding x to a value raises its ``log1p`` by x at most, so the leak holds at any ``target_sum``.
    """
    own = logged / np.maximum(n_cells, 1)
    leak = np.maximum(MAX_LEAK * _mean_of_others(logged, n_cells) - own, 0) * n_cells
    expressed = np.minimum(
        np.interp(_share_of_usual(logged, n_cells), AMBIENT_LOGGED, (0, 1)),
        np.interp(_share_of_usual(normalised, n_cells), AMBIENT_NORMALISED, (0, 1)),
    )
    return leak + MAX_FILL_RATIO * expressed * normalised


def too_small_to_judge(detected: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Where a level's lack of counts would be no sign that it lacks the gene: (n_levels, n_genes).

    Among hundreds of donors of a few cells, most show no count of most genes, and bounding them all
    would undo the imputation. They are spared only for a gene whose empty levels are both common
    and no more common than chance makes them. One small donor among large ones is always bounded.
    """
    detection_rate = _mean_of_others(detected, n_cells)[:-1].clip(max=1)
    chance = (1 - detection_rate) ** n_cells[:-1]
    cell_shares = n_cells[:-1] / max(n_cells[:-1].sum(), 1)
    expected_empty = (cell_shares * chance).sum(0)
    # The rate was taken from these same cells, which removes the variance that their total explains.
    expected = n_cells[:-1] * detection_rate
    covariance = (cell_shares * chance * expected).sum(0)
    total_variance = np.maximum((expected * (1 - detection_rate)).sum(0), 1e-12)
    variance = (cell_shares**2 * chance * (1 - chance)).sum(0) - covariance**2 / total_variance
    empty = (cell_shares * (detected[:-1] == 0)).sum(0)
    common = expected_empty > MAX_CHANCE_OF_NONE
    explained = empty <= expected_empty + MIN_EXCESS * np.sqrt(variance.clip(min=0))
    return (chance > MAX_CHANCE_OF_NONE) & common & explained


def _share_of_usual(sums: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Each level's mean, as a share of the mean in the levels that have the gene.

    Levels weigh as much as they show of the gene, so that nineteen males do not dilute one female.
    """
    means = sums / np.maximum(n_cells, 1)
    usual = (sums * means).sum(0) / np.maximum(sums.sum(0), 1e-12)
    return means / np.maximum(usual, 1e-12)


def _mean_of_others(sums: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """For each level, the mean over the cells that are not in it."""
    return (sums.sum(0) - sums) / np.maximum(n_cells.sum() - n_cells, 1)
