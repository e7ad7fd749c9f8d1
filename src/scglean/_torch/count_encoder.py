"""The encoder of a count autoencoder: from a cell's counts to its latent point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._matrix.moments import variance_within_groups
from scglean._matrix.storage import spans
from scglean._scale.normalise import log_normalise
from scglean._torch.device import CPU, to_array, to_indices, to_tensor
from scglean._torch.minibatches import AnyCells
from scglean._torch.mlp import MLP


def log_normalised(cells: AnyCells, device: torch.device) -> Tensor:
    """Dense in torch, which is faster than sparse in NumPy, whose log1p is not vectorised on most CPUs."""
    return to_tensor(cells.counts, device).div_(to_tensor(cells.size_factors, device)[:, None]).log1p_()


@dataclass
class CountEncoder:
    """Log-normalises, centres each gene within the cell's batch, scales it, and applies a network."""

    network: MLP
    centre: Tensor  #: (n_batches, n_genes)
    scale: Tensor  #: (n_genes,), a factor

    @classmethod
    def random(
        cls,
        widths: Sequence[int],
        cells: Cells,
        rng: np.random.Generator,
        device: torch.device,
        *,
        variance_floor: float = 0.01,
    ) -> "CountEncoder":
        """Layers of ``widths``, the latent one last, on z-scores.

        ``variance_floor`` keeps a gene that is seen in three cells from shouting.
        """
        means, variance = variance_within_groups(
            log_normalise(cells.counts, cells.size_factors), cells.batches
        )
        network = MLP.random([len(variance), *widths], rng, device)
        return cls(network, to_tensor(means, device), to_tensor((variance + variance_floor) ** -0.5, device))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "CountEncoder":
        """The inverse of :meth:`to_arrays`, on the CPU."""
        network = MLP.from_arrays(arrays["network"])
        return cls(network, to_tensor(arrays["centre"], CPU), to_tensor(arrays["scale"], CPU))

    def to_arrays(self) -> dict[str, Any]:
        """Plain arrays that any AnnData file can hold."""
        return {
            "network": self.network.to_arrays(),
            "centre": to_array(self.centre),
            "scale": to_array(self.scale),
        }

    def parameters(self) -> list[Tensor]:
        """The tensors that training changes."""
        return self.network.parameters()

    def standardise(self, cells: AnyCells) -> Tensor:
        """The network's input, (n_cells, n_genes)."""
        device = self.scale.device
        centre = self.centre if len(self.centre) == 1 else self.centre[to_indices(cells.batches, device)]
        return log_normalised(cells, device).sub_(centre).mul_(self.scale)

    def __call__(self, cells: AnyCells) -> Tensor:
        return self.network(self.standardise(cells))

    @torch.no_grad()
    def embed(self, cells: Cells) -> Tensor:
        """The latent points of any number of cells, of which only a few are dense at a time."""
        return torch.cat([self(cells[rows]) for rows in spans(len(cells), 1024)])
