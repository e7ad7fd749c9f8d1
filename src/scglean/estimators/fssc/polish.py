"""The last steps of the chosen round, which go to its borders alone.

On the path, a centre is its cluster's mean and rare clusters are drawn more often, so that they keep
their genes. Both move a border into the larger neighbour, whose strays can outnumber a rare type.
"""

from dataclasses import replace

import numpy as np
from torch import Tensor

from scglean._torch.count_encoder import CountEncoder
from scglean._torch.dec import squared_distances
from scglean._torch.device import CPU, to_array, to_tensor
from scglean._torch.minibatches import AnyCells, Minibatch, minibatches
from scglean._torch.mlp import parameter
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps, warm_up_and_decay
from scglean._torch.thinning import split_molecules
from scglean.estimators.fssc.model import Model, fit_sharpness
from scglean.estimators.fssc.problem import Problem

_N_STEPS, _BATCH_SIZE, _RATE = 100, 256, 3e-3
#: The price of moving the latent points, in nats for their whole variance. Left free, they lose the
#: structure within clusters, and the doubt near a border.
_ANCHOR = 5.0


def rarity(labels: np.ndarray) -> np.ndarray:
    """Each cell's weight in the minibatches."""
    return np.bincount(labels)[labels] ** -0.5


def polish(model: Model, problem: Problem, target: np.ndarray, keep: float) -> Model:
    """Minimise the cross-entropy of a power of Q against the (n_cells, n_clusters) ``target``.

    Each cell counts as it does in the whole population, and shows the share ``keep`` of its molecules.
    The network is small by now, so the CPU does it.
    """
    cells, weights = problem.cells.genes(model.genes), rarity(target.argmax(1))
    encoder, centres = CountEncoder.from_arrays(model.encoder), parameter(model.centres, CPU)
    before = encoder.embed(cells)
    sharpness = fit_sharpness(model.log_assignment(to_array(before)), target)
    price = _ANCHOR / before.var(0).sum().clamp_min(1e-12)
    weighted = to_tensor(target * (problem.weights * weights.mean() / weights)[:, None], CPU)

    def draw(rows: np.ndarray) -> Minibatch:
        return split_molecules(cells[rows], keep, problem.rng)[0], rows

    def loss(seen: AnyCells, rows: Tensor) -> Tensor:
        latent = encoder(seen)
        log_shares = (-sharpness * squared_distances(latent, centres).log1p()).log_softmax(1)
        moved = (latent - before[rows]).square().sum(1)
        return (price * moved - (weighted[rows] * log_shares).sum(1)).mean()

    batches = map(draw, minibatches(len(cells), _BATCH_SIZE, problem.rng, weights))
    optimiser = Adam([*encoder.parameters(), centres], _RATE, beta2=0.99)
    run_steps(loss, batches, optimiser, _N_STEPS, rate=warm_up_and_decay)
    return replace(model, encoder=encoder.to_arrays(), centres=to_array(centres))
