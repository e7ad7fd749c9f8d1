"""The first step of a fit: a latent point for each training cell, from a pretrained autoencoder."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scglean._torch.minibatches import AnyCells, minibatches
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps, warm_up_and_decay
from scglean._torch.thinning import split_molecules
from scglean.estimators.clustering.batch_alignment import align
from scglean.estimators.clustering.signal import MAX_COMPONENTS, Signal, find_signal
from scglean.estimators.fssc.autoencoder import Autoencoder
from scglean.estimators.fssc.schedules import FastSchedule
from scglean.estimators.fssc.training_set import TrainingSet
from scglean.estimators.selection.candidates import N_CANDIDATES

#: The share of a fit's time that pretraining takes, for the progress bar.
PRETRAINING_SHARE = 0.55
#: The signal is counted within batches. The offsets between them get up to so many more dimensions.
_MAX_BATCH_DIMENSIONS = 3


@dataclass(frozen=True)
class Embedding:
    """The state of a fit before any clustering or penalty."""

    autoencoder: Autoencoder
    latent: Tensor  #: of the training cells, on the CPU, with the batches aligned
    signal: Signal
    dropped_genes: np.ndarray  #: the candidates that the autoencoder never reads, worst first


def embed(
    training: TrainingSet,
    schedule: FastSchedule,
    rng: np.random.Generator,
    device: torch.device,
    report_progress: Callable[[float], object],
    *,
    zero_inflated: bool,
) -> Embedding:
    """Keep the genes that carry signal, pretrain an autoencoder on them, and align the batches."""
    by_variability = np.argsort(training.variability, kind="stable")
    variable = np.sort(by_variability[-N_CANDIDATES:])
    signal = find_signal(training.cells.genes(variable), rng)
    genes = np.union1d(variable[signal.has_signal], training.included)
    by_score = variable[np.argsort(signal.gene_scores, kind="stable")]
    worst_first = np.concatenate([by_variability[:-N_CANDIDATES], by_score])
    dropped_genes = worst_first[~np.isin(worst_first, genes)]

    batches = training.cells.batches
    widths = [schedule.width, _n_latent(signal, int(batches.max()) + 1)]
    autoencoder = Autoencoder(training.cells, genes, widths, rng, device, zero_inflated=zero_inflated)
    pretrain(autoencoder, schedule, rng, report_progress)
    latent = autoencoder.embed().cpu()
    if batches.any():
        latent = align(latent, batches, training.batch_links.groups, rng)
    return Embedding(autoencoder, latent, signal, dropped_genes)


def _n_latent(signal: Signal, n_batches: int) -> int:
    """Size the latent space: a quarter more than the directions of the signal, and some for the batches."""
    n_within_batches = max(2, signal.n_components + signal.n_components // 4)
    n_between_batches = min(_MAX_BATCH_DIMENSIONS, n_batches - 1)
    return min(MAX_COMPONENTS, n_within_batches + n_between_batches)


def pretrain(
    autoencoder: Autoencoder,
    schedule: FastSchedule,
    rng: np.random.Generator,
    report_progress: Callable[[float], object],
) -> None:
    """Train the autoencoder to predict the rest of a cell's molecules from a random share of them."""
    # A decoder that knew the batch this early could tell two types of different batches apart by it alone,
    # and give them one place in the latent space. The alignment could not undo that.
    cells = autoencoder.inputs.without_batches()
    row_batches = minibatches(len(cells), schedule.batch_size, rng)
    split_cells = (split_molecules(cells[rows], schedule.share_seen, rng) for rows in row_batches)
    n_steps = schedule.pretraining_steps
    progress = iter(np.linspace(0, PRETRAINING_SHARE, n_steps))

    def loss(seen: AnyCells, hidden: AnyCells) -> Tensor:
        return autoencoder.decoder.loss(autoencoder.encoder(seen), hidden)

    def after_step() -> None:
        # Weight decay forgets the random start, whose noise would otherwise stay in every latent point.
        autoencoder.first_layer.mul_(1 - schedule.learning_rate)
        report_progress(next(progress))

    optimiser = Adam(autoencoder.parameters(), schedule.learning_rate, beta2=0.99)
    run_steps(loss, split_cells, optimiser, n_steps, annealing=warm_up_and_decay, after_step=after_step)
