"""What a fit says of its clusters: their markers, and the table of the tree."""

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._matrix.sampling import stratified_sample
from scglean.estimators.clustering.split_genes import split_genes
from scglean.estimators.clustering.tree import Tree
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


def node_table(
    tree: Tree, leaves: np.ndarray, training: TrainingSet, values: sparse.csr_array
) -> pd.DataFrame:
    """Return a row for each node: its parent, its size, any split of it, and its genes' ranks.

    ``values`` are the training cells' log-normalised genes, in the order of the ranking.
    """
    ranks = 1 + split_genes(values, training.weights, tree, leaves[training.rows])
    nodes = pd.DataFrame({"parent": tree.parents, "n_cells": tree.sizes(leaves)})
    genes = pd.DataFrame(ranks).rename(columns=lambda place: f"gene_rank_{place + 1}")
    return nodes.join(tree.splits.set_index("node")).join(genes)
