"""The one test of whether a split is real: few cells lie between its two sides.

The cells of both sides are projected on the line through their means, and counted in windows a third of
that distance wide. One cloud, a tail or a gradient has no window between the means that is emptier than
the fullest of both sides. Two populations do, and more clearly so with more cells and more distance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

#: A split is real from this evidence on. It is above the usual 2, since a tree makes hundreds of tests.
MIN_EVIDENCE = 3.0
#: Positions run from 0 at one mean to 1 at the other. A window is two of these bins, and is known by
#: the edge in its middle.
_EDGES = np.arange(-6, 13) / 6
_MIDDLES = _EDGES[1:-1]
_FIRST_SIDE = _MIDDLES < 0.25
_SECOND_SIDE = _MIDDLES > 0.75
_BETWEEN = ~_FIRST_SIDE & ~_SECOND_SIDE


@dataclass(frozen=True)
class Valley:
    """The emptiest window between two groups of cells, beside the fullest of the smaller group."""

    density: float  #: its cells as a share of that window's: 0 for a clear gap, and 1 for none
    evidence: float  #: how clearly the two counts differ, as a z-score
    separation: float  #: the distance between the means, in standard deviations along the line

    @property
    def is_real(self) -> bool:
        """Whether chance cannot explain it."""
        return self.evidence >= MIN_EVIDENCE


def valley_between(points: np.ndarray, weights: np.ndarray, first: np.ndarray, second: np.ndarray) -> Valley:
    """Measure the valley between the rows ``first`` and ``second`` of ``points``, which count by weight."""
    rows = np.concatenate([first, second])
    points = points[rows]
    weights = weights[rows]
    n_first = len(first)
    start = weights[:n_first] @ points[:n_first] / weights[:n_first].sum()
    line = weights[n_first:] @ points[n_first:] / weights[n_first:].sum() - start
    positions = (points @ line - start @ line) / max(line @ line, 1e-30)
    bins = np.searchsorted(_EDGES, positions, side="right")
    counts = _window_sums(bins, weights)
    variances = _window_sums(bins, weights**2)

    windows = np.arange(len(counts))
    peaks = [windows[side][counts[side].argmax()] for side in (_FIRST_SIDE, _SECOND_SIDE)]
    peak = min(peaks, key=counts.__getitem__)
    valley = windows[_BETWEEN][counts[_BETWEEN].argmin()]
    spread = np.sqrt((positions[:n_first].var() + positions[n_first:].var()) / 2)
    separation = 1 / max(spread, 1e-6) if line.any() else 0.0
    if counts[valley] >= counts[peak]:
        return Valley(density=1.0, evidence=0.0, separation=separation)
    # A likelihood ratio test of equal counts, which holds for a dozen cells too. Unequal weights make the
    # counts noisier, as if there were fewer cells.
    pair = counts[[peak, valley]]
    pair = pair * pair.sum() / variances[[peak, valley]].sum()
    deviance = 2 * xlogy(pair, pair / pair.mean()).sum()
    return Valley(counts[valley] / counts[peak], np.sqrt(max(deviance, 0)), separation)


def _window_sums(bins: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sum the values in each pair of neighbouring bins. The first and last bin lie beyond the edges."""
    sums = np.bincount(bins, values, len(_EDGES) + 1)[1:-1]
    return sums[:-1] + sums[1:]
