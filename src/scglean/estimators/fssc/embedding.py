"""The first step of a fit: a denoised point for each training cell, from a pretrained autoencoder."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.moments import row_totals
from scglean._torch.eigenpairs import principal_components
from scglean._torch.rows import map_rows
from scglean.estimators.clustering.batch_alignment import align
from scglean.estimators.clustering.signal import MAX_COMPONENTS, Signal, find_signal
from scglean.estimators.fssc.autoencoder import Autoencoder
from scglean.estimators.fssc.pretraining import pretrain
from scglean.estimators.fssc.schedules import FastSchedule
from scglean.estimators.fssc.training_set import TrainingSet
from scglean.estimators.selection.candidates import N_CANDIDATES

#: The signal is counted within batches. The offsets between them get up to so many more dimensions.
_MAX_BATCH_DIMENSIONS = 3
#: The decoded profile counts so many times as much as the latent point.
_PROFILE_WEIGHT = 1.4
_CELLS_AT_ONCE = 1024


@dataclass(frozen=True)
class Embedding:
    """The state of a fit before any clustering or penalty."""

    autoencoder: Autoencoder
    points: Tensor  #: the training cells' denoised components, on the CPU, with the batches aligned
    signal: Signal
    genes: np.ndarray  #: the candidates that the autoencoder read in pretraining, ascending
    dropped_genes: np.ndarray  #: the candidates that the autoencoder never reads, worst first
    share_seen: float  #: of a cell's molecules, by the encoder in training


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
    with_signal = variable[signal.is_informative]
    with_signal = with_signal[np.argsort(training.variability[with_signal], kind="stable")]
    genes = np.union1d(with_signal[-schedule.n_encoded_genes :], training.included)
    by_score = variable[np.argsort(signal.gene_scores, kind="stable")]
    worst_first = np.concatenate([by_variability[:-N_CANDIDATES], by_score])
    dropped_genes = worst_first[~np.isin(worst_first, genes)]

    batches = training.cells.batches
    n_latent = _n_latent(signal, int(batches.max()) + 1)
    widths = [schedule.width, n_latent]
    autoencoder = Autoencoder(training.cells, genes, widths, rng, device, zero_inflated=zero_inflated)
    depth = float(np.median(row_totals(autoencoder.inputs.counts)))
    share_seen = min(schedule.share_seen, schedule.max_molecules_seen / max(depth, 1))
    pretrain(autoencoder, share_seen, schedule, rng, report_progress)
    points = _denoised_components(autoencoder, n_latent, rng)
    if batches.any():
        points = align(points, batches, training.batch_links.groups, rng)
    return Embedding(autoencoder, points, signal, genes, dropped_genes, share_seen)


def _n_latent(signal: Signal, n_batches: int) -> int:
    """Size the latent space: twice the directions of the signal, and some more for the batches."""
    n_within_batches = 2 * max(1, signal.n_components)
    n_between_batches = min(_MAX_BATCH_DIMENSIONS, n_batches - 1)
    return min(MAX_COMPONENTS, n_within_batches + n_between_batches)


@torch.no_grad()
def _denoised_components(autoencoder: Autoencoder, n_components: int, rng: np.random.Generator) -> Tensor:
    """Return the principal components of two views of the training cells, side by side.

    One is the latent point, in which every gene has had an equal say. The other is the square root of the
    decoded profile, where a distance says how many molecules it takes to tell two cells apart. Either view
    alone gave worse clusters on some data.
    """
    latent = autoencoder.embed()
    no_batches = np.zeros(len(latent), dtype=np.int64)

    def root_profiles(rows: slice) -> Tensor:
        log_rates = autoencoder.decoder(latent[rows], no_batches[rows])[0]
        return log_rates.softmax(1).sqrt_().cpu()

    roots = map_rows(root_profiles, len(latent), _CELLS_AT_ONCE, autoencoder.device)
    profiles = principal_components(roots, n_components, rng)
    views = torch.cat([_PROFILE_WEIGHT * _unit_spread(profiles), _unit_spread(latent.cpu())], dim=1)
    return principal_components(views, n_components, rng)


def _unit_spread(points: Tensor) -> Tensor:
    """Centre the points, and scale them so that the median one is at a distance of 1."""
    centred = points - points.mean(0)
    return centred / centred.norm(dim=1).median().clamp_min(1e-12)
