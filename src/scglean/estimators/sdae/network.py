"""The stacked autoencoder, as the pairs of layers that are pretrained one at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._matrix.moments import group_sums
from scglean._torch.count_decoder import CountDecoder
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.device import CPU, to_tensor
from scglean._torch.mlp import MLP, parameter
from scglean.estimators.sdae.schedule import Schedule


def average_rates(cells: Cells, n_batches: int) -> np.ndarray:
    """Counts at a size factor of 1 in the average cell of each batch and, in a last row, of all.

    Each batch gets one average cell beside its own, so that no rate is zero.
    """
    totals = group_sums(cells.counts, cells.batches, n_batches + 1)
    sizes = np.bincount(cells.batches, cells.size_factors, n_batches + 1)
    overall = (totals.sum(0) + 0.1) / sizes.sum()
    return ((totals + overall) / (sizes[:, None] + 1)).astype(np.float32)


@dataclass
class StackedAutoencoder:
    """ReLU throughout, but for the bottleneck and the output.

    The batch code ``n_batches`` stands for a batch that training did not see.
    """

    encoder: CountEncoder  #: f₁, one layer
    decoder: CountDecoder  #: g₁, one layer, with an offset for each batch and gene
    inner: list[tuple[MLP, MLP]]  #: fᵢ and gᵢ from i = 2, one layer each
    log_link: bool  #: whether the output is log(rate), or the paper's log(1 + rate)

    @classmethod
    def random(
        cls, schedule: Schedule, cells: Cells, n_batches: int, rng: np.random.Generator, device: torch.device
    ) -> "StackedAutoencoder":
        """With the count loss, it starts by predicting the average cell of each batch."""
        outer, log_link = schedule.widths[:1], schedule.loss == "counts"
        encoder = CountEncoder.random(outer, cells, rng, device)
        encoder.centre = torch.cat([encoder.centre, encoder.centre.mean(0, keepdim=True)])
        decoder = CountDecoder.random(outer, cells, rng, device, n_batches=n_batches, zero_inflated=False)
        decoder.per_gene = [parameter(np.ones((1, decoder.n_genes)), device)]
        if not log_link:  # the paper reads and writes ln(1 + CPM) as it is
            for tensor, value in ((encoder.centre, 0), (encoder.scale, 1), (decoder.network.biases[0], 0)):
                tensor.detach().fill_(value)
        elif n_batches > 1:
            log_rates = to_tensor(np.log(average_rates(cells, n_batches)), device)
            decoder.network.weights[0].detach()[outer[0] :] = log_rates[:-1] - log_rates[-1]
        inner = [
            (MLP.random(shape, rng, device), MLP.random(shape[::-1], rng, device))
            for shape in pairwise(schedule.widths)
        ]
        return cls(encoder, decoder, inner, log_link)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "StackedAutoencoder":
        """The inverse of :meth:`to_arrays`, on the CPU."""
        encoder = CountEncoder.from_arrays(arrays["encoder"])
        n_batches, n_genes = len(encoder.centre) - 1, len(encoder.scale)
        unused_dispersion = parameter(np.ones((1, n_genes)), CPU)
        decoder = CountDecoder(MLP.from_arrays(arrays["decoder"]), [unused_dispersion], n_genes, n_batches)
        pairs = [arrays["inner"][str(i)] for i in range(len(arrays["inner"]))]
        inner = [(MLP.from_arrays(p["down"]), MLP.from_arrays(p["up"])) for p in pairs]
        return cls(encoder, decoder, inner, bool(arrays["log_link"]))

    def to_arrays(self) -> dict[str, Any]:
        """What prediction needs, as plain arrays that any AnnData file can hold."""
        inner = {str(i): {"down": f.to_arrays(), "up": g.to_arrays()} for i, (f, g) in enumerate(self.inner)}
        return {
            "encoder": self.encoder.to_arrays(),
            "decoder": self.decoder.network.to_arrays(),
            "inner": inner,
            "log_link": self.log_link,
        }

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.encoder.scale.device

    def parameters(self, *, inner: bool = True) -> list[Tensor]:
        """The tensors that training changes, with or without those of the inner layers."""
        within = [p for pair in self.inner for layer in pair for p in layer.parameters()] if inner else []
        return [*self.encoder.parameters(), *self.decoder.parameters(), *within]

    def down(self, i: int, hidden: Tensor) -> Tensor:
        """Through the encoder of inner pair ``i``."""
        hidden = self.inner[i][0](hidden)
        return hidden if i == len(self.inner) - 1 else hidden.relu()

    def up(self, i: int, hidden: Tensor) -> Tensor:
        """Through the decoder of inner pair ``i``."""
        return self.inner[i][1](hidden).relu()

    def through_bottleneck(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """From the first hidden layer: the bottleneck, and the last hidden layer."""
        for i in range(len(self.inner)):
            hidden = self.down(i, hidden)
        latent = hidden
        for i in reversed(range(len(self.inner))):
            hidden = self.up(i, hidden)
        return latent, hidden

    @torch.no_grad()
    def embed(self, cells: Cells) -> Tensor:
        """The bottleneck."""
        return self.through_bottleneck(self.encoder.embed(cells).relu())[0]

    @torch.no_grad()
    def predict(self, cells: Cells) -> tuple[Tensor, Tensor]:
        """The bottleneck, and each gene's expected count at a size factor of 1, which is never negative."""
        latent, hidden = self.through_bottleneck(self.encoder(cells).relu())
        output = self.decoder(hidden, cells.batches)[0].clamp_(-30, 30)
        return latent, output.exp_() if self.log_link else output.relu_().expm1_()
