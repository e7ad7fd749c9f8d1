"""The stacked autoencoder, as the pairs of layers that are pretrained one at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._matrix.moments import group_sums
from scglean._torch.count_decoder import PSEUDOCOUNT, CountDecoder
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.device import CPU, to_tensor
from scglean._torch.mlp import MLP, parameter
from scglean.estimators.sdae.schedule import Schedule

#: The output is a logarithm. Within this limit its exponential is finite and positive in float32.
_MAX_LOG_OUTPUT = 30


def average_rates(cells: Cells, n_batches: int) -> np.ndarray:
    """Return the counts of each batch's average cell at a size factor of 1, as (n_batches + 1, n_genes).

    Each batch gets one overall average cell beside its own cells, so that no rate is zero. The last
    row has no other cells, and so holds the overall average.
    """
    totals = group_sums(cells.counts, cells.batches, n_batches + 1)
    sizes = np.bincount(cells.batches, cells.size_factors, n_batches + 1)
    overall = (totals.sum(0) + PSEUDOCOUNT) / sizes.sum()
    return ((totals + overall) / (sizes[:, None] + 1)).astype(np.float32)


class LayerPair(NamedTuple):
    """One layer of the encoder (the paper's fᵢ), and the layer of the decoder that undoes it (gᵢ)."""

    encoder: MLP
    decoder: MLP

    def parameters(self) -> list[Tensor]:
        """Return the tensors that training changes."""
        return self.encoder.parameters() + self.decoder.parameters()


@dataclass
class StackedAutoencoder:
    """An autoencoder with ReLU after every layer but the bottleneck and the output.

    The batch code ``n_batches`` stands for a batch that training did not see.
    """

    encoder: CountEncoder  #: f₁, the layer that reads the genes
    decoder: CountDecoder  #: g₁, the layer that predicts them, with an offset for each batch and gene
    inner: list[LayerPair]  #: the other layers, with the bottleneck's last
    log_link: bool  #: whether the output is log(rate), and not the paper's log(1 + rate)

    @classmethod
    def random(
        cls, schedule: Schedule, cells: Cells, n_batches: int, rng: np.random.Generator, device: torch.device
    ) -> "StackedAutoencoder":
        """Build an untrained network. With the count loss, it predicts the average cell of each batch."""
        width = schedule.widths[0]
        encoder = CountEncoder.random([width], cells, rng, device)
        centre_of_unseen_batch = encoder.centre.mean(0, keepdim=True)
        encoder.centre = torch.cat([encoder.centre, centre_of_unseen_batch])
        decoder = CountDecoder.random([width], cells, rng, device, n_batches=n_batches, zero_inflated=False)
        decoder.per_gene = [_initial_dispersion(decoder.n_genes, device)]

        log_link = schedule.loss == "counts"
        if not log_link:  # the paper reads and writes ln(1 + CPM) as it is
            encoder.centre.fill_(0)
            encoder.scale.fill_(1)
            decoder.network.biases[0].detach().fill_(0)
        elif n_batches > 1:
            log_rates = to_tensor(np.log(average_rates(cells, n_batches)), device)
            batch_offsets = decoder.network.weights[0].detach()[width:]
            batch_offsets.copy_(log_rates[:-1] - log_rates[-1])

        inner = []
        for n_inputs, n_outputs in pairwise(schedule.widths):
            inner_encoder = MLP.random([n_inputs, n_outputs], rng, device)
            inner_decoder = MLP.random([n_outputs, n_inputs], rng, device)
            inner.append(LayerPair(inner_encoder, inner_decoder))
        return cls(encoder, decoder, inner, log_link)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "StackedAutoencoder":
        """Rebuild the network on the CPU from the result of :meth:`to_arrays`."""
        encoder = CountEncoder.from_arrays(arrays["encoder"])
        n_batches = len(encoder.centre) - 1
        n_genes = len(encoder.scale)
        dispersion = _initial_dispersion(n_genes, CPU)  # only training uses it, so it is not stored
        decoder = CountDecoder(MLP.from_arrays(arrays["decoder"]), [dispersion], n_genes, n_batches)
        inner = []
        for depth in range(len(arrays["inner"])):
            pair = arrays["inner"][str(depth)]
            inner.append(LayerPair(MLP.from_arrays(pair["down"]), MLP.from_arrays(pair["up"])))
        return cls(encoder, decoder, inner, bool(arrays["log_link"]))

    def to_arrays(self) -> dict[str, Any]:
        """Return what prediction needs, as plain arrays that any AnnData file can hold."""
        inner = {
            str(depth): {"down": pair.encoder.to_arrays(), "up": pair.decoder.to_arrays()}
            for depth, pair in enumerate(self.inner)
        }
        return {
            "encoder": self.encoder.to_arrays(),
            "decoder": self.decoder.network.to_arrays(),
            "inner": inner,
            "log_link": self.log_link,
        }

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.encoder.scale.device

    @property
    def widths(self) -> list[int]:
        """The widths of the encoder's layers, with the bottleneck last."""
        layers = [self.encoder.network, *(pair.encoder for pair in self.inner)]
        return [layer.weights[0].shape[1] for layer in layers]

    def outer_parameters(self) -> list[Tensor]:
        """Return the trainable tensors of the two layers that touch the genes."""
        return self.encoder.parameters() + self.decoder.parameters()

    def parameters(self) -> list[Tensor]:
        """Return the trainable tensors of all layers."""
        parameters = self.outer_parameters()
        for pair in self.inner:
            parameters += pair.parameters()
        return parameters

    def encode_inner(self, depth: int, hidden: Tensor) -> Tensor:
        """Apply the encoder of ``inner[depth]``."""
        hidden = self.inner[depth].encoder(hidden)
        is_bottleneck = depth == len(self.inner) - 1
        return hidden if is_bottleneck else hidden.relu()

    def decode_inner(self, depth: int, hidden: Tensor) -> Tensor:
        """Apply the decoder of ``inner[depth]``."""
        return self.inner[depth].decoder(hidden).relu()

    def through_bottleneck(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Take the first hidden layer through the inner ones, and return the bottleneck and the last."""
        for depth in range(len(self.inner)):
            hidden = self.encode_inner(depth, hidden)
        latent = hidden
        for depth in reversed(range(len(self.inner))):
            hidden = self.decode_inner(depth, hidden)
        return latent, hidden

    @torch.no_grad()
    def embed(self, cells: Cells) -> Tensor:
        """Return the cells' points in the bottleneck, (n_cells, n_latent)."""
        latent, _ = self.through_bottleneck(self.encoder.embed(cells).relu())
        return latent

    @torch.no_grad()
    def predict(self, cells: Cells) -> tuple[Tensor, Tensor]:
        """Return the bottleneck, and the rates: expected counts at a size factor of 1, never negative."""
        latent, hidden = self.through_bottleneck(self.encoder(cells).relu())
        output, _ = self.decoder(hidden, cells.batches)
        output.clamp_(-_MAX_LOG_OUTPUT, _MAX_LOG_OUTPUT)
        rates = output.exp_() if self.log_link else output.relu_().expm1_()
        return latent, rates


def _initial_dispersion(n_genes: int, device: torch.device) -> Tensor:
    """Return each gene's θ at the start of training, before the decoder's softplus."""
    return parameter(np.ones((1, n_genes)), device)
