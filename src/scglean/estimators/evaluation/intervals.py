"""95% intervals for cross-validated scores.

Scores come as (n_repeats, 1 + n_folds, ...): that of all held-out predictions, then that without
each fold in turn. The folds' spread gives a jackknife variance. Folds share training rows, so it
is widened by Nadeau and Bengio's correction, which also keeps repeats from narrowing it to nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from scglean.estimators.evaluation.scores import known_mean


@dataclass(frozen=True)
class Estimate:
    """A cross-validated score."""

    value: np.ndarray
    variance: np.ndarray
    degrees_of_freedom: int

    @classmethod
    def of(cls, scores: np.ndarray, n_units: int) -> "Estimate":
        """Estimate a score and its variance. ``n_units`` is the number of independent samples or groups."""
        n_repeats = len(scores)
        n_folds = scores.shape[1] - 1
        squares = (scores[:, 1:] - known_mean(scores[:, 1:], 1)[:, None]) ** 2
        between_folds = n_folds * (n_folds - 1) * known_mean(squares, 1).mean(0)
        variance = between_folds * (1 / (n_folds * n_repeats) + 1 / (n_folds - 1))
        return cls(scores[:, 0].mean(0), variance, min(n_folds * n_repeats, n_units) - 1)

    def share_interval(self, n_samples: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's interval, for a score between 0 and 1.

        It is never narrower than ``n_samples`` independent trials allow, so that folds which all
        score 1 do not claim certainty.
        """
        spread = np.maximum(self.value * (1 - self.value), 0)
        by_folds = self._critical**2 * self.variance / np.maximum(spread, 1e-12)
        # Wilson's z²/n, with the n that would give the variance that the folds show.
        width = np.maximum(np.nan_to_num(by_folds), 1.96**2 / n_samples)
        centre = (self.value + width / 2) / (1 + width)
        half = np.sqrt(width * spread + width**2 / 4) / (1 + width)
        return np.clip(centre - half, 0, self.value), np.clip(centre + half, self.value, 1)

    def difference_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Student's interval, for a paired difference of such scores."""
        half = self._critical * np.sqrt(self.variance)
        return np.maximum(self.value - half, -1), np.minimum(self.value + half, 1)

    @property
    def _critical(self) -> float:
        return float(stats.t.ppf(0.975, self.degrees_of_freedom))
