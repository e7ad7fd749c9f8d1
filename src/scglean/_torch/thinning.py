"""Binomial thinning: the noise that sequencing itself makes."""

from functools import cache

import numpy as np
from scipy.special import bdtr

from scglean._matrix.cells import Cells
from scglean._matrix.matrix import with_values

#: Counts up to this are thinned by a table. Larger ones are rare, and are sampled.
_MAX_TABULATED_COUNT = 127
#: The table has one quantile for each value of a random byte.
_N_QUANTILES = 256


@cache
def _quantile_table(share_kept: float) -> np.ndarray:
    """Return evenly spaced quantiles of Binomial(n, share_kept) for n = 0, 1, 2 and so on, end to end."""
    probabilities = (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES
    quantiles = []
    for n in range(_MAX_TABULATED_COUNT + 1):
        cumulative = bdtr(np.arange(n + 1), n, share_kept)
        quantiles.append(np.searchsorted(cumulative, probabilities))
    return np.concatenate(quantiles).astype(np.float32)


def thin(counts: np.ndarray, share_kept: float, rng: np.random.Generator) -> np.ndarray:
    """Keep each molecule with probability ``share_kept``. ``counts`` are positive, and may be fractional.

    Small counts are looked up with one random byte each, several times as fast as sampling;
    their probabilities are exact to 1/256. A fractional count is rounded up, thinned and scaled back.
    """
    whole = np.ceil(counts)
    table_index = np.minimum(whole, _MAX_TABULATED_COUNT).astype(np.intp) * _N_QUANTILES
    table_index += np.frombuffer(rng.bytes(len(counts)), dtype=np.uint8)
    kept = _quantile_table(share_kept).take(table_index)
    large = np.flatnonzero(whole > _MAX_TABULATED_COUNT)
    kept[large] = rng.binomial(whole[large].astype(np.int64), share_kept)
    return kept * (counts / whole)


def split_molecules(cells: Cells, share_kept: float, rng: np.random.Generator) -> tuple[Cells, Cells]:
    """Split the cells into the molecules kept and the rest, each with the size factors of its share."""
    kept_counts = thin(cells.counts.data, share_kept, rng)
    other_counts = cells.counts.data - kept_counts
    kept = Cells(with_values(cells.counts, kept_counts), cells.size_factors * share_kept, cells.batches)
    rest = Cells(
        with_values(cells.counts, other_counts), cells.size_factors * (1 - share_kept), cells.batches
    )
    return kept, rest
