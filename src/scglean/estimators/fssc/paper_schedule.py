"""The authors' λ path: a new network for every round, and a λ that rises until enough genes have gone.

A round pretrains its network, starts the clusters by k-means, and then runs stages. A stage is DEC's
self-training at one value of λ, until the labels settle.
"""

from collections.abc import Callable
from math import ceil

import numpy as np
import torch
from torch import Tensor

from scglean._torch.dec import target_distribution
from scglean._torch.device import to_array, to_tensor
from scglean._torch.group_lasso import group_hard_threshold
from scglean._torch.k_means import k_means
from scglean._torch.minibatches import AnyCells, Minibatch, minibatches
from scglean._torch.optimisers import Adadelta, Adam
from scglean._torch.step_loop import run_steps
from scglean.estimators.fssc.autoencoder import Autoencoder
from scglean.estimators.fssc.rounds import LassoPath
from scglean.estimators.fssc.schedules import PaperSchedule
from scglean.estimators.fssc.training_set import TrainingSet

#: Each round starts from this share of the λ that the last one reached.
_PENALTY_AT_RESTART = 0.9
_N_K_MEANS_STARTS = 20


def paper_path(
    training: TrainingSet,
    n_clusters: int,
    schedule: PaperSchedule,
    rng: np.random.Generator,
    device: torch.device,
    report_progress: Callable[[float], object],
    *,
    zero_inflated: bool,
) -> LassoPath:
    """Run rounds until ξ genes are left, and rank those by the norms of their weights."""
    genes = np.arange(training.n_genes)
    n_last = max(schedule.n_survivors, len(training.included))
    penalty = schedule.first_penalty
    removed = []  # worst first
    rounds = []
    while True:
        autoencoder = Autoencoder(
            training.cells,
            genes,
            schedule.widths,
            rng,
            device,
            zero_inflated=zero_inflated,
            as_published=True,
        )
        trainer = _RoundTrainer(autoencoder, training.included, n_clusters, schedule, rng)
        last_penalty = 0.0
        trainer.run_stage(last_penalty)
        n_left = max(int(len(genes) * (1 - schedule.share_removed)), n_last)
        penalty *= _PENALTY_AT_RESTART
        while len(autoencoder.genes) > n_left:
            removed += trainer.run_stage(penalty)
            last_penalty = penalty
            penalty = schedule.next_penalty(penalty)
        rounds.append(autoencoder.record_round(last_penalty, trainer.losses))
        genes = autoencoder.genes
        if len(genes) <= n_last:
            break
        report_progress(np.log(training.n_genes / len(genes)) / np.log(training.n_genes / n_last))

    by_norm = genes[np.argsort(to_array(autoencoder.first_layer.norm(dim=1)), kind="stable")]
    removed += by_norm[~np.isin(by_norm, training.included)].tolist()
    ranking = np.array([*training.included, *removed[::-1]], dtype=np.int64)
    return LassoPath(rounds, ranking, np.eye(n_clusters)[rounds[0].labels])


class _RoundTrainer:
    """Pretrains one round's autoencoder and places its centres, and then runs its stages."""

    def __init__(
        self,
        autoencoder: Autoencoder,
        included: np.ndarray,
        n_clusters: int,
        schedule: PaperSchedule,
        rng: np.random.Generator,
    ) -> None:
        self.autoencoder = autoencoder
        self.included = included
        self.schedule = schedule
        self.rng = rng
        n_cells = len(autoencoder.inputs)
        self.minibatches = map(self._draw, minibatches(n_cells, schedule.batch_size, rng))
        self.steps_per_epoch = ceil(n_cells / schedule.batch_size)
        self.losses = self._pretrain()
        centres, _ = k_means(autoencoder.embed(), n_clusters, rng, n_starts=_N_K_MEANS_STARTS)
        autoencoder.place_centres(centres)
        self.optimiser = Adadelta(autoencoder.parameters(), 1.0)

    def run_stage(self, penalty: float) -> list[int]:
        """Self-train at one λ until the labels settle. Returns the genes removed, first to go first."""
        autoencoder = self.autoencoder
        is_penalised = to_tensor(~np.isin(autoencoder.genes, self.included), autoencoder.device)
        thresholds = is_penalised * penalty * self.optimiser.learning_rate
        alive = torch.ones_like(thresholds, dtype=torch.bool)
        lifetimes = torch.zeros_like(thresholds)
        last_norms = torch.zeros_like(thresholds)

        def hard_threshold() -> None:
            autoencoder.first_layer.mul_(alive[:, None])  # a row that has reached zero stays there
            norms = group_hard_threshold(autoencoder.first_layer, thresholds)
            last_norms.copy_(torch.where(alive, norms, last_norms))
            lifetimes.add_(alive)
            alive.logical_and_(norms >= thresholds)

        assignment = autoencoder.assignment()
        for _ in range(self.schedule.stage_epochs):
            labels_before = assignment.argmax(1)
            self._train_epoch(target_distribution(assignment), hard_threshold)
            assignment = autoencoder.assignment()
            if (labels_before != assignment.argmax(1)).float().mean() < self.schedule.tolerance:
                break
        # Genes that reached zero in the same step are ordered by their norms just before.
        first_to_go = np.lexsort([to_array(last_norms), to_array(lifetimes), to_array(alive)])
        n_removed = min(int((~alive).sum()), len(alive) - 1)
        rows = first_to_go[:n_removed]
        removed = autoencoder.genes[rows].tolist()
        autoencoder.remove_genes(rows, self.optimiser)
        return removed

    def _pretrain(self) -> Tensor:
        encoder = self.autoencoder.encoder

        def loss(inputs: AnyCells, noise: Tensor, outputs: AnyCells, rows: Tensor) -> Tensor:
            noisy = encoder.standardise(inputs) + self.schedule.noise * noise
            return self.autoencoder.decoder.loss(encoder.network(noisy), outputs)

        optimiser = Adam(self.autoencoder.parameters(), self.schedule.learning_rate, amsgrad=True)
        n_steps = self.schedule.pretraining_epochs * self.steps_per_epoch
        return run_steps(loss, self.minibatches, optimiser, n_steps)

    def _train_epoch(self, target: Tensor, after_step: Callable[[], None]) -> None:
        encoder = self.autoencoder.encoder

        def loss(inputs: AnyCells, noise: Tensor, outputs: AnyCells, rows: Tensor) -> Tensor:
            z_scores = encoder.standardise(inputs)
            latent = encoder.network(z_scores)
            noisy_latent = encoder.network(z_scores + self.schedule.noise * noise)
            return self.autoencoder.joint_loss(
                noisy_latent, outputs, latent, target[rows], self.schedule.gamma
            )

        self.losses = run_steps(
            loss, self.minibatches, self.optimiser, self.steps_per_epoch, after_step=after_step
        )

    def _draw(self, rows: np.ndarray) -> Minibatch:
        inputs = self.autoencoder.inputs[rows]
        noise = self.rng.standard_normal(inputs.counts.shape, dtype=np.float32)
        return inputs, noise, self.autoencoder.outputs[rows], rows
