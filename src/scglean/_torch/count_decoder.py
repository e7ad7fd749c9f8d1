"""The decoder of a count autoencoder: from a latent point to a distribution for every gene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from scglean._matrix.cells import Cells
from scglean._matrix.moments import gene_sums
from scglean._torch.device import to_indices
from scglean._torch.likelihood import count_loss
from scglean._torch.minibatches import AnyCells
from scglean._torch.mlp import MLP, parameter

#: The molecules that are added to each gene's total, so that no average rate is zero.
PSEUDOCOUNT = 0.1


@dataclass
class CountDecoder:
    """μ = size factor × exp(·), θ = softplus(·) and, for the ZINB, π = sigmoid(·).

    θ and π are further heads of the network, as in the FSSC paper, or one value for each
    gene, which makes the largest layer a third of the size. With several batches the network
    is told each cell's batch, so that the latent point need not say it.
    """

    network: MLP
    per_gene: list[Tensor]  #: θ and π before their links, each (1, n_genes); empty if they are heads
    n_genes: int
    n_batches: int

    @classmethod
    def random(
        cls,
        widths: Sequence[int],
        cells: Cells,
        rng: np.random.Generator,
        device: torch.device,
        *,
        n_batches: int = 1,
        zero_inflated: bool = True,
        three_heads: bool = False,
    ) -> "CountDecoder":
        """Layers of ``widths``, the latent one first, that start by predicting the average cell."""
        n_genes, n_heads = cells.counts.shape[1], 3 if zero_inflated else 2
        inputs = widths[0] + (n_batches if n_batches > 1 else 0)
        network = MLP.random([inputs, *widths[1:], n_genes * (n_heads if three_heads else 1)], rng, device)
        rate = (gene_sums(cells.counts, cells.counts.data) + PSEUDOCOUNT) / cells.size_factors.sum(
            dtype=np.float64
        )
        starts = [np.log(rate), np.full(n_genes, 3.0), np.full(n_genes, -4.0)][:n_heads]
        network.biases[-1] = parameter(np.concatenate(starts) if three_heads else starts[0], device)
        per_gene = [] if three_heads else [parameter(start[None], device) for start in starts[1:]]
        return cls(network, per_gene, n_genes, n_batches)

    def parameters(self) -> list[Tensor]:
        """The tensors that training changes."""
        return [*self.network.parameters(), *self.per_gene]

    def __call__(self, latent: Tensor, batches: np.ndarray | Tensor) -> tuple[Tensor, ...]:
        """log μ at a size factor of 1, θ and, for the ZINB, the logit of π."""
        if self.n_batches > 1:
            codes = to_indices(batches, latent.device)
            one_hot = codes[:, None] == torch.arange(self.n_batches, device=latent.device)
            latent = torch.cat([latent, one_hot.float()], dim=1)
        output = self.network(latent)
        log_rate, dispersion, *dropout = (
            (output, *self.per_gene) if self.per_gene else output.split(self.n_genes, 1)
        )
        return log_rate, softplus(dispersion), *dropout

    def loss(self, latent: Tensor, cells: AnyCells) -> Tensor:
        """The negative log-likelihood of the cells' counts, averaged over cells and genes."""
        return count_loss(cells.counts, cells.size_factors, *self(latent, cells.batches))
