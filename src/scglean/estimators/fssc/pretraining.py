"""Pretraining, in which a random share of a cell's molecules is used to predict the rest."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from scglean._matrix.sampling import uniform_sample
from scglean._torch.minibatches import AnyCells, minibatches, on_device
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import decay, run_steps
from scglean._torch.thinning import MoleculeSplitter, split_molecules
from scglean.estimators.fssc.autoencoder import Autoencoder
from scglean.estimators.fssc.schedules import FastSchedule

logger = logging.getLogger(__name__)

#: The share of a fit's time that pretraining takes, for the progress bar.
PRETRAINING_SHARE = 0.55
#: This share of every cell's molecules is never trained on. Those of some cells score the network.
_HELD_OUT_SHARE = 0.1
_N_SCORED_CELLS = 512
_STEPS_PER_CHECK = 50
#: Training ends when the steps since the last check brought under this share of all that was gained.
_MIN_GAIN = 0.015
#: A rare type hardly moves that loss, and needs so many steps to be learnt however soon the others are.
_MIN_STEPS = 250
#: The learning rate rises over the first steps, and falls to zero in this last share of them.
_WARM_UP_STEPS = 20
_DECAY_SHARE = 0.3


def pretrain(
    autoencoder: Autoencoder,
    share_seen: float,
    schedule: FastSchedule,
    rng: np.random.Generator,
    report_progress: Callable[[float], object],
) -> None:
    """Train until held-out molecules are predicted hardly any better."""
    # A decoder that knew the batch this early could tell two types of different batches apart by it alone,
    # and give them one place in the latent space. The alignment could not undo that.
    cells, held_out = split_molecules(autoencoder.inputs.without_batches(), 1 - _HELD_OUT_SHARE, rng)
    cells.counts.eliminate_zeros()  # they are thinned again
    scored = uniform_sample(len(cells), _N_SCORED_CELLS, rng)
    scoring_pair: list[Any] = [on_device(part[scored], autoencoder.device) for part in (cells, held_out)]
    row_batches = minibatches(len(cells), schedule.batch_size, rng)
    splitter = MoleculeSplitter(cells, share_seen, autoencoder.device)
    draws = (splitter.draw(rows, rng) for rows in row_batches)
    max_steps = int((1 - _DECAY_SHARE) * schedule.pretraining_steps)
    n_steps = 0

    def loss(seen: AnyCells, hidden: AnyCells) -> Tensor:
        return autoencoder.decoder.loss(autoencoder.encoder(seen), hidden)

    def split_loss(rows: Tensor, starts: Tensor) -> Tensor:
        return loss(*splitter(rows, starts))

    def after_step() -> None:
        nonlocal n_steps
        # Weight decay forgets the random start, whose noise would otherwise stay in every latent point.
        autoencoder.first_layer.mul_(1 - schedule.learning_rate)
        n_steps += 1
        report_progress(PRETRAINING_SHARE * n_steps / schedule.pretraining_steps)

    held_out_losses = [loss(*scoring_pair).item()]

    def has_stalled(step: int) -> bool:
        if step % _STEPS_PER_CHECK:
            return False
        held_out_losses.append(loss(*scoring_pair).item())
        last_gain = held_out_losses[-2] - held_out_losses[-1]
        return step >= _MIN_STEPS and last_gain < _MIN_GAIN * (held_out_losses[0] - held_out_losses[-1])

    def warm_up(progress: float) -> float:
        return min(1.0, (progress * max_steps + 1) / _WARM_UP_STEPS)

    optimiser = Adam(autoencoder.parameters(), schedule.learning_rate, beta2=0.99)
    run_steps(
        split_loss, draws, optimiser, max_steps, annealing=warm_up, after_step=after_step, is_done=has_stalled
    )
    n_last_steps = max(1, round(n_steps * _DECAY_SHARE / (1 - _DECAY_SHARE)))
    run_steps(split_loss, draws, optimiser, n_last_steps, annealing=decay, after_step=after_step)
    logger.debug("Pretraining took %d steps.", n_steps)
