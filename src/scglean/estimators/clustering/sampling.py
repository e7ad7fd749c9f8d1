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

#: The even sample that the profiles come from. It has a part for each round of fitting them, and two
#: more that show how large a cell's misfit usually is.
_PILOT_CELLS = 16_000
_N_FITTING_ROUNDS = 6
#: This share of the cells, those with the largest misfits, gets a sampling weight above 1. A cell at the
#: top share t has this share over t, up to the limit.
_UPWEIGHTED_SHARE = 0.1
_MAX_SAMPLING_WEIGHT = 10


@dataclass(frozen=True)
class Sample:
    """The training cells."""

    rows: np.ndarray  #: ascending
    counts: sparse.csr_array  #: (len(rows), n_genes)
    weights: np.ndarray  #: how many cells each stands for, scaled to a mean of 1


def pilot_size(n_cells: int) -> int:
    """Return how many cells the statistics pass should keep."""
    return n_cells if n_cells <= TRAINING_CELLS else _PILOT_CELLS


def training_sample(matrix: Matrix, pilot: Summary, rng: np.random.Generator) -> Sample:
    """Return all the cells if ``pilot`` holds them, or else about ``TRAINING_CELLS`` from one more pass."""
    n_cells = matrix.shape[0]
    if len(pilot.rows) == n_cells:
        return Sample(pilot.rows, pilot.sample, np.ones(n_cells))
    n_parts = _N_FITTING_ROUNDS + 2
    parts = [pilot.sample[part::n_parts] for part in range(n_parts)]
    profiles = Profiles.fit(parts[:_N_FITTING_ROUNDS], pilot.median_library, rng)
    usual_misfits = np.sort(np.concatenate([profiles.misfit(part) for part in parts[_N_FITTING_ROUNDS:]]))

    def sampling_weights(misfits: np.ndarray) -> np.ndarray:
        n_larger = len(usual_misfits) - np.searchsorted(usual_misfits, misfits)
        top_share = (n_larger + 1) / len(usual_misfits)
        return np.clip(_UPWEIGHTED_SHARE / top_share, 1, _MAX_SAMPLING_WEIGHT)

    # A cell is drawn if its weight exceeds its own threshold, which is uniform up to the maximum that
    # gives a sample of the right size. Most thresholds exceed any weight, so most cells need no misfit.
    share_wanted = TRAINING_CELLS / n_cells

    def excess_share(max_threshold: float) -> float:
        return np.minimum(sampling_weights(usual_misfits) / max_threshold, 1).mean() - share_wanted

    max_threshold = brentq(excess_share, 1, _MAX_SAMPLING_WEIGHT / share_wanted)
    thresholds = max_threshold * rng.random(n_cells)
    eligible = np.flatnonzero(thresholds < _MAX_SAMPLING_WEIGHT)
    thresholds = thresholds[eligible]

    def of_block(span: slice, block: sparse.csr_array) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
        in_block = slice(*np.searchsorted(eligible, [span.start, span.stop]))
        block = among(eligible, span, block)
        weights = sampling_weights(profiles.misfit(block))
        drawn = np.flatnonzero(thresholds[in_block] < weights)
        return eligible[in_block][drawn], block[drawn], np.minimum(weights[drawn], max_threshold)

    rows, blocks, chances = zip(*matrix.map(of_block), strict=True)
    n_represented = 1 / np.concatenate(chances)
    counts = sparse.vstack(blocks, format="csr")
    return Sample(np.concatenate(rows), counts, n_represented / n_represented.mean())
