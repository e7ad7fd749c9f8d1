"""What one fold shows of a panel beyond its accuracy: structure, shallow counts, failed probes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from scglean._torch.thinning import thin
from scglean.estimators.evaluation.baselines import by_variability
from scglean.estimators.evaluation.classification import confusion, macro_f1, recall
from scglean.estimators.evaluation.classifiers import Predictor, fit_predictor
from scglean.estimators.evaluation.folds import Fold
from scglean.estimators.evaluation.structure import correlations, neighbour_graph

#: Held-out rows whose neighbours are compared, and the neighbours of each.
_ROWS, _NEIGHBOURS = 1000, 15
#: Genes that are failed in turn: the added ones, then the first of a base.
_MAX_FAILURES = 500


def reference_neighbours(fold: Fold) -> tuple[np.ndarray, np.ndarray] | None:
    """Some held-out rows, and their neighbours on 30 principal components of 2,000 variable genes."""
    if len(fold.test) < 5:
        return None
    rows = np.sort(np.random.default_rng(fold.seed).permutation(fold.test)[:_ROWS])
    genes, training = fold.candidates
    values = fold.prepared[rows][:, genes[by_variability(training)[:2000]]].toarray()
    axes, lengths, _ = randomized_svd(
        values - values.mean(0), min(30, *values.shape), n_iter=2, random_state=0
    )
    return rows, neighbour_graph(axes * lengths, min(_NEIGHBOURS, len(rows) // 5))


def thinned_scores(
    fold: Fold, columns: np.ndarray, depths: Sequence[float], classifier: Any
) -> list[tuple[np.ndarray, float]]:
    """For each share of the molecules: held-out scores when trained at that depth, and counts per cell."""
    rng, counts, outcomes = np.random.default_rng(fold.seed), fold.sample[:, columns].toarray(), []
    for depth in depths:
        kept = counts.copy()
        kept[counts > 0] = thin(counts[counts > 0], depth, rng)
        train, test = np.log1p(kept[fold.train]), np.log1p(kept[fold.test])
        predict = fit_predictor(classifier, train, fold.classes.codes[fold.train], len(fold.classes.names))
        outcomes.append((predict(test), float(np.median(kept[fold.test].sum(1)))))
    return outcomes


def failure_losses(fold: Fold, features: np.ndarray, predict: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """What is lost when each gene in turn gives no signal: macro-F1, and each class's recall.

    A user would retrain without the gene. Replacing it by its regression on the others comes
    close to that, for any classifier, at the cost of one prediction.
    """
    train, test = features[fold.train], features[fold.test]
    n_genes, spread = features.shape[1], np.maximum(train.std(0), 1e-6)
    ridge = 0.01 + n_genes / len(train)
    precision = np.linalg.inv(correlations(train) + ridge * np.eye(n_genes, dtype=np.float32))
    residuals = ((test - train.mean(0)) / spread) @ precision / np.diag(precision) * spread
    truth, weights = fold.classes.codes[fold.test], fold.weights[None, fold.test]
    tables = [confusion(truth, predict(test), weights)[0]]
    for gene in range(min(n_genes, _MAX_FAILURES)):
        test[:, gene] -= residuals[:, gene]
        tables.append(confusion(truth, predict(test), weights)[0])
        test[:, gene] = features[fold.test, gene]
    f1, recalls = macro_f1(np.array(tables)), recall(np.array(tables))
    return f1[0] - f1[1:], recalls[0] - recalls[1:]
