"""Binomial thinning: the noise that sequencing itself makes."""

from functools import cache

import numpy as np
from scipy.special import bdtr

from scglean._matrix.cells import Cells
from scglean._matrix.matrix import with_values

_LARGEST_TABULATED = 127
_QUANTILES = 256


@cache
def _quantile_table(keep: float) -> np.ndarray:
    """Row n holds evenly spaced quantiles of Binomial(n, keep), flattened."""
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    rows = [np.searchsorted(bdtr(np.arange(n + 1), n, keep), levels) for n in range(_LARGEST_TABULATED + 1)]
    return np.concatenate(rows).astype(np.float32)


def thin(counts: np.ndarray, keep: float, rng: np.random.Generator) -> np.ndarray:
    """Keep each molecule with probability ``keep``. ``counts`` are positive, and may be fractional.

    Small counts are looked up with one random byte each, several times as fast as sampling;
    their probabilities are exact to 1/256.
    """
    whole = np.ceil(counts)
    slots = np.minimum(whole, _LARGEST_TABULATED).astype(np.intp) * _QUANTILES
    slots += np.frombuffer(rng.bytes(len(counts)), dtype=np.uint8)
    kept = _quantile_table(keep).take(slots)
    large = np.flatnonzero(whole > _LARGEST_TABULATED)
    kept[large] = rng.binomial(whole[large].astype(np.int64), keep)
    return kept * (counts / whole)


def split_molecules(cells: Cells, keep: float, rng: np.random.Generator) -> tuple[Cells, Cells]:
    """The molecules kept and the rest, each with the size factors of its share."""
    kept = thin(cells.counts.data, keep, rng)
    return (
        Cells(with_values(cells.counts, kept), cells.size_factors * keep, cells.batches),
        Cells(
            with_values(cells.counts, cells.counts.data - kept),
            cells.size_factors * (1 - keep),
            cells.batches,
        ),
    )
