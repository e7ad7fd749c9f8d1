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
#: θ starts near 3, and π near 2%. Both are given before their links.
_INITIAL_DISPERSION = 3.0
_INITIAL_DROPOUT_LOGIT = -4.0


@dataclass
class CountDecoder:
    """A network that gives each gene a negative binomial distribution, with or without zero inflation.

    The mean is μ = size factor × exp(·), the dispersion θ = softplus(·), and the probability of a
    dropout π = sigmoid(·).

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
        """Build layers of ``widths``, the latent one first, that start by predicting the average cell."""
        n_genes = cells.counts.shape[1]
        gene_totals = gene_sums(cells.counts, cells.counts.data) + PSEUDOCOUNT
        average_rates = gene_totals / cells.size_factors.sum(dtype=np.float64)
        initial_values = [np.log(average_rates), np.full(n_genes, _INITIAL_DISPERSION)]
        if zero_inflated:
            initial_values.append(np.full(n_genes, _INITIAL_DROPOUT_LOGIT))

        n_heads = len(initial_values) if three_heads else 1
        n_inputs = widths[0] + n_batches if n_batches > 1 else widths[0]
        network = MLP.random([n_inputs, *widths[1:], n_heads * n_genes], rng, device)
        network.biases[-1] = parameter(np.concatenate(initial_values[:n_heads]), device)
        per_gene = [parameter(values[None], device) for values in initial_values[n_heads:]]
        return cls(network, per_gene, n_genes, n_batches)

    def parameters(self) -> list[Tensor]:
        """Return the tensors that training changes."""
        return [*self.network.parameters(), *self.per_gene]

    def __call__(self, latent: Tensor, batches: np.ndarray | Tensor) -> tuple[Tensor, ...]:
        """Return log μ at a size factor of 1, θ and, with zero inflation, the logit of π."""
        if self.n_batches > 1:
            codes = to_indices(batches, latent.device)
            one_hot = codes[:, None] == torch.arange(self.n_batches, device=latent.device)
            latent = torch.cat([latent, one_hot.float()], dim=1)
        output = self.network(latent)
        if self.per_gene:
            log_rate = output
            dispersion, *dropout = self.per_gene
        else:
            log_rate, dispersion, *dropout = output.split(self.n_genes, dim=1)
        return log_rate, softplus(dispersion), *dropout

    def loss(self, latent: Tensor, cells: AnyCells) -> Tensor:
        """Return the negative log-likelihood of the cells' counts, averaged over cells and genes."""
        distribution = self(latent, cells.batches)
        return count_loss(cells.counts, cells.size_factors, *distribution)
