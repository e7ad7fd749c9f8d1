"""95% intervals for held-out scores.

The variance is that of drawing the rows: the sum of their squared influences or, if that is larger, of those
of the units that were held out whole. Cross-validation adds to it, because each row also helps to train the
models that score the others. That doubles the variance where a model is all noise. As the signal comes to
decide the model, the addition fades, but for the luck of which genes were selected.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from scglean.estimators.evaluation.scores import Score

#: Factors on the variance: of a model that is all noise, and of a clear signal in genes that were selected.
#: They were set in simulations, and benchmarks/coverage.py measures the result.
_NOISE_INFLATION = 2.2
_SELECTION_INFLATION = 1.9
#: The AUC's distance from chance, in standard errors, at which the factor is halfway between those.
_HALFWAY_Z = 10.0
_NORMAL_CRITICAL = 1.96


@dataclass(frozen=True)
class Intervals:
    """The intervals of any score of some rows."""

    units: np.ndarray
    n_classes: int
    n_units: int
    n_unit_means: int  #: the means that the spread of the units is taken around
    n_rows: float  #: a mean over classes is as uncertain as one share of so many rows
    n_trials: float  #: the same in units, where each unit is of one class

    @classmethod
    def of(cls, classes: np.ndarray, units: np.ndarray) -> "Intervals":
        """Take each row's class and its unit: an independent sample, or a group that was held out whole."""
        classes = np.unique(classes, return_inverse=True)[1]
        units = np.unique(units, return_inverse=True)[1]
        n_classes = int(classes.max()) + 1
        n_units = int(units.max()) + 1
        unit_classes = np.unique(units * n_classes + classes) % n_classes
        n_rows = _effective_size(np.bincount(classes))
        are_cohorts = len(unit_classes) >= 1.5 * n_units
        if are_cohorts:
            return cls(units, n_classes, n_units, 1, n_rows, n_rows)
        return cls(units, n_classes, n_units, n_classes, n_rows, _effective_size(np.bincount(unit_classes)))

    def of_class(self, is_member: np.ndarray) -> "Intervals":
        """Return the intervals for a score of the members of one class."""
        n_rows = int(is_member.sum())
        units = np.unique(self.units[is_member], return_inverse=True)[1]
        n_units = int(units.max()) + 1
        return Intervals(units, 1, n_units, 1, n_rows, n_rows if self.n_trials == self.n_rows else n_units)

    def inflation(self, auc: Score, *, is_selected: bool) -> float:
        """Return the factor that cross-validation puts on the variance of a model with this AUC."""
        variance, _ = self._variance(auc)
        squared_z = np.nan_to_num(max(auc.value - 0.5, 0) ** 2 / max(variance, 1e-12))
        least = _SELECTION_INFLATION if is_selected else 1.0
        return float(least + (_NOISE_INFLATION - least) / (1 + squared_z / _HALFWAY_Z**2))

    def of_share(self, score: Score, inflation: float = 1.0) -> tuple[float, float]:
        """Return Wilson's interval, for a score between 0 and 1.

        A nearly perfect score has too few errors to show its spread, and gets the interval of its trials.
        """
        variance, critical = self._variance(score)
        spread = max(score.value * (1 - score.value), 0)
        prior = np.exp(-self.n_trials * spread) / self.n_trials
        # Wilson's z²/n, with the n that would give this variance.
        width = critical**2 * inflation * variance + prior * _NORMAL_CRITICAL**2 / self.n_trials
        width /= spread + prior
        centre = (score.value + width / 2) / (1 + width)
        half = np.sqrt(width * spread + width**2 / 4) / (1 + width)
        return float(np.clip(centre - half, 0, score.value)), float(np.clip(centre + half, score.value, 1))

    def of_difference(self, difference: Score, inflation: float) -> tuple[float, float]:
        """Return Student's interval for a paired difference."""
        variance, critical = self._variance(difference)
        half = critical * np.sqrt(inflation * variance)
        return max(difference.value - half, -1), min(difference.value + half, 1)

    def _variance(self, score: Score) -> tuple[float, float]:
        """Return the variance, and Student's critical value for Satterthwaite's degrees of freedom."""
        row_freedom = max(self.n_rows - self.n_classes, 1)
        of_rows = np.sum(score.influence**2) * self.n_rows / row_freedom
        unit_freedom = max(self.n_units - self.n_unit_means, 1)
        of_units = np.sum(np.bincount(self.units, score.influence) ** 2) * self.n_units / unit_freedom
        excess = max(of_units - of_rows, 0)
        variance = of_rows + excess
        uncertainty = of_rows**2 / row_freedom + excess**2 / unit_freedom
        freedom = max(variance**2 / uncertainty, 1) if uncertainty > 0 else row_freedom
        return float(variance), float(stats.t.ppf(0.975, freedom))


def _effective_size(class_sizes: np.ndarray) -> float:
    return float(len(class_sizes) ** 2 / (1 / class_sizes).sum())
