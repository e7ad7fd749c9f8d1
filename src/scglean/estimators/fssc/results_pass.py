"""The pass over the whole matrix in which the final model labels every cell."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._matrix.cells import Cells
from scglean._matrix.matrix import Matrix
from scglean._matrix.moments import row_totals
from scglean.estimators.clustering.clusterer import Clustering
from scglean.estimators.clustering.leaves import LeafFinder
from scglean.estimators.clustering.tree import Tree
from scglean.estimators.fssc.model import Model
from scglean.estimators.fssc.training_set import TrainingSet


@dataclass(frozen=True)
class CellResults:
    """What the pass gives each cell. Clusters are numbered from the largest."""

    model: Model  #: with its centres in that order, and without those that no cell is nearest to
    latent: np.ndarray
    n_molecules: np.ndarray  #: in the model's genes
    labels: np.ndarray
    tree: Tree | None = None  #: without the nodes that got no cell
    leaves: np.ndarray | None = None


def embed_matrix(model: Model, matrix: Matrix, size_factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's latent point, and its number of molecules in the model's genes."""

    def of_block(rows: slice, counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        return model.embed(Cells.of_one_batch(counts, size_factors[rows])), row_totals(counts)

    latent, n_molecules = zip(*matrix.genes(model.genes).map(of_block), strict=True)
    return np.concatenate(latent), np.concatenate(n_molecules)


def label_cells(model: Model, matrix: Matrix, size_factors: np.ndarray) -> CellResults:
    """Give each cell the cluster of the nearest centre. The columns of ``matrix`` are the candidate genes."""
    latent, n_molecules = embed_matrix(model, matrix, size_factors)
    labels = model.nearest_centres(latent)
    sizes = np.bincount(labels)
    by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    model = replace(model, centres=model.centres[by_size])
    return CellResults(model, latent, n_molecules, pd.Index(by_size).get_indexer(labels))


def label_cells_in_tree(
    model: Model,
    matrix: Matrix,
    size_factors: np.ndarray,
    training: TrainingSet,
    clustering: Clustering,
    leaf_genes: np.ndarray,
) -> CellResults:
    """Do as :func:`label_cells`, and also give each cell a leaf of the tree within its cluster.

    The model's few genes cannot tell the leaves apart, so those are found from ``leaf_genes``, which are
    sorted and include them. A training cell keeps the leaf that it had, unless its cluster has changed.
    """
    n_clusters = len(model.centres)
    centre_of_node = pd.Index(clustering.nodes(n_clusters)).get_indexer(
        clustering.tree.ancestors_in_cut(n_clusters)
    )
    tree_labels = centre_of_node[clustering.leaves]
    finder = LeafFinder.fit(training.cells.genes(leaf_genes), clustering.leaves, tree_labels)
    model_columns = np.searchsorted(leaf_genes, model.genes)

    def of_block(rows: slice, counts: sparse.csr_array) -> tuple[np.ndarray, ...]:
        cells = Cells.of_one_batch(counts, size_factors[rows]).genes(model_columns)
        latent = model.embed(cells)
        labels = model.nearest_centres(latent)
        return latent, row_totals(cells.counts), labels, finder.find(counts, cells.size_factors, labels)

    parts = zip(*matrix.genes(leaf_genes).map(of_block), strict=True)
    latent, n_molecules, labels, leaves = map(np.concatenate, parts)
    keeps_leaf = labels[training.rows] == tree_labels
    leaves[training.rows[keeps_leaf]] = clustering.leaves[keeps_leaf]

    tree, new_nodes = clustering.tree.without_empty_nodes(leaves)
    leaves = new_nodes[leaves]
    numbered = tree.cluster_of_nodes(len(np.unique(labels)), tree.sizes(leaves))[leaves]
    first_cells = np.unique(numbered, return_index=True)[1]
    model = replace(model, centres=model.centres[labels[first_cells]])
    return CellResults(model, latent, n_molecules, numbered, tree, leaves)
