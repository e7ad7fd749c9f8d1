"""Fit any scikit-learn classifier so that it gives a score for every class."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler


@dataclass(frozen=True)
class Predictor:
    """A classifier that was fitted on standardised features."""

    model: Any
    scaler: StandardScaler
    seen: np.ndarray  #: the classes that it was trained on
    n_classes: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_classes) scores that sum to 1 in each row. A class that was not seen scores 0."""
        rows = self._standardised(rows)
        scores = np.zeros((len(rows), self.n_classes))
        if hasattr(self.model, "predict_proba"):
            scores[:, self.seen] = self.model.predict_proba(rows)
        elif hasattr(self.model, "decision_function"):
            scores[:, self.seen] = softmax(_for_each_class(self.model.decision_function(rows)), axis=1)
        else:
            scores[np.arange(len(rows)), self.seen[self.model.predict(rows)]] = 1
        return scores

    def with_each_change(self, rows: np.ndarray, changes: np.ndarray) -> Iterator[np.ndarray]:
        """Add one column of ``changes`` at a time to its feature, and yield scores that order the classes."""
        if type(self.model) is not LogisticRegression:
            for feature, change in enumerate(changes.T):
                changed = rows.copy()
                changed[:, feature] += change
                yield self(changed)
            return
        margins = np.full((len(rows), self.n_classes), -np.inf)
        margins[:, self.seen] = _for_each_class(self.model.decision_function(self._standardised(rows)))
        slopes = np.zeros((rows.shape[1], self.n_classes))
        slopes[:, self.seen] = _for_each_class((self.model.coef_ / self.scaler.scale_).T)
        for change, slope in zip(changes.T, slopes, strict=False):
            yield margins + change[:, None] * slope

    def _standardised(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.scaler.mean_) / self.scaler.scale_


def fit_predictor(classifier: Any, features: np.ndarray, classes: np.ndarray, n_classes: int) -> Predictor:
    """Fit a copy of the classifier."""
    scaler = StandardScaler().fit(features)
    seen, codes = np.unique(classes, return_inverse=True)
    return Predictor(clone(classifier).fit(scaler.transform(features), codes), scaler, seen, n_classes)


def _for_each_class(margins: np.ndarray) -> np.ndarray:
    """Two classes share one margin, of which each gets half."""
    return np.outer(margins, [-0.5, 0.5]) if margins.size == len(margins) else margins
