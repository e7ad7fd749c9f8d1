"""The λ path of the default schedule, which ranks the genes by the order of their removal.

Each gene has a row of weights in the encoder's first layer. After every training step, the group lasso
shortens each row by the same length, the learning rate times λ. Training lengthens the rows that the
loss needs, so the rows of the least useful genes reach zero first. Those genes are out for good.

The path is cut into rounds. The paper raises λ on a fixed ladder until enough genes have gone. Here a
round is told how many genes to remove, and each step takes the λ that would do just that.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.sampling import rarity_weights
from scglean._torch.device import to_array, to_indices, to_tensor
from scglean._torch.group_lasso import group_soft_threshold
from scglean._torch.k_means import group_means
from scglean._torch.minibatches import dense_cells, minibatches
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps
from scglean._torch.thinning import MoleculeSplitter
from scglean.estimators.clustering.batch_alignment import follows_batch
from scglean.estimators.clustering.clusterer import Clustering
from scglean.estimators.fssc.embedding import Embedding
from scglean.estimators.fssc.pretraining import PRETRAINING_SHARE
from scglean.estimators.fssc.rounds import LassoPath
from scglean.estimators.fssc.schedules import FastSchedule
from scglean.estimators.fssc.top_genes import choose_top_genes
from scglean.estimators.fssc.training_set import TrainingSet


def lasso_path(
    training: TrainingSet,
    embedding: Embedding,
    clustering: Clustering,
    n_clusters: int,
    schedule: FastSchedule,
    rng: np.random.Generator,
    report_progress: Callable[[float], object],
) -> LassoPath:
    """Remove genes round by round, while the network is trained to keep the tree's ``n_clusters`` clusters.

    The path ends at one gene, or at the included ones. The penalty spares the top genes of the greedy
    search until no others are left. They then go in the reverse of their order.
    """
    autoencoder = embedding.autoencoder
    target = clustering.posterior(n_clusters)
    trainer = _JointTrainer(embedding, target, schedule, rng)
    removed = embedding.dropped_genes.tolist()  # worst first
    corrects_batches = training.cells.batches.any()
    if corrects_batches:
        removed = _remove_batch_genes(trainer, training, removed)
    losses = trainer.train(schedule.settling_steps)
    rounds = [autoencoder.record_round(0.0, losses)]

    top_genes = training.included
    if embedding.signal.has_structure:
        included_rows = np.searchsorted(autoencoder.genes, training.included)
        top_rows = choose_top_genes(
            autoencoder.inputs, clustering, n_clusters, included_rows, schedule.n_top_genes
        )
        top_genes = autoencoder.genes[top_rows]

    n_first = len(autoencoder.genes)
    n_last = max(1, len(training.included))
    while len(autoencoder.genes) > n_last:
        n_genes = len(autoencoder.genes)
        n_left = max(schedule.n_genes_after_round(n_genes), n_last)
        only_top_genes_left = n_genes <= len(top_genes)
        if not only_top_genes_left:
            n_left = max(n_left, len(top_genes))
        pruned, penalty, losses = trainer.prune(n_genes - n_left, spared=top_genes[:n_left])
        if only_top_genes_left:  # these are the same genes, but in the order of the greedy search
            pruned = top_genes[n_left:n_genes][::-1]
        removed += pruned.tolist()
        # The penalty shrinks the whole latent space, faster than the centres would follow by gradient.
        rounds.append(autoencoder.record_round(penalty, losses, centre_on=trainer.labels))
        report_progress(1 - (1 - PRETRAINING_SHARE) * np.log(n_left) / np.log(n_first))
    survivors = training.included if len(training.included) else autoencoder.genes
    ranking = np.array([*survivors, *removed[::-1]], dtype=np.int64)
    return LassoPath(rounds, ranking, to_array(target), len(top_genes) - len(training.included))


class _JointTrainer:
    """Trains the autoencoder and the centres together, on L = L_ZINB + γ KL(P ‖ Q).

    The target P stays fixed. Were it taken from Q, as in DEC, the clusters would drift with the
    genes, and a round's agreement with the one before would say nothing.
    """

    def __init__(
        self, embedding: Embedding, target: Tensor, schedule: FastSchedule, rng: np.random.Generator
    ) -> None:
        self.autoencoder = embedding.autoencoder
        self.schedule = schedule
        self.share_seen = embedding.share_seen
        self.rng = rng
        self.splitter = self._new_splitter()
        self.target = target.to(self.autoencoder.device)
        self.labels = target.argmax(1).numpy()
        self.autoencoder.place_centres(
            group_means(self.autoencoder.embed().cpu(), target.argmax(1), target.shape[1])
        )
        self.optimiser = Adam(self.autoencoder.parameters(), schedule.learning_rate, beta2=0.99)
        # The cells of a rare cluster are drawn more often, so that it keeps its markers.
        self.row_batches = minibatches(len(target), schedule.batch_size, rng, rarity_weights(self.labels))

    def train(self, n_steps: int, after_step: Callable[[], None] | None = None) -> Tensor:
        """Take ``n_steps`` steps, and return the mean losses of the last few."""
        autoencoder = self.autoencoder
        encoded_columns = to_indices(
            np.searchsorted(autoencoder.decoded_genes, autoencoder.genes), autoencoder.device
        )

        def loss(rows: Tensor, starts: Tensor) -> Tensor:
            seen, hidden = self.splitter(rows, starts)
            if len(autoencoder.genes) < len(autoencoder.decoded_genes):
                seen = dense_cells(seen, autoencoder.device).genes(encoded_columns)
            latent = autoencoder.encoder(seen)
            return autoencoder.joint_loss(latent, hidden, latent, self.target[rows], self.schedule.gamma)

        draws = (self.splitter.draw(rows, self.rng) for rows in self.row_batches)
        return run_steps(loss, draws, self.optimiser, n_steps, after_step=after_step)

    def prune(self, n_pruned: int, spared: np.ndarray) -> tuple[np.ndarray, float, Tensor]:
        """Train for one round under the penalty, and remove the ``n_pruned`` genes whose rows reach zero.

        Returns those genes (the one with the shortest row first), the mean λ, and the losses.
        """
        autoencoder = self.autoencoder
        n_steps = self.schedule.round_steps
        is_penalised = to_tensor(~np.isin(autoencoder.genes, spared), autoencoder.device)
        # Added to the norms, this keeps a spared gene from ever being among the shortest rows.
        infinite_if_spared = torch.where(is_penalised > 0, 0, torch.inf)
        thresholds: list[Tensor] = []
        last_norms = torch.zeros_like(infinite_if_spared)

        def soft_threshold() -> None:
            # The longest of the rows that are to go must reach zero in the steps that are left.
            norms = autoencoder.first_layer.norm(dim=1) + infinite_if_spared
            longest_to_go = norms.sort().values[n_pruned - 1]
            threshold = longest_to_go / (n_steps - len(thresholds))
            group_soft_threshold(autoencoder.first_layer, threshold * is_penalised)
            thresholds.append(threshold)
            last_norms.copy_(norms)

        losses = self.train(n_steps, soft_threshold)
        rows = np.argsort(to_array(last_norms), kind="stable")[:n_pruned]
        pruned = autoencoder.genes[rows]
        self.remove(rows)
        penalty = float(torch.stack(thresholds).mean()) / self.schedule.learning_rate
        return pruned, penalty, losses

    def remove(self, rows: np.ndarray) -> None:
        """Take these rows' genes out of the encoder, and out of the decoder too while that has enough."""
        from_decoder = len(self.autoencoder.genes) - len(rows) >= self.schedule.min_decoded_genes
        self.autoencoder.remove_genes(rows, self.optimiser, from_decoder=from_decoder)
        if from_decoder:
            self.splitter = self._new_splitter()

    def _new_splitter(self) -> MoleculeSplitter:
        return MoleculeSplitter(self.autoencoder.outputs, self.share_seen, self.autoencoder.device)


def _remove_batch_genes(trainer: _JointTrainer, training: TrainingSet, removed: list[int]) -> list[int]:
    """Remove the genes that follow the batch, unless that is all of them, and rank them below ``removed``."""
    genes = trainer.autoencoder.genes
    is_batch_gene = follows_batch(training.cells, trainer.labels)
    is_batch_gene[training.included] = False
    if is_batch_gene[genes].all():
        return removed
    rows = np.flatnonzero(is_batch_gene[genes])
    trainer.remove(rows)
    worst_first = np.array([*removed, *genes[rows]], dtype=np.int64)
    follows = is_batch_gene[worst_first]
    return [*worst_first[follows].tolist(), *worst_first[~follows].tolist()]
