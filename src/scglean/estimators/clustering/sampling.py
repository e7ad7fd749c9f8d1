"""Which cells of an atlas a model is trained on, when no labels say which are rare.

An even sample holds too few cells of a rare type to learn its genes from. So a few profiles are
fitted to the common types, and a cell is likelier to be drawn the more its counts exceed those of
its profile. Every cell keeps some chance, and none has more than ten times that.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from scglean._matrix.matrix import Matrix, among
from scglean._matrix.summary import TRAINING_CELLS, Summary
from scglean.estimators.clustering.profiles import Profiles

#: The even sample that the profiles come from: a part for each round of fitting, and two to rank scores by.
_PILOT_CELLS, _N_ROUNDS = 16_000, 6
#: The cell at the top share t of the scores has _FAVOURED / t times the usual chance, within these limits.
_FAVOURED, _MAX_FAVOUR = 0.1, 10


@dataclass(frozen=True)
class Sample:
    """The training cells."""

    rows: np.ndarray  #: ascending
    counts: sparse.csr_array  #: (len(rows), n_genes)
    weights: np.ndarray  #: how many cells each stands for, scaled to a mean of 1


def pilot_size(n_cells: int) -> int:
    """How many cells the statistics pass should keep."""
    return n_cells if n_cells <= TRAINING_CELLS else _PILOT_CELLS


def training_sample(matrix: Matrix, pilot: Summary, rng: np.random.Generator) -> Sample:
    """All the cells if ``pilot`` holds them. Otherwise about ``TRAINING_CELLS``, from one more pass."""
    n_cells, n_parts = matrix.shape[0], _N_ROUNDS + 2
    if len(pilot.rows) == n_cells:
        return Sample(pilot.rows, pilot.sample, np.ones(n_cells))
    *fitted, first, second = (pilot.sample[part::n_parts] for part in range(n_parts))
    profiles = Profiles.fit(fitted, pilot.median_library, rng)
    usual = np.sort(np.concatenate([profiles.surprise(first), profiles.surprise(second)]))

    def favour(scores: np.ndarray) -> np.ndarray:
        above = (len(usual) - np.searchsorted(usual, scores) + 1) / len(usual)
        return np.clip(_FAVOURED / above, 1, _MAX_FAVOUR)

    # A cell is drawn if its favour passes its own random bar. Most bars are out of reach, and need no score.
    share = TRAINING_CELLS / n_cells
    highest = brentq(lambda bar: np.minimum(favour(usual) / bar, 1).mean() - share, 1, _MAX_FAVOUR / share)
    bars = highest * rng.random(n_cells)
    contenders = np.flatnonzero(bars < _MAX_FAVOUR)
    bars = bars[contenders]

    def of_block(span: slice, block: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
        places = slice(*np.searchsorted(contenders, [span.start, span.stop]))
        block = among(contenders, span, block)
        favours = favour(profiles.surprise(block))
        drawn = np.flatnonzero(bars[places] < favours)
        return contenders[places][drawn], block[drawn], 1 / np.minimum(favours[drawn], highest)

    rows, blocks, parts = zip(*matrix.map(of_block), strict=True)
    weights = np.concatenate(parts)
    return Sample(np.concatenate(rows), sparse.vstack(blocks, format="csr"), weights / weights.mean())
