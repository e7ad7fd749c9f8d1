"""The authors' path: a new network for every round, and a λ that rises until genes go."""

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
from scglean.estimators.fssc.network import Network
from scglean.estimators.fssc.path import Path
from scglean.estimators.fssc.problem import Problem
from scglean.estimators.fssc.schedules import PaperSchedule


def paper_path(problem: Problem, schedule: PaperSchedule, n_clusters: int) -> Path:
    """Restart until ξ genes are left, and rank those by their norms."""
    genes, removed, rounds = np.arange(problem.n_genes), [], []
    n_last, penalty = max(schedule.n_survivors, len(problem.included)), schedule.first_penalty
    while True:
        training = _Restart(problem, schedule, genes, n_clusters)
        training.stage(0.0)
        network, n_left, used = (
            training.network,
            max(int(len(genes) * (1 - schedule.share_removed)), n_last),
            0.0,
        )
        penalty *= 0.9
        while len(network.genes) > n_left:
            removed += training.stage(penalty)
            used, penalty = penalty, schedule.raised(penalty)
        rounds.append(network.end_round(used, training.losses))
        genes = network.genes
        if len(genes) <= n_last:
            break
        problem.report(np.log(problem.n_genes / len(genes)) / np.log(problem.n_genes / n_last))
    survivors = genes[np.argsort(to_array(network.first_layer.norm(dim=1)), kind="stable")]
    last = [*survivors[~np.isin(survivors, problem.included)].tolist(), *problem.included[::-1].tolist()]
    return Path(rounds, [*removed, *last])


class _Restart:
    """One round's network: pretrained, with centres from k-means."""

    def __init__(self, problem: Problem, schedule: PaperSchedule, genes: np.ndarray, n_clusters: int) -> None:
        self.problem, self.schedule = problem, schedule
        self.network = network = Network(
            problem, genes, np.arange(problem.n_genes), schedule.widths, three_heads=True, variance_floor=1e-8
        )
        self.batches = map(self._draw, minibatches(len(problem.cells), schedule.batch_size, problem.rng))
        self.epoch = ceil(len(problem.cells) / schedule.batch_size)

        def loss(inputs: AnyCells, noise: Tensor, outputs: AnyCells, rows: Tensor) -> Tensor:
            noisy = network.encoder.standardise(inputs) + schedule.noise * noise
            return network.decoder.loss(network.encoder.network(noisy), outputs)

        pretrainer = Adam(network.parameters(), schedule.rate, amsgrad=True)
        self.losses = run_steps(loss, self.batches, pretrainer, schedule.pretraining_epochs * self.epoch)
        network.place_centres(
            k_means(network.encoder.embed(network.inputs), n_clusters, problem.rng, n_starts=20)[0]
        )
        self.optimiser = Adadelta(network.parameters(), 1.0)

    def stage(self, penalty: float) -> list[int]:
        """Self-train at one λ until the labels settle. Returns the genes removed, first to go first."""
        network = self.network
        threshold = to_tensor(~np.isin(network.genes, self.problem.included), network.device) * penalty
        alive = torch.ones_like(threshold, dtype=torch.bool)
        lifetimes, last_norms = torch.zeros_like(threshold), torch.zeros_like(threshold)

        def mask_and_threshold() -> None:
            network.first_layer.mul_(alive[:, None])
            norms = group_hard_threshold(network.first_layer, threshold * self.optimiser.rate)
            last_norms.copy_(torch.where(alive, norms, last_norms))
            lifetimes.add_(alive)
            alive.logical_and_(norms >= threshold * self.optimiser.rate)

        assignment = network.assignment()
        for _ in range(self.schedule.stage_epochs):
            self._epoch(target_distribution(assignment), mask_and_threshold)
            before, assignment = assignment, network.assignment()
            if (before.argmax(1) != assignment.argmax(1)).float().mean() < self.schedule.tolerance:
                break
        order = np.lexsort([to_array(last_norms), to_array(lifetimes), to_array(alive)])
        rows = order[: min(int((~alive).sum()), len(order) - 1)]
        removed = network.genes[rows].tolist()
        network.remove(rows, self.optimiser)
        return removed

    def _epoch(self, target: Tensor, after_step: Callable[[], None]) -> None:
        network, schedule = self.network, self.schedule

        def loss(inputs: AnyCells, noise: Tensor, outputs: AnyCells, rows: Tensor) -> Tensor:
            x = network.encoder.standardise(inputs)
            clean, noisy = network.encoder.network(x), network.encoder.network(x + schedule.noise * noise)
            return network.joint_loss(noisy, outputs, clean, target[rows], schedule.gamma)

        self.losses = run_steps(loss, self.batches, self.optimiser, self.epoch, after_step=after_step)

    def _draw(self, rows: np.ndarray) -> Minibatch:
        inputs = self.network.inputs[rows]
        noise = self.problem.rng.standard_normal(inputs.counts.shape, dtype=np.float32)
        return inputs, noise, self.network.outputs[rows], rows
