"""From the counts of the imputed genes to their estimated levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._torch.device import CPU, to_array, to_tensor
from scglean.estimators.sdae.network import StackedAutoencoder
from scglean.estimators.sdae.posterior import Prior


def replace_values(counts: Tensor, estimate: Tensor, replace: str) -> Tensor:
    """The last line of Algorithm 1, or the whole estimate with ``replace="all"``."""
    return estimate if replace == "all" else torch.addcmul(counts, estimate, 1 - counts.sign())


@dataclass(frozen=True)
class Denoiser:
    """A trained network, and what turns its output into an estimate."""

    network: StackedAutoencoder
    average: Tensor  #: (n_batches + 1, n_genes), from :func:`average_rates`
    dispersion: Tensor  #: (n_genes,); not used with the paper's loss, whose output is taken as it is
    alpha: float

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Denoiser":
        """The inverse of :meth:`to_arrays`, on the CPU."""
        average, dispersion = (to_tensor(arrays[name], CPU) for name in ("average", "dispersion"))
        network = StackedAutoencoder.from_arrays(arrays["network"])
        return cls(network, average, dispersion, float(arrays["alpha"]))

    def to_arrays(self) -> dict[str, Any]:
        """Plain arrays that any AnnData file can hold."""
        return {
            "network": self.network.to_arrays(),
            "average": to_array(self.average),
            "dispersion": to_array(self.dispersion),
            "alpha": self.alpha,
        }

    def __call__(self, cells: Cells) -> tuple[Tensor, Tensor]:
        """The cells' latent points, and the estimate of every entry in molecules."""
        latent, rates = self.network.predict(cells)
        if not self.network.log_link:
            return latent, rates.mul_(to_tensor(cells.size_factors, rates.device)[:, None])
        prior = Prior.around(rates, self.average[cells.batches], cells.size_factors, self.dispersion)
        return latent, prior.posterior_mean(to_tensor(cells.counts, rates.device), self.alpha)
