"""Binomial thinning: the noise that sequencing itself makes.

A count is thinned by looking up one of 256 quantiles of its binomial distribution. :func:`thinned` is the
formula, which any device runs. On the CPU, a kernel applies it to the stored entries alone.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.special import bdtr, ndtri
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._torch.device import CPU, send, to_tensor
from scglean._torch.minibatches import AnyCells, DenseCells, Minibatch, dense_cells
from scglean._torch.thinning_kernel import MAX_TABULATED_COUNT, N_QUANTILES, split_rows

#: A cell's noise is a stretch of one fixed sequence of so many bytes, from a random start. So a step sends a
#: device one number for each cell, and every device sees the same noise.
_NOISE_LENGTH = 2**18


class Quantiles(NamedTuple):
    """What :func:`thinned` looks up, for one share of molecules."""

    share_kept: float
    of_small: Tensor  #: those of Binomial(n, share_kept) for n = 0, 1, 2 and so on, end to end
    #: For a larger n, a quantile is its mean, plus ``normal`` times its root, plus ``skew``: the expansion
    #: of Cornish and Fisher.
    normal: Tensor
    skew: Tensor

    @classmethod
    def of(cls, share_kept: float, device: torch.device) -> "Quantiles":
        """Tabulate the quantiles, and move them to a device."""
        return cls(share_kept, *(to_tensor(table, device) for table in _quantile_tables(share_kept)))


@cache
def _quantile_tables(share_kept: float) -> tuple[np.ndarray, ...]:
    probabilities = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
    of_small = []
    for n in range(MAX_TABULATED_COUNT + 1):
        cumulative = bdtr(np.arange(n + 1), n, share_kept)
        of_small.append(np.searchsorted(cumulative, probabilities))
    z_scores = ndtri(probabilities)
    normal = z_scores * np.sqrt(share_kept * (1 - share_kept))
    skew = (1 - 2 * share_kept) * (z_scores**2 - 1) / 6
    return np.concatenate(of_small), normal, skew


@cache
def _noise() -> np.ndarray:
    """Return random bytes, of which every value is equally common."""
    return np.random.default_rng(0).permutation(_NOISE_LENGTH).astype(np.uint8)


def thinned(counts: Tensor, noise: Tensor, quantiles: Quantiles) -> Tensor:
    """Return the molecules kept of each count. ``noise`` numbers its quantile.

    A fractional count is rounded up, thinned and scaled back.
    """
    whole = counts.ceil()
    of_small = quantiles.of_small[whole.clamp(max=MAX_TABULATED_COUNT).long() * N_QUANTILES + noise]
    of_large = whole * quantiles.share_kept + whole.sqrt() * quantiles.normal[noise] + quantiles.skew[noise]
    of_large = torch.minimum(of_large.round().clamp(min=0), whole)
    return torch.where(whole > MAX_TABULATED_COUNT, of_large, of_small) * (counts / whole.clamp(min=1))


class MoleculeSplitter:
    """Keeps the training cells where the network is, and splits some of them into two shares of molecules."""

    def __init__(self, cells: Cells, share_kept: float, device: torch.device) -> None:
        self.cells: AnyCells = cells if device == CPU else dense_cells(cells, device)
        self.quantiles = Quantiles.of(share_kept, device)
        self.noise = send(_noise(), device)

    @staticmethod
    def draw(rows: np.ndarray, rng: np.random.Generator) -> Minibatch:
        """Return the arguments of a split: the rows, and where the noise of each starts."""
        return rows, rng.integers(_NOISE_LENGTH, size=len(rows))

    def __call__(self, rows: Tensor, starts: Tensor) -> tuple[AnyCells, AnyCells]:
        """Return the molecules kept and the rest, each with the size factors of its share."""
        if isinstance(self.cells, Cells):
            return self.of_sparse(self.cells, rows.numpy(), starts.numpy())
        share = self.quantiles.share_kept
        counts, size_factors, batches = (part[rows] for part in self.cells)
        places = starts[:, None] + torch.arange(counts.shape[1], device=counts.device)
        kept = thinned(counts, self.noise[places % _NOISE_LENGTH].long(), self.quantiles)
        rest = DenseCells(counts - kept, size_factors * (1 - share), batches)
        return DenseCells(kept, size_factors * share, batches), rest

    def of_sparse(self, cells: Cells, rows: np.ndarray, starts: np.ndarray) -> tuple[Cells, Cells]:
        """Split on the CPU. Both shares store the entries that the cells did, so some of them are zeros."""
        share, *tables = self.quantiles
        stored = cells.counts.indptr, cells.counts.indices, cells.counts.data
        lookup: tuple[Any, ...] = self.noise.numpy(), np.float32(share), *(table.numpy() for table in tables)
        indptr, indices, kept, rest = split_rows(*stored, rows, starts, *lookup)
        shape = len(rows), cells.counts.shape[1]

        def as_cells(values: np.ndarray, own_share: float) -> Cells:
            counts = sparse.csr_array((values, indices, indptr), shape=shape)
            return Cells(counts, cells.size_factors[rows] * own_share, cells.batches[rows])

        return as_cells(kept, share), as_cells(rest, 1 - share)


def split_molecules(cells: Cells, share_kept: float, rng: np.random.Generator) -> tuple[Cells, Cells]:
    """Split all of ``cells`` once, into the molecules kept and the rest."""
    starts = rng.integers(_NOISE_LENGTH, size=len(cells))
    kept, rest = MoleculeSplitter(cells, share_kept, CPU).of_sparse(cells, np.arange(len(cells)), starts)
    kept.counts.indices = kept.counts.indices.copy()  # so that either can drop its zeros
    kept.counts.indptr = kept.counts.indptr.copy()
    return kept, rest
