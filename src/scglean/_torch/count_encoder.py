"""The encoder of a count autoencoder: from a cell's counts to its latent point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._matrix.moments import variance_within_groups
from scglean._scale.normalise import log_normalise
from scglean._torch.device import CPU, to_array, to_indices, to_tensor
from scglean._torch.minibatches import AnyCells
from scglean._torch.mlp import MLP
from scglean._torch.rows import map_rows

#: So many cells are dense at a time while their latent points are computed.
_MAX_DENSE_CELLS = 1024


def log_normalised(cells: AnyCells, device: torch.device) -> Tensor:
    """Return log(1 + count / size factor) as a dense tensor."""
    counts = to_tensor(cells.counts, device)
    size_factors = to_tensor(cells.size_factors, device)
    return counts.div_(size_factors[:, None]).log1p_()


@dataclass
class CountEncoder:
    """A network on the z-scores of log-normalised counts, which are centred within each batch."""

    network: MLP
    centre: Tensor  #: (n_batches, n_genes), each batch's mean log-normalised value
    scale: Tensor  #: (n_genes,), the factor that turns a centred value into a z-score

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
        """Build layers of ``widths``, the latent one last, with the means and variances of ``cells``.

        ``variance_floor`` is added to each variance, so that a gene that is seen in three cells does not
        get huge z-scores there.
        """
        values = log_normalise(cells.counts, cells.size_factors)
        means, variance = variance_within_groups(values, cells.batches)
        scale = (variance + variance_floor) ** -0.5
        network = MLP.random([len(variance), *widths], rng, device)
        return cls(network, to_tensor(means, device), to_tensor(scale, device))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "CountEncoder":
        """Rebuild the encoder on the CPU from the result of :meth:`to_arrays`."""
        network = MLP.from_arrays(arrays["network"])
        return cls(network, to_tensor(arrays["centre"], CPU), to_tensor(arrays["scale"], CPU))

    def to_arrays(self) -> dict[str, Any]:
        """Return plain arrays that any AnnData file can hold."""
        return {
            "network": self.network.to_arrays(),
            "centre": to_array(self.centre),
            "scale": to_array(self.scale),
        }

    def parameters(self) -> list[Tensor]:
        """Return the tensors that training changes."""
        return self.network.parameters()

    def standardise(self, cells: AnyCells) -> Tensor:
        """Return the z-scores that the network reads, (n_cells, n_genes)."""
        device = self.scale.device
        centre = self.centre if len(self.centre) == 1 else self.centre[to_indices(cells.batches, device)]
        return log_normalised(cells, device).sub_(centre).mul_(self.scale)

    def __call__(self, cells: AnyCells) -> Tensor:
        return self.network(self.standardise(cells))

    def embed(self, cells: Cells) -> Tensor:
        """Return the latent points of any number of cells, of which only a few are dense at a time."""
        return map_rows(lambda rows: self(cells[rows]), len(cells), _MAX_DENSE_CELLS, self.scale.device)
