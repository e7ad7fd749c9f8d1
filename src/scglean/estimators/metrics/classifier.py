"""Fit any scikit-learn classifier so that it gives a score for every class."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

#: Takes (n_rows, n_features), and gives (n_rows, n_classes) scores that sum to 1 in each row.
Predictor = Callable[[np.ndarray], np.ndarray]


def fit_predictor(classifier: Any, features: np.ndarray, classes: np.ndarray, n_classes: int) -> Predictor:
    """Fit a copy of the classifier on standardised features. A class that it did not see scores 0."""
    scaler = StandardScaler().fit(features)
    seen, codes = np.unique(classes, return_inverse=True)
    model = clone(classifier).fit(scaler.transform(features), codes)

    def predict(rows: np.ndarray) -> np.ndarray:
        rows = (rows - scaler.mean_) / scaler.scale_
        scores = np.zeros((len(rows), n_classes))
        if hasattr(model, "predict_proba"):
            scores[:, seen] = model.predict_proba(rows)
        elif hasattr(model, "decision_function"):
            margins = model.decision_function(rows)
            if margins.ndim == 1:  # two classes share one margin
                margins = np.outer(margins, [-0.5, 0.5])
            scores[:, seen] = softmax(margins, axis=1)
        else:
            scores[np.arange(len(rows)), seen[model.predict(rows)]] = 1
        return scores

    return predict
