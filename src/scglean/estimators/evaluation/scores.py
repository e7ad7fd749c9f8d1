"""Scores of held-out predictions, each with the influence of every row on it.

``truth`` holds each row's class, ``scores`` is (n_rows, n_classes), and ``weights`` is (n_rows,).
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Score:
    """A score, and how far each row moved it. The influences sum to 0, and their squares to its variance."""

    value: float
    influence: np.ndarray  #: (n_rows,)

    def __sub__(self, other: "Score") -> "Score":
        return Score(self.value - other.value, self.influence - other.influence)

    @classmethod
    def mean(cls, scores: list["Score"]) -> "Score":
        """Average the scores that are not NaN."""
        known = [score for score in scores if not np.isnan(score.value)] or scores
        value = np.mean([score.value for score in known])
        return cls(float(value), np.mean([score.influence for score in known], axis=0))


def confusion(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the weights by true class and predicted class."""
    n_classes = scores.shape[1]
    cells = truth * n_classes + scores.argmax(1)
    return np.bincount(cells, weights, n_classes**2).reshape(n_classes, n_classes)


def recall(table: np.ndarray) -> np.ndarray:
    """Return each class's recall in one or more confusion tables, and NaN for a class without rows."""
    return _ratio(np.diagonal(table, axis1=-2, axis2=-1), table.sum(-1))


def class_f1(table: np.ndarray) -> np.ndarray:
    """Return each class's F1, and NaN for a class without rows."""
    sizes = table.sum(-1)
    both = np.where(sizes > 0, sizes + table.sum(-2), 0)
    return _ratio(2 * np.diagonal(table, axis1=-2, axis2=-1), both)


def macro_f1(table: np.ndarray) -> np.ndarray:
    """Return the mean F1 of the classes that have rows."""
    return known_mean(class_f1(table), -1)


def f1_score(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Score:
    """Return the macro-F1, with influences by the delta method."""
    table = confusion(truth, scores, weights)
    predicted = scores.argmax(1)
    f1 = class_f1(table)
    # A row adds its weight to the denominators of its true and its predicted class.
    slopes = np.nan_to_num(_ratio(np.isfinite(f1), table.sum(0) + table.sum(1))) / np.isfinite(f1).sum()
    losses = np.nan_to_num(f1) * slopes
    gradient = 2 * (truth == predicted) * slopes[truth] - losses[truth] - losses[predicted]
    return Score(float(known_mean(f1, 0)), weights * gradient)


def share_score(is_hit: np.ndarray, weights: np.ndarray) -> Score:
    """Return the weighted share of hits, such as a class's recall if only its members have weight."""
    shares = weights / weights.sum()
    value = float(shares @ is_hit)
    return Score(value, shares * (is_hit - value))


def macro_auc(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, strata: np.ndarray) -> Score:
    """Return the mean over classes of the AUC of each against the rest, within the ``strata`` (codes)."""
    return Score.mean([auc(truth == code, column, weights, strata) for code, column in enumerate(scores.T)])


def auc(is_member: np.ndarray, scores: np.ndarray, weights: np.ndarray, strata: np.ndarray) -> Score:
    """Return the chance that a member scores above an outsider of its own stratum; NaN without such pairs.

    Strata are weighted as in van Elteren's test, and the influences are DeLong's.
    """
    inside = weights * is_member
    outside = weights * ~is_member
    n_inside = np.bincount(strata, inside)[strata]
    n_outside = np.bincount(strata, outside)[strata]
    n_own = np.where(is_member, n_inside, n_outside)
    n_other = np.where(is_member, n_outside, n_inside)
    # Members and outsiders each have shares that sum to 1, and a stratum of one kind has none.
    shares = weights * np.nan_to_num(_ratio(n_other, n_own + n_other))
    if not shares.any():
        return Score(np.nan, np.zeros(len(scores)))
    shares = 2 * shares / shares.sum()

    ranks = np.unique(scores, return_inverse=True)[1]
    levels, places = np.unique(strata * len(scores) + ranks, return_inverse=True)
    first_of_stratum = np.searchsorted(levels, strata * len(scores))

    def weight_below(of_rows: np.ndarray) -> np.ndarray:
        """Sum the weights of a stratum's rows that score lower, and half of those that score the same."""
        at_level = np.bincount(places, of_rows)
        before = np.cumsum(at_level) - at_level
        return before[places] + at_level[places] / 2 - before[first_of_stratum]

    wins = np.where(is_member, weight_below(outside), n_inside - weight_below(inside))
    share_won = np.nan_to_num(_ratio(wins, n_other))
    value = float(np.clip(shares @ share_won / 2, 0, 1))
    # A stratum's departure from the whole is in its members and in its outsiders, and must count once.
    departures = shares * (share_won - value)
    of_stratum = np.bincount(strata, departures)[strata] / 2
    return Score(value, departures - of_stratum * np.nan_to_num(_ratio(weights, n_own + n_other)))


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
