"""Where the default path starts: screened genes, a pretrained network and the first clusters."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from scglean._torch.minibatches import AnyCells, minibatches
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps, warm_up_and_decay
from scglean._torch.thinning import split_molecules
from scglean.estimators.fssc.alignment import align
from scglean.estimators.fssc.cluster_tree import ClusterTree, directions, grow_tree
from scglean.estimators.fssc.mixture import refine
from scglean.estimators.fssc.network import Network
from scglean.estimators.fssc.problem import Problem
from scglean.estimators.fssc.schedules import FastSchedule
from scglean.estimators.fssc.screen import MAX_COMPONENTS, screen
from scglean.estimators.selection.candidates import N_CANDIDATES

#: The share of a fit's time that pretraining takes, for the progress bar.
PRETRAINING_SHARE = 0.55
#: The screen counts directions within batches. The offsets between them get up to so many more.
MAX_BATCH_DIMENSIONS = 3


@dataclass(frozen=True)
class Start:
    """The state before any penalty."""

    network: Network
    screened_out: list[int]  #: genes that the network never sees, worst first
    latent: Tensor  #: of the training cells, on the CPU, with the batches aligned
    tree: ClusterTree
    n_clusters: int
    has_structure: bool

    def posterior(self, n_clusters: int) -> Tensor:
        """(n_cells, n_clusters) probabilities of the tree's cut into so many clusters."""
        return refine(directions(self.latent), self.tree.labels(n_clusters))


def find_start(problem: Problem, schedule: FastSchedule) -> Start:
    """Screen, pretrain, align the batches, and cut the tree."""
    by_score = np.argsort(problem.scores, kind="stable")
    unlikely, likely = by_score[:-N_CANDIDATES], np.sort(by_score[-N_CANDIDATES:])
    verdict = screen(problem.cells.genes(likely), problem.rng)
    genes = np.union1d(likely[verdict.passed], problem.included)
    worst_first = np.concatenate([unlikely, likely[np.argsort(verdict.evidence, kind="stable")]])

    n_within = max(2, verdict.n_components + verdict.n_components // 4)
    n_between = min(MAX_BATCH_DIMENSIONS, int(problem.cells.batches.max()))
    n_latent = min(MAX_COMPONENTS, n_within + n_between)
    network = Network(
        problem, genes, genes, [schedule.width, n_latent], three_heads=False, variance_floor=0.01
    )
    _pretrain(network, problem, schedule)
    latent = network.encoder.embed(network.inputs).cpu()
    if problem.cells.batches.any():
        latent = align(latent, problem.cells.batches, problem.batch_groups, problem.rng)
    tree = grow_tree(latent, problem.weights, problem.n_clusters, problem.rng, faint=verdict.faint)
    found = tree.n_clusters(problem.resolution) if verdict.n_components else 1
    screened_out = worst_first[~np.isin(worst_first, genes)].tolist()
    return Start(network, screened_out, latent, tree, problem.n_clusters or found, verdict.n_components > 0)


def _pretrain(network: Network, problem: Problem, schedule: FastSchedule) -> None:
    rows = minibatches(len(problem.cells), schedule.batch_size, problem.rng)
    # A decoder that knew the batch this early could tell two types of different batches apart by it alone,
    # and give them one place in the latent space. The alignment could not undo that.
    cells = replace(network.inputs, batches=np.zeros_like(network.inputs.batches))
    batches = (split_molecules(cells[some], schedule.keep, problem.rng) for some in rows)
    progress = iter(np.linspace(0, PRETRAINING_SHARE, schedule.pretraining_steps))

    def loss(seen: AnyCells, hidden: AnyCells) -> Tensor:
        return network.decoder.loss(network.encoder(seen), hidden)

    def after_step() -> None:
        # Weight decay forgets the random start, whose noise would otherwise stay in every latent point.
        network.first_layer.mul_(1 - schedule.rate)
        problem.report(next(progress))

    optimiser = Adam(network.parameters(), schedule.rate, beta2=0.99)
    run_steps(
        loss, batches, optimiser, schedule.pretraining_steps, rate=warm_up_and_decay, after_step=after_step
    )
