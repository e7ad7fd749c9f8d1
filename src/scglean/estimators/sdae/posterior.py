"""What a cell's own count adds to the network's prediction.

A gene's true level λ in a cell has a gamma prior with the network's mean μ and shape θ. With the
count x given the weight α, the posterior mean is

.. math:: \\lambda = \\mu\\,\\frac{\\theta + \\alpha x}{\\theta + \\alpha\\mu}
    = \\arg\\min_\\lambda \\theta(\\lambda/\\mu - \\log\\lambda) + \\alpha(\\lambda - x\\log\\lambda).

At a zero the last term is αλ: the paper's penalty on the output at zeros, solved for each entry.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._torch.device import to_tensor
from scglean._torch.likelihood import count_loss
from scglean._torch.minibatches import AnyCells, minibatches
from scglean._torch.mlp import parameter
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps, warm_up_and_decay

#: θ follows this power of μ: where few molecules are expected, one that is seen says the most.
SHAPE_POWER = 0.75
#: The network may predict next to nothing, which a logarithm turns into noise. A share of the average
#: cell is added, but so few molecules at most that an absent marker stays absent.
FLOOR_SHARE, FLOOR_MOLECULES = 0.1, 0.01
#: A cell's own count has at least this weight. Without it, ``replace="all"`` turns a gene that is
#: pure noise into the network's output, which correlates with that of other such genes.
MIN_WEIGHT = 0.15


@dataclass(frozen=True)
class Prior:
    """The mean and shape of a gamma distribution for each entry, (n_cells, n_genes) in molecules."""

    mean: Tensor
    shape: Tensor

    @classmethod
    def around(cls, rates: Tensor, average: Tensor, size_factors: np.ndarray, dispersion: Tensor) -> "Prior":
        """From predicted ``rates`` and those of the ``average`` cell, where θ is ``dispersion``."""
        sizes = to_tensor(size_factors, rates.device)[:, None]
        mean = (average * (FLOOR_SHARE * sizes)).clamp_(max=FLOOR_MOLECULES).addcmul_(rates, sizes)
        return cls(mean, (mean / average).log_().mul_(SHAPE_POWER).exp_().mul_(dispersion))

    def posterior_mean(self, counts: Tensor, alpha: float) -> Tensor:
        """λ of the module's equation."""
        weight = (alpha * self.mean).div_(self.shape.add(self.mean, alpha=alpha))
        return torch.lerp(self.mean, counts, weight.clamp_(min=MIN_WEIGHT * min(alpha, 1)))


def fit_dispersion(rates: Tensor, average: Tensor, cells: Cells, rng: np.random.Generator) -> Tensor:
    """Each gene's θ in the average cell, (n_genes,), by penalised likelihood with the rates held fixed."""
    log_dispersion = parameter(np.full(rates.shape[1], -1.0), rates.device)
    unit = Prior.around(rates, average, cells.size_factors, torch.ones_like(log_dispersion))
    log_mean, unscaled = unit.mean.log_(), replace(cells, size_factors=np.ones_like(cells.size_factors))
    batches = ((unscaled[rows], rows) for rows in minibatches(len(cells), 256, rng))

    def penalised_loss(some: AnyCells, rows: Tensor) -> Tensor:
        shape = unit.shape[rows] * log_dispersion.exp()
        loss = count_loss(some.counts, some.size_factors, log_mean[rows], shape)
        # The sum over genes keeps gradients above Adam's ε. The penalty settles genes with few counts.
        return loss * len(log_dispersion) + 1e-6 * (log_dispersion - log_dispersion.mean()).square().sum()

    run_steps(penalised_loss, batches, Adam([log_dispersion], 0.2, beta2=0.9), 40, rate=warm_up_and_decay)
    return log_dispersion.detach().exp()
