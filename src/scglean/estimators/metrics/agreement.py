"""How well a list of genes alone gives the clusters back, in held-out cells."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from scglean._calls.threads import serial_libraries
from scglean.estimators.metrics.classifier import fit_predictor

_MAX_CELLS = 3000
_N_FOLDS = 3


@serial_libraries()
def held_out_agreement(counts: sparse.csr_array, labels: np.ndarray, weights: np.ndarray) -> float:
    """Return the ARI between ``labels`` and a cross-validated logistic regression on these genes' counts.

    It reads no library size, which would bring the other genes in. Cells are drawn by their weights,
    so that the figure holds for the whole population. One cluster agrees with anything, and gets NaN.
    """
    rng = np.random.default_rng(0)
    n_cells = min(len(labels), _MAX_CELLS)
    rows = rng.choice(len(labels), n_cells, replace=False, p=weights / weights.sum())
    rows = rows[np.argsort(labels[rows], kind="stable")]  # so that each fold has its share of each cluster
    labels = labels[rows]
    if labels[0] == labels[-1]:
        return np.nan
    features = np.log1p(counts[rows].toarray())
    folds = np.arange(n_cells) % _N_FOLDS
    predicted = np.empty_like(labels)
    for fold in np.unique(folds):
        train = folds != fold
        predicted[~train] = labels[train][0]
        if np.ptp(labels[train]):
            classifier = LogisticRegression(max_iter=1000, tol=1e-3)
            predict = fit_predictor(classifier, features[train], labels[train], labels.max() + 1)
            predicted[~train] = predict(features[~train]).argmax(axis=1)
    return adjusted_rand_score(labels, predicted)
