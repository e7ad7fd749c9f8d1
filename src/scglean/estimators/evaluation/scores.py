"""Scores of held-out predictions, under several weightings of the rows at once.

``truth`` holds each row's class, and ``scores`` is (n_rows, n_classes). A weighting that gives one fold's
rows no weight leaves that fold out, which is what the jackknife of ``intervals`` needs.
"""

import numpy as np


def confusion(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the (n_weightings, n_rows) ``weights`` by weighting, true class and predicted class."""
    n_classes = scores.shape[1]
    cells = truth * n_classes + scores.argmax(1)
    return np.array([np.bincount(cells, w, n_classes**2) for w in weights]).reshape(-1, n_classes, n_classes)


def recall(table: np.ndarray) -> np.ndarray:
    """Return each class's recall in one or more confusion tables, and NaN for a class without rows."""
    return _ratio(np.diagonal(table, axis1=-2, axis2=-1), table.sum(-1))


def macro_f1(table: np.ndarray) -> np.ndarray:
    """Return the mean F1 of the classes that have rows."""
    sizes = table.sum(-1)
    both = np.where(sizes > 0, sizes + table.sum(-2), 0)
    return known_mean(_ratio(2 * np.diagonal(table, axis1=-2, axis2=-1), both), -1)


def macro_auc(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, for each weighting, the mean over classes of the AUC of each against the rest."""
    areas = []
    for code, column in enumerate(scores.T):
        levels = np.unique(column, return_inverse=True)[1]
        is_inside = truth == code
        inside = np.array([np.bincount(levels, weighting * is_inside) for weighting in weights])
        outside = np.array([np.bincount(levels, weighting * ~is_inside) for weighting in weights])
        # A member wins against each outsider with a lower score, and half against each with the same.
        wins = (inside * (outside.cumsum(1) - outside / 2)).sum(1)
        areas.append(_ratio(wins, inside.sum(1) * outside.sum(1)))
    return known_mean(np.array(areas), 0)


def pair_errors(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return, for each two classes, the balanced error in telling which of the two a row is of."""
    own = scores[np.arange(len(truth)), truth][:, None]
    lost = (scores > own) + 0.5 * (scores == own)
    rates = np.array([lost[truth == code].mean(0) for code in range(scores.shape[1])])
    return (rates + rates.T) / 2


def known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the mean of what is not NaN; NaN, without a warning, if nothing is."""
    return _ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)
