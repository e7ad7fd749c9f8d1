"""The default path: one warm-started network, and a λ that adapts to remove a set share of the genes."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from scglean._torch.device import to_array, to_tensor
from scglean._torch.group_lasso import group_soft_threshold
from scglean._torch.k_means import group_means
from scglean._torch.minibatches import AnyCells, Minibatch, minibatches
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps
from scglean._torch.thinning import split_molecules
from scglean.estimators.fssc.alignment import follows_batch
from scglean.estimators.fssc.leaders import leading_genes
from scglean.estimators.fssc.path import Path
from scglean.estimators.fssc.polish import rarity
from scglean.estimators.fssc.problem import Problem
from scglean.estimators.fssc.schedules import FastSchedule
from scglean.estimators.fssc.start import PRETRAINING_SHARE, Start, find_start


def fast_path(problem: Problem, schedule: FastSchedule) -> Path:
    """Run the path down to one gene, or to the included ones."""
    start = find_start(problem, schedule)
    walk = _Walk(problem, schedule, start)
    network, rounds = start.network, []
    if problem.cells.batches.any():
        walk.remove_batch_genes()
    rounds.append(network.end_round(0.0, walk.train(schedule.settling_steps)))

    n_first, n_last = len(network.genes), max(1, len(problem.included))
    leaders = leading_genes(start, walk.labels, problem.included, schedule.n_leaders)
    while (n_genes := len(network.genes)) > n_last:
        n_left = max(schedule.n_after_round(n_genes), n_last)
        if n_genes > len(leaders):
            penalty, losses = walk.shed(n_genes - max(n_left, len(leaders)), spared=leaders)
        else:
            penalty, losses = walk.shed(n_genes - n_left, spared=leaders[:n_left])
            walk.removed[n_left - n_genes :] = leaders[n_left:n_genes][::-1].tolist()
        # The penalty shrinks the whole latent space, faster than the centres would follow by gradient.
        rounds.append(network.end_round(penalty, losses, centre_on=torch.from_numpy(walk.labels)))
        problem.report(1 - (1 - PRETRAINING_SHARE) * np.log(len(network.genes)) / np.log(n_first))
    last = problem.included[::-1] if len(problem.included) else network.genes
    return Path(
        rounds,
        [*walk.removed, *last.tolist()],
        to_array(walk.target),
        start.tree.evidence(),
        start.has_structure,
    )


class _Walk:
    """Joint training towards the first clusters.

    The target P stays fixed. Were it taken from Q, as in DEC, the clusters would drift with the
    genes, and a round's agreement with the one before would say nothing.
    """

    def __init__(self, problem: Problem, schedule: FastSchedule, start: Start) -> None:
        self.problem, self.schedule, self.network = problem, schedule, start.network
        self.removed = list(start.screened_out)
        posterior = start.posterior(start.n_clusters)
        self.labels, self.target = posterior.argmax(1).numpy(), posterior.to(problem.device)
        self.network.place_centres(group_means(start.latent, posterior.argmax(1), posterior.shape[1]))
        self.optimiser = Adam(self.network.parameters(), schedule.rate, beta2=0.99)
        # A rare cluster is drawn more often, so that it keeps its markers.
        self.rows = minibatches(len(self.labels), schedule.batch_size, problem.rng, rarity(self.labels))
        self.decoded = self.network.genes

    def train(self, n_steps: int, after_step: Callable[[], None] | None = None) -> Tensor:
        """Returns the recent losses."""
        network, columns = self.network, np.searchsorted(self.decoded, self.network.genes)

        def draw(rows: np.ndarray) -> Minibatch:
            seen, hidden = split_molecules(network.outputs[rows], self.schedule.keep, self.problem.rng)
            return seen if network.inputs is network.outputs else seen.genes(columns), hidden, rows

        def loss(seen: AnyCells, hidden: AnyCells, rows: Tensor) -> Tensor:
            latent = network.encoder(seen)
            return network.joint_loss(latent, hidden, latent, self.target[rows], self.schedule.gamma)

        return run_steps(loss, map(draw, self.rows), self.optimiser, n_steps, after_step=after_step)

    def shed(self, n_removed: int, spared: np.ndarray) -> tuple[float, Tensor]:
        """Train for a round in which exactly ``n_removed`` rows shrink to zero. Returns mean λ and losses.

        At each step, the threshold is the one that would just zero so many rows by the round's end.
        """
        network, n_steps = self.network, self.schedule.round_steps
        penalised = to_tensor(~np.isin(network.genes, spared), self.problem.device)
        unreachable = torch.where(penalised > 0, 0, torch.inf)
        thresholds: list[Tensor] = []
        norms: list[Tensor] = []

        def shrink() -> None:
            longest = (network.first_layer.norm(dim=1) + unreachable).sort().values[n_removed - 1]
            thresholds.append(longest / (n_steps - len(thresholds)))
            norms[:] = [group_soft_threshold(network.first_layer, thresholds[-1] * penalised) + unreachable]

        losses = self.train(n_steps, shrink)
        self._remove(np.argsort(to_array(norms[0]), kind="stable")[:n_removed])
        return float(torch.stack(thresholds).mean()) / self.schedule.rate, losses

    def remove_batch_genes(self) -> None:
        """They rank below every other gene. Nothing is removed if nothing else would be left."""
        cells, genes = self.problem.cells, self.network.genes
        flagged = np.setdiff1d(np.flatnonzero(follows_batch(cells, self.labels)), self.problem.included)
        rows = np.flatnonzero(np.isin(genes, flagged))
        if len(rows) < len(genes):
            self._remove(rows)
            self.removed.sort(key=set(flagged.tolist()).__contains__, reverse=True)

    def _remove(self, rows: np.ndarray) -> None:
        self.removed += self.network.genes[rows].tolist()
        shrinks = len(self.network.genes) - len(rows) >= self.schedule.least_outputs
        self.network.remove(rows, self.optimiser, outputs_too=shrinks)
        self.decoded = self.network.genes if shrinks else self.decoded
