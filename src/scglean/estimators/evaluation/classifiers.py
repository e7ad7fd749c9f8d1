"""The classifiers that a list of genes can be scored with."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from scglean._calls.messages import Argument, InputError

_N_STEPS = 500


def resolve_classifier(classifier: Any, seed: int) -> Any:
    """Return an unfitted scikit-learn classifier, given one or its name."""
    if classifier == "logistic":
        return LogisticRegression(class_weight="balanced", max_iter=1000, tol=1e-3)
    if classifier == "network":
        return TanhNetwork(seed)
    if not hasattr(classifier, "get_params") or isinstance(classifier, type) or not is_classifier(classifier):
        problem = ' is not "logistic", "network" or a scikit-learn classifier.'
        raise InputError(Argument("classifier", classifier), problem)
    return classifier


def is_thread_safe(classifier: Any) -> bool:
    """Whether copies are known to train side by side. Others may share a random state or a warning filter."""
    return type(classifier) is LogisticRegression and classifier.solver == "lbfgs"


class TanhNetwork(ClassifierMixin, BaseEstimator):
    """The classifier of the ClearF++ paper: for n genes, tanh layers of 2n and n units.

    It is trained for 500 full-batch steps of Adam, without a penalty and without stopping early.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        n_rows, n_genes = X.shape
        self.network_ = MLPClassifier(
            (2 * n_genes, n_genes),
            activation="tanh",
            alpha=0,
            batch_size=n_rows,
            max_iter=_N_STEPS,
            n_iter_no_change=_N_STEPS,
            random_state=self.random_state,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the steps are fixed
            self.network_.fit(X, y)
        self.classes_ = self.network_.classes_
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.network_.predict_proba(X)
