"""The minibatch source: which rows each step sees, and how they reach the device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._torch.device import CPU, send, to_indices, to_tensor

#: All that differs from one step to the next: cells, row numbers and noise. It is drawn on the host,
#: so that every device sees the same, and a GPU works on one step while the next is drawn.
Minibatch = tuple[Cells | np.ndarray, ...]


class DenseCells(NamedTuple):
    """The fields of :class:`Cells` as dense tensors."""

    counts: Tensor
    size_factors: Tensor
    batches: Tensor

    def genes(self, columns: Tensor) -> "DenseCells":
        """The same cells, with these columns alone."""
        return self._replace(counts=self.counts.index_select(1, columns))


AnyCells = Cells | DenseCells


def on_device(part: Cells | np.ndarray, device: torch.device) -> AnyCells | Tensor:
    """Move one part of a minibatch. On the CPU, cells stay sparse for the likelihood's kernel."""
    if isinstance(part, np.ndarray):
        return send(part, device)
    return part if device == CPU else dense_cells(part, device)


def dense_cells(cells: AnyCells, device: torch.device) -> DenseCells:
    """Return the cells as dense tensors on a device."""
    if isinstance(cells, DenseCells):
        return cells
    counts = to_tensor(cells.counts, device)
    size_factors = to_tensor(cells.size_factors, device)
    return DenseCells(counts, size_factors, to_indices(cells.batches, device))


def minibatches(
    n_rows: int, size: int, rng: np.random.Generator, weights: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """Yield the row numbers of one minibatch after another, from shuffled epochs without end.

    Every minibatch has the same size, which a CUDA graph needs.
    With ``weights``, an epoch holds each row in proportion to its weight, to within one.
    """
    size = min(size, n_rows)
    waiting = np.empty(0, dtype=np.int64)
    while True:
        if len(waiting) < size:
            epoch = np.arange(n_rows) if weights is None else _systematic_sample(weights, rng)
            waiting = np.concatenate([waiting, rng.permutation(epoch)])
        yield waiting[:size]
        waiting = waiting[size:]


def _systematic_sample(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw as many rows as there are, at equal steps along their cumulative weights."""
    n_rows = len(weights)
    cumulative = np.cumsum(weights) * (n_rows / weights.sum())
    steps = np.arange(n_rows) + rng.random()
    return np.minimum(np.searchsorted(cumulative, steps), n_rows - 1)
