"""The weights of the genes, the model of the covariates, and the calibration that joins them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression

from scglean._matrix.moments import group_means

#: The genes' log odds are multiplied by a factor within these limits. The lower keeps the samples' order.
_MIN_FACTOR = 1e-3
_MAX_FACTOR = 100.0
#: Platt's targets add one wrong sample to each class. That much left good signatures far too timid.
_DOUBT = 0.1
#: Odds below this, beside those of the likeliest class, are lost in rounding and slow to compute.
_MIN_LOGIT = -50


@dataclass(frozen=True)
class Discriminant:
    """Fisher's linear discriminant for equally common classes."""

    means: np.ndarray  #: (n_classes, n_genes)
    weights: np.ndarray  #: (n_classes, n_genes)

    @classmethod
    def fit(
        cls, values: np.ndarray, classes: np.ndarray, n_classes: int, noise: np.ndarray
    ) -> "Discriminant":
        """Fit it with each gene's variance doubled and raised by ``noise``.

        Weights that lean on the correlations of one cohort do not carry over to the next.
        """
        means = group_means(values, classes, n_classes)
        residuals = values - means[classes]
        covariance = residuals.T @ residuals / len(values)
        covariance += np.diag(np.diag(covariance) + noise)
        return cls(means, np.linalg.solve(covariance, means.T).T)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return (n_samples, n_classes) log odds, up to a constant. A missing gene gives no evidence."""
        return np.nan_to_num(values) @ self.weights.T - ~np.isnan(values) @ (self.weights * self.means).T / 2


def fit_covariates(covariates: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the (n_classes, 1 + n_covariates) intercepts and slopes of a balanced logistic regression."""
    coefficients = np.zeros((n_classes, 1 + covariates.shape[1]))
    if covariates.shape[1] and np.ptp(classes):
        model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(covariates, classes)
        fitted = np.column_stack([model.intercept_, model.coef_])
        coefficients[model.classes_] = np.vstack([-fitted, fitted]) / 2 if len(fitted) == 1 else fitted
    return coefficients


def covariate_log_odds(coefficients: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Apply the result of :func:`fit_covariates`."""
    return coefficients[:, 0] + covariates @ coefficients[:, 1:].T


def calibrate(log_odds: np.ndarray, offsets: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """Return the factor on held-out ``log_odds`` that fits best beside the ``offsets``, and its log loss.

    The classes count alike. The targets fall short of 1, so that classes which are wholly apart in a few
    dozen samples give no certainty.
    """
    n_classes = log_odds.shape[1]
    sizes = np.bincount(classes)[classes]
    doubt = (_DOUBT / (sizes + 2))[:, None]
    targets = np.where(classes[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))
    targets *= (len(classes) / len(np.unique(classes)) / sizes)[:, None]

    weights = targets.sum(axis=1)
    of_targets = np.vdot(targets, log_odds), np.vdot(targets, offsets)
    # NumPy sums far faster along a long axis, so the classes become the rows.
    by_class = np.ascontiguousarray(log_odds.T), np.ascontiguousarray(offsets.T)

    def loss(log_factor: float) -> float:
        factor = np.exp(log_factor)
        logits = factor * by_class[0] + by_class[1]
        highest = logits.max(axis=0)
        log_totals = np.log(np.exp(np.maximum(logits - highest, _MIN_LOGIT)).sum(axis=0)) + highest
        return (weights @ log_totals - factor * of_targets[0] - of_targets[1]) / len(classes)

    best = minimize_scalar(loss, bounds=np.log([_MIN_FACTOR, _MAX_FACTOR]), options={"xatol": 1e-3})
    return float(np.exp(best.x)), float(best.fun)
