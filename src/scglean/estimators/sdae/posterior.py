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
#: The network may predict next to nothing, which a logarithm turns into noise. So this share of the
#: average cell is added to its prediction.
FLOOR_SHARE = 0.1
#: That floor is at most so many molecules, so that an absent marker stays absent.
MAX_FLOOR_MOLECULES = 0.002
#: A cell's own count has at least this weight. Without it, ``replace="all"`` turns a gene that is
#: pure noise into the network's output, which correlates with that of other such genes.
MIN_COUNT_WEIGHT = 0.15

# Each gene has one dispersion to fit, so a few large steps with a short memory of gradients are enough.
_N_STEPS = 40
_BATCH_SIZE = 128
_LEARNING_RATE = 0.2
_BETA2 = 0.9
_INITIAL_LOG_DISPERSION = -1.0
#: This weak pull towards the mean log θ settles the genes that have few counts.
_SHRINKAGE = 1e-6


@dataclass(frozen=True)
class Prior:
    """A gamma distribution of the true level of each gene in each cell."""

    mean: Tensor  #: μ, (n_cells, n_genes), in molecules
    shape: Tensor  #: θ, (n_cells, n_genes)

    @classmethod
    def around(
        cls,
        rates: Tensor,
        average: Tensor,
        size_factors: np.ndarray,
        dispersion: Tensor,
        max_floor: float = MAX_FLOOR_MOLECULES,
    ) -> "Prior":
        """Centre the prior on predicted ``rates``, (n_cells, n_genes).

        ``average`` holds the rates of the average cell of each cell's batch, and ``dispersion``,
        (n_genes,), is θ where μ equals those.
        """
        sizes = to_tensor(size_factors, rates.device)[:, None]
        floor = (average * (FLOOR_SHARE * sizes)).clamp_(max=max_floor)
        mean = floor.addcmul_(rates, sizes)
        relative_shape = (mean / average).log_().mul_(SHAPE_POWER).exp_()
        return cls(mean, relative_shape.mul_(dispersion))

    def posterior_mean(self, counts: Tensor, alpha: float) -> Tensor:
        """Return λ of the module's equation: a mean of μ and x in which x weighs αμ / (θ + αμ)."""
        count_weight = (alpha * self.mean).div_(self.shape.add(self.mean, alpha=alpha))
        count_weight.clamp_(min=MIN_COUNT_WEIGHT * min(alpha, 1))
        return torch.lerp(self.mean, counts, count_weight)


def fit_dispersion(rates: Tensor, average: Tensor, cells: Cells, rng: np.random.Generator) -> Tensor:
    """Fit the ``dispersion`` of :meth:`Prior.around` by penalised likelihood, with the rates held fixed."""
    n_genes = rates.shape[1]
    log_dispersion = parameter(np.full(n_genes, _INITIAL_LOG_DISPERSION), rates.device)
    unit_prior = Prior.around(rates, average, cells.size_factors, torch.ones_like(log_dispersion))
    log_mean = unit_prior.mean.log_()
    # The prior's mean includes the size factors already.
    cells = replace(cells, size_factors=np.ones_like(cells.size_factors))

    def penalised_loss(minibatch: AnyCells, rows: Tensor) -> Tensor:
        shape = unit_prior.shape[rows] * log_dispersion.exp()
        mean_loss = count_loss(minibatch.counts, minibatch.size_factors, log_mean[rows], shape)
        loss = mean_loss * n_genes  # a sum over the genes keeps the gradients above Adam's ε
        spread = (log_dispersion - log_dispersion.mean()).square().sum()
        return loss + _SHRINKAGE * spread

    drawn = ((cells[rows], rows) for rows in minibatches(len(cells), _BATCH_SIZE, rng))
    optimiser = Adam([log_dispersion], _LEARNING_RATE, beta2=_BETA2)
    run_steps(penalised_loss, drawn, optimiser, _N_STEPS, annealing=warm_up_and_decay)
    return log_dispersion.detach().exp()
