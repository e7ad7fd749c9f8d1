"""The steps of a fit, in order, for each of the two schedules."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch

from scglean._matrix.matrix import Matrix
from scglean.estimators.clustering.checks import border_valleys
from scglean.estimators.clustering.clusterer import Clustering, cluster_cells
from scglean.estimators.fssc.embedding import Embedding, embed
from scglean.estimators.fssc.fine_tuning import fine_tune
from scglean.estimators.fssc.lasso_path import lasso_path
from scglean.estimators.fssc.paper_schedule import paper_path
from scglean.estimators.fssc.results_pass import CellResults, label_cells, label_cells_in_tree
from scglean.estimators.fssc.rounds import LassoPath, choose_round
from scglean.estimators.fssc.schedules import FastSchedule, PaperSchedule
from scglean.estimators.fssc.training_set import TrainingSet


@dataclass(frozen=True)
class Fit:
    """What the steps give."""

    path: LassoPath
    round: int  #: of the path, whose model labelled the cells
    results: CellResults
    has_structure: bool
    points: np.ndarray  #: of the training cells, in which clusters are near or far
    valleys: np.ndarray  #: (n_clusters, n_clusters) how full each border is, from 0 to 1


@dataclass(frozen=True)
class Steps:
    """The data and settings of one fit. The columns of ``matrix`` are the candidate genes."""

    training: TrainingSet
    matrix: Matrix
    size_factors: np.ndarray  #: of every cell
    _: KW_ONLY
    n_clusters: int | None
    resolution: float
    zero_inflated: bool
    round_choice: str
    rng: np.random.Generator
    device: torch.device
    report_progress: Callable[[float], object]  #: takes the share of the work that is done

    def run(self, schedule: FastSchedule) -> Fit:
        """Embed, cluster, rank, fit the final model, and label every cell with it."""
        training = self.training
        # Its own generator keeps the path's minibatches the same, however many draws the clustering takes.
        path_rng = self.rng.spawn(1)[0]
        embedding = self._embed(schedule)

        clustering = self._cluster(embedding)
        n_clusters = self.n_clusters or clustering.tree.n_clusters(self.resolution)
        has_structure = embedding.signal.has_structure and max(n_clusters, clustering.tree.n_clusters(1)) > 1

        path = lasso_path(
            training, embedding, clustering, n_clusters, schedule, path_rng, self.report_progress
        )

        chosen = choose_round(path.table, self.round_choice)
        model = path.rounds[chosen].model
        if has_structure:
            model = fine_tune(
                model, training.cells, training.weights, path.target, embedding.share_seen, self.rng
            )

        results = label_cells_in_tree(
            model, self.matrix, self.size_factors, training, clustering, embedding.genes
        )
        points = clustering.geometry.points
        return Fit(path, chosen, results, has_structure, points, self._valleys(results, points, clustering))

    def run_as_published(self, schedule: PaperSchedule) -> Fit:
        """Run the authors' path, in which each round embeds and clusters by itself, and label every cell."""
        n_clusters = self.n_clusters
        if n_clusters is None:  # the paper has no way to choose it, so the default's is borrowed
            n_clusters = self._cluster(self._embed(FastSchedule())).tree.n_clusters(self.resolution)
        path = paper_path(
            self.training,
            n_clusters,
            schedule,
            self.rng,
            self.device,
            self.report_progress,
            zero_inflated=self.zero_inflated,
        )
        chosen = choose_round(path.table, self.round_choice)
        results = label_cells(path.rounds[chosen].model, self.matrix, self.size_factors)
        points = results.latent[self.training.rows].astype(np.float64)
        return Fit(path, chosen, results, True, points, self._valleys(results, points))

    def _embed(self, schedule: FastSchedule) -> Embedding:
        return embed(
            self.training,
            schedule,
            self.rng,
            self.device,
            self.report_progress,
            zero_inflated=self.zero_inflated,
        )

    def _cluster(self, embedding: Embedding) -> Clustering:
        return cluster_cells(
            embedding.points,
            self.training.cells.genes(embedding.genes),
            self.training.weights,
            self.rng,
            min_clusters=self.n_clusters or 1,
            has_signal=embedding.signal.has_structure,
        )

    def _valleys(
        self, results: CellResults, points: np.ndarray, clustering: Clustering | None = None
    ) -> np.ndarray:
        """Measure the borders. A rare group's was found clear in a closer view, and may not show in this."""
        labels = results.labels[self.training.rows]
        n_clusters = len(results.model.centres)
        valleys = border_valleys(points, self.training.weights, labels, n_clusters)
        if clustering is not None:
            n_in_rare_groups = np.bincount(labels, clustering.in_rare_group, n_clusters)
            is_rare = 2 * n_in_rare_groups > np.bincount(labels, minlength=n_clusters)
            valleys[is_rare] = valleys[:, is_rare] = 0
        return valleys
