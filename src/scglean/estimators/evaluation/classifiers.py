"""The classifier that scores a list of genes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

Predictor = Callable[[np.ndarray], np.ndarray]


def resolve_classifier(classifier: Any, seed: int) -> Any:
    """An unfitted scikit-learn classifier, from one or from its name."""
    if classifier == "logistic":
        return LogisticRegression(class_weight="balanced", max_iter=1000, tol=1e-3)
    if classifier == "network":
        from scglean.estimators.evaluation.network import TanhNetwork

        return TanhNetwork(seed)
    if not hasattr(classifier, "get_params") or isinstance(classifier, type) or not is_classifier(classifier):
        raise ValueError(
            f'classifier={classifier!r} is not "logistic", "network" or a scikit-learn classifier.'
        )
    return classifier


def fit_predictor(classifier: Any, features: np.ndarray, classes: np.ndarray, n_classes: int) -> Predictor:
    """Fit on standardised features. The result gives (n_rows, n_classes) scores that sum to 1."""
    scaler = StandardScaler().fit(features)
    seen, codes = np.unique(classes, return_inverse=True)
    model = clone(classifier).fit(scaler.transform(features), codes)

    def predict(rows: np.ndarray) -> np.ndarray:
        rows, scores = (rows - scaler.mean_) / scaler.scale_, np.zeros((len(rows), n_classes))
        if hasattr(model, "predict_proba"):
            scores[:, seen] = model.predict_proba(rows)
        elif hasattr(model, "decision_function"):
            margins = model.decision_function(rows)
            scores[:, seen] = softmax(
                np.outer(margins, [-0.5, 0.5]) if margins.ndim == 1 else margins, axis=1
            )
        else:
            scores[np.arange(len(rows)), seen[model.predict(rows)]] = 1
        return scores

    return predict
