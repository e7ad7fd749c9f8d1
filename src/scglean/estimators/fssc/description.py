"""What a fit says of its clusters: their markers, the genes of each split, and each cell's confidence."""

import numpy as np
import pandas as pd

from scglean._matrix.moments import group_sums
from scglean._matrix.sampling import stratified_sample
from scglean._scale.normalise import log_normalise
from scglean.estimators.clustering.split_genes import split_genes
from scglean.estimators.clustering.tree import Tree
from scglean.estimators.fssc.model import fit_sharpness
from scglean.estimators.fssc.steps import Fit
from scglean.estimators.fssc.training_set import TrainingSet
from scglean.estimators.markers import Markers, find_markers

#: Markers are found in about so many training cells. Large clusters are cut, and small ones stay whole.
_MAX_MARKER_CELLS = 8000


def cluster_markers(
    training: TrainingSet,
    labels: np.ndarray,
    names: list[str],
    exclude: np.ndarray | None,
    rng: np.random.Generator,
) -> Markers:
    """Find each cluster's own markers among all genes but the excluded, since a mask must not hide one."""
    rows = stratified_sample(labels, _MAX_MARKER_CELLS, rng)
    cells_per_sampled_cell = np.bincount(labels)[labels[rows]] / np.bincount(labels[rows])[labels[rows]]
    candidates = np.ones(training.all_counts.shape[1], dtype=bool)
    if exclude is not None:
        candidates[exclude] = False
    return find_markers(
        training.all_counts if len(rows) == len(labels) else training.all_counts[rows],
        labels[rows],
        names,
        weights=training.weights[rows] * cells_per_sampled_cell,
        batches=training.batches[rows] if training.batches.any() else None,
        candidates=candidates,
        random_state=rng,
    )


def node_table(tree: Tree, leaves: np.ndarray, training: TrainingSet, ranking: np.ndarray) -> pd.DataFrame:
    """Return a row for each node: its parent, its size, any split of it, and its genes' ranks."""
    ranked = training.cells.genes(ranking)
    values = log_normalise(ranked.counts, ranked.size_factors)
    ranks = 1 + split_genes(values, training.weights, tree, leaves[training.rows])
    nodes = pd.DataFrame({"parent": tree.parents, "n_cells": tree.sizes(leaves)})
    genes = pd.DataFrame(ranks).rename(columns=lambda place: f"gene_rank_{place + 1}")
    return nodes.join(tree.splits.set_index("node")).join(genes)


def confidence(training: TrainingSet, fit: Fit) -> np.ndarray:
    """Return the probability of each cell's cluster.

    Q is sharpened until it best predicts the clusters that all genes gave. That takes the borders for
    granted. The fuller the valley at a cell's nearest border, the more that border could as well lie
    elsewhere, and the more the cell is judged by its place between the two centres alone.
    """
    results = fit.results
    path = fit.path
    model = results.model
    sharpness = 0.0  # without structure, any cluster is as likely as any other
    if fit.has_structure:
        # The path's clusters are in another order, and some may have lost their cells.
        log_assignment = model.log_assignment(results.latent[training.rows])
        overlaps = group_sums(path.target, results.labels[training.rows], len(model.centres))
        target = path.target @ np.eye(len(model.centres))[overlaps.argmax(0)]
        sharpness = fit_sharpness(log_assignment, target)
    probabilities, runners_up, nearness = model.confidence(results.latent, sharpness)
    fullness = fit.valleys[results.labels, runners_up]
    probabilities = (1 - fullness) * probabilities + fullness * np.minimum(nearness, probabilities)
    # A label is worth nothing where the model's genes have no counts.
    return probabilities * (1 - 0.5**results.n_molecules)
