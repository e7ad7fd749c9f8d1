"""What a fold shows of a panel beyond accuracy: neighbourhoods, redundancy, shallow counts, failures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.utils.extmath import randomized_svd

from scglean.estimators.evaluation.depth import thin
from scglean.estimators.evaluation.scores import confusion, macro_f1, recall
from scglean.estimators.evaluation.study import Fold
from scglean.estimators.metrics.classifier import Predictor, fit_predictor
from scglean.estimators.selection.variability import by_variability

#: Neighbourhoods are compared among so many held-out rows, with those of scanpy's usual route.
_MAX_ROWS = 1000
_N_NEIGHBOURS = 15
_N_VARIABLE_GENES = 2000
_N_COMPONENTS = 30
#: Genes that are failed in turn: the added ones, then the first of a base.
_MAX_FAILURES = 500


@dataclass(frozen=True)
class Neighbours:
    """Some held-out rows, and which of them are nearest neighbours in the whole transcriptome."""

    rows: np.ndarray
    graph: np.ndarray  #: (n_rows, n_rows) flags

    def share_kept(self, features: np.ndarray) -> float:
        """Return the share of these neighbours that stay neighbours in ``features``, which has all rows."""
        in_panel = neighbour_graph(features[self.rows], int(self.graph[0].sum()))
        return float((self.graph & in_panel).sum() / self.graph.sum())


def reference_neighbours(fold: Fold) -> Neighbours | None:
    """Find neighbours on the principal components of the variable genes. A tiny fold has none."""
    if len(fold.test) < 5:
        return None
    rows = np.sort(np.random.default_rng(fold.seed).permutation(fold.test)[:_MAX_ROWS])
    genes, training = fold.candidates
    variable = genes[by_variability(training)[:_N_VARIABLE_GENES]]
    values = fold.prepared[rows][:, variable].toarray()
    n_components = min(_N_COMPONENTS, *values.shape)
    axes, lengths, _ = randomized_svd(values - values.mean(axis=0), n_components, n_iter=2, random_state=0)
    return Neighbours(rows, neighbour_graph(axes * lengths, min(_N_NEIGHBOURS, len(rows) // 5)))


def neighbour_graph(points: np.ndarray, n_neighbours: int) -> np.ndarray:
    """Return (n_points, n_points) flags of each point's nearest others."""
    distances = euclidean_distances(points, squared=True)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, n_neighbours - 1)[:, :n_neighbours]
    graph = np.zeros(distances.shape, dtype=bool)
    np.put_along_axis(graph, nearest, True, axis=1)
    return graph


def redundancy(values: np.ndarray) -> float:
    """Return the mean, over genes, of the largest absolute correlation with another of them."""
    between = np.abs(_correlations(values))
    np.fill_diagonal(between, 0)
    return float(between.max(axis=0).mean())


def thinned_predictions(
    fold: Fold, genes: np.ndarray, depths: Sequence[float], classifier: Any
) -> tuple[list[np.ndarray], list[float]]:
    """Train and test again with only a share of the molecules, as a less sensitive assay would detect.

    Returns the held-out predictions at each depth, and a cell's median counts at full depth and at each.
    """
    rng = np.random.default_rng(fold.seed)
    counts = fold.study.values[:, genes].toarray()
    training_classes = fold.classes.codes[fold.train]
    predictions = []
    counts_per_cell = [float(np.median(counts[fold.test].sum(axis=1)))]
    for depth in depths:
        kept = counts.copy()
        kept[counts > 0] = thin(counts[counts > 0], depth, rng)
        features = fold.adjusted(np.log1p(kept))
        predict = fit_predictor(classifier, features[fold.train], training_classes, len(fold.classes.names))
        predictions.append(predict(features[fold.test]))
        counts_per_cell.append(float(np.median(kept[fold.test].sum(axis=1))))
    return predictions, counts_per_cell


def failure_losses(fold: Fold, features: np.ndarray, predict: Predictor) -> np.ndarray:
    """Return, for each gene in turn giving no signal, the macro-F1 that is lost and each class's lost recall.

    A user would retrain without the gene. Replacing it by its regression on the others comes
    close to that, for any classifier, at the cost of one prediction.
    """
    train = features[fold.train]
    test = features[fold.test]
    n_genes = features.shape[1]
    # Row g of the inverse correlation matrix, over its diagonal entry, regresses gene g on the rest.
    deviation = np.maximum(train.std(axis=0), 1e-6)
    ridge = 0.01 + n_genes / len(train)
    precision = np.linalg.inv(_correlations(train) + ridge * np.eye(n_genes, dtype=np.float32))
    residuals = ((test - train.mean(axis=0)) / deviation) @ precision / np.diag(precision) * deviation

    truth = fold.classes.codes[fold.test]
    weights = fold.study.design.weights[fold.test]
    tables = [confusion(truth, predict(test), weights)]
    for scores in predict.with_each_change(test, -residuals[:, :_MAX_FAILURES]):
        tables.append(confusion(truth, scores, weights))
    scores = np.column_stack([macro_f1(np.array(tables)), recall(np.array(tables))])
    return scores[0] - scores[1:]


def _correlations(values: np.ndarray) -> np.ndarray:
    """Correlate the columns. A constant one gets 0, where NumPy would give NaN."""
    centred = values - values.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    return unit.T @ unit
