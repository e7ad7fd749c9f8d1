"""The last training steps of the chosen round's model, which move only the borders between its clusters.

On the path, a centre is its cluster's mean and rare clusters are drawn more often, so that they keep
their genes. Both move a border into the larger neighbour, whose strays can outnumber a rare type.
"""

from dataclasses import replace

import numpy as np
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._matrix.sampling import rarity_weights
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.dec import squared_distances
from scglean._torch.device import CPU, to_array, to_tensor
from scglean._torch.minibatches import minibatches
from scglean._torch.mlp import parameter
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps, warm_up_and_decay
from scglean._torch.thinning import MoleculeSplitter
from scglean.estimators.fssc.model import Model, fit_sharpness

_N_STEPS = 100
_BATCH_SIZE = 256
_LEARNING_RATE = 3e-3
#: The loss for moving the latent points by their whole variance. Left free, they lose the structure
#: within clusters, and a cell near a border gets as much confidence as any.
_MOVEMENT_PENALTY = 5.0


def fine_tune(
    model: Model,
    cells: Cells,
    weights: np.ndarray,
    target: np.ndarray,
    share_seen: float,
    rng: np.random.Generator,
) -> Model:
    """Minimise the cross-entropy of the sharpened Q against the (n_cells, n_clusters) ``target``.

    Each cell counts by its weight, as it does in the whole population, and shows the encoder the share
    ``share_seen`` of its molecules. The network is small by now, so it is trained on the CPU.
    """
    cells = cells.genes(model.genes)
    encoder = CountEncoder.from_arrays(model.encoder)
    centres = parameter(model.centres, CPU)
    first_latent = encoder.embed(cells)
    sharpness = fit_sharpness(model.log_assignment(to_array(first_latent)), target)
    movement_penalty = _MOVEMENT_PENALTY / first_latent.var(0).sum().clamp_min(1e-12)
    # The cells of rare clusters are drawn more often, and count for as much less.
    chances = rarity_weights(target.argmax(1))
    weighted_target = to_tensor(target * (weights * chances.mean() / chances)[:, None], CPU)

    splitter = MoleculeSplitter(cells, share_seen, CPU)

    def loss(rows: Tensor, starts: Tensor) -> Tensor:
        seen, _ = splitter(rows, starts)
        latent = encoder(seen)
        log_probabilities = (-sharpness * squared_distances(latent, centres).log1p()).log_softmax(1)
        cross_entropy = -(weighted_target[rows] * log_probabilities).sum(1)
        movement = (latent - first_latent[rows]).square().sum(1)
        return (movement_penalty * movement + cross_entropy).mean()

    drawn = (splitter.draw(rows, rng) for rows in minibatches(len(cells), _BATCH_SIZE, rng, chances))
    optimiser = Adam([*encoder.parameters(), centres], _LEARNING_RATE, beta2=0.99)
    run_steps(loss, drawn, optimiser, _N_STEPS, annealing=warm_up_and_decay)
    return replace(model, encoder=encoder.to_arrays(), centres=to_array(centres))
