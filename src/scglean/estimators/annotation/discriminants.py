"""Linear classifiers of single cells: one that the reference trains, and one that the query trains itself."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from scglean.estimators.annotation.profiles import ReferenceTypes

#: The covariance within types is shrunk by so many times its mean variance. The reference's needs more,
#: since it is used on another data set.
_REFERENCE_SHRINKAGE = 3
_QUERY_SHRINKAGE = 1
#: The query is aligned for its estimated proportions, with this share of the usual ones.
_USUAL_SHARE = 0.1
#: The reference's classifier has a weight of 1 where the genes' levels have these odds, R² / (1 - R²).
#: Imaging assays have about 0.5, and two runs of one technology 5 or more.
_EVEN_ODDS = 3
_TRUST_EXPONENT = 1.5
#: This share of the median gene's level is added before taking logarithms.
_PSEUDO_LEVEL = 0.1


@dataclass(frozen=True)
class Discriminant:
    """Log-likelihoods of the types that are linear in a cell's values."""

    slopes: np.ndarray  #: (n_genes, n_types)
    intercepts: np.ndarray  #: (n_types,)

    @classmethod
    def of(cls, means: np.ndarray, covariance: np.ndarray, shrinkage: float) -> "Discriminant":
        """Fit a linear discriminant analysis to the types' means and their shared covariance."""
        ridge = shrinkage * max(np.trace(covariance) / len(covariance), 1e-6) * np.eye(len(covariance))
        slopes = solve((covariance + ridge) / (1 + shrinkage), means.T, assume_a="pos")
        return cls(slopes, -(slopes * means.T).sum(axis=0) / 2)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values @ self.slopes.astype(np.float32) + self.intercepts.astype(np.float32)


def reference_discriminant(
    residuals: np.ndarray, types: ReferenceTypes, mix: np.ndarray, trust: float
) -> Discriminant:
    """Return the reference's classifier for the query's z-scores, weighted by ``trust``.

    ``residuals`` are the reference's standardised cells, less the means of their types.
    """
    covariance = (residuals.T @ residuals).astype(np.float64)
    covariance /= max(np.trace(covariance) / len(covariance), 1e-6)
    fitted = Discriminant.of(types.standardised(types.means), covariance, _REFERENCE_SHRINKAGE)
    gain, offset = types.alignment((1 - _USUAL_SHARE) * mix + _USUAL_SHARE * types.usual_mix)
    slopes = gain[:, None] * fitted.slopes
    intercepts = offset @ fitted.slopes + fitted.intercepts
    return Discriminant(trust * slopes, trust * intercepts)


def reference_trust(query_shares: np.ndarray, expected_shares: np.ndarray) -> float:
    """Say how far the reference's fine differences carry over, from how well the genes' levels agree."""
    pseudo_level = _PSEUDO_LEVEL * np.median(query_shares)
    levels = np.log(np.stack([query_shares, expected_shares]) + pseudo_level)
    if np.ptp(levels, axis=1).min() == 0:
        return 0.0
    r_squared = max(np.corrcoef(levels)[0, 1], 0) ** 2
    odds = r_squared / (1.001 - r_squared)
    return float((odds / _EVEN_ODDS) ** _TRUST_EXPONENT)


def query_discriminant(points: np.ndarray, scatter: np.ndarray, probabilities: np.ndarray) -> Discriminant:
    """Fit a classifier to the query's cells and their present probabilities. ``scatter`` is points' Gram.

    It learns each type as this assay shows it, spillover and failed probes included.
    """
    n_cells = probabilities.sum(axis=0, dtype=np.float64)
    means = (probabilities.T @ points) / (n_cells[:, None] + 1e-6)
    covariance = (scatter - (means.T * n_cells) @ means) / len(points)
    return Discriminant.of(means, covariance, _QUERY_SHRINKAGE)
