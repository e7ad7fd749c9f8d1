"""The held-out predictions of one list of genes, and their scores with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scglean.estimators.evaluation.comparison import Comparison, cross
from scglean.estimators.evaluation.cross_validation import FoldResult
from scglean.estimators.evaluation.intervals import Intervals
from scglean.estimators.evaluation.scores import Score, confusion, f1_score, macro_auc, share_score


@dataclass(frozen=True)
class HeldOut:
    """Predictions for some rows. Each score is taken on all rows of a repeat, and averaged over repeats."""

    predictions: np.ndarray  #: (n_repeats, n_rows, n_classes)
    truth: np.ndarray
    weights: np.ndarray  #: for the AUC
    balanced_weights: np.ndarray  #: for the scores of predicted labels
    strata: np.ndarray
    intervals: Intervals
    is_selected: (
        bool | None
    )  #: whether each fold chose its own genes; None if one frozen model scored all rows

    @classmethod
    def of(
        cls, comparison: Comparison, folds: Sequence[FoldResult], predictions: Sequence[np.ndarray]
    ) -> "HeldOut":
        """Gather a prediction from each fold."""
        design = comparison.design
        gathered = np.zeros((folds[-1].repeat + 1, len(design.rows), len(design.classes.names)))
        for fold, predicted in zip(folds, predictions, strict=True):
            gathered[fold.repeat, fold.test] = predicted
        return cls(
            gathered,
            design.classes.codes,
            design.weights,
            comparison.balanced_weights,
            comparison.strata,
            comparison.intervals,
            is_selected=any(set(fold.selected) != set(folds[0].selected) for fold in folds),
        )

    @classmethod
    def of_probabilities(
        cls, comparison: Comparison, probabilities: np.ndarray, *, is_selected: bool | None
    ) -> "HeldOut":
        """Take one (n_rows, n_classes) prediction of all rows."""
        return cls(
            probabilities[None],
            comparison.design.classes.codes,
            comparison.design.weights,
            comparison.balanced_weights,
            comparison.strata,
            comparison.intervals,
            is_selected,
        )

    def __getitem__(self, rows: np.ndarray) -> "HeldOut":
        """Return the rows of one cohort. If it is a single unit, its intervals are about it alone."""
        units = self.intervals.units[rows]
        intervals = Intervals.of(self.truth[rows], units if np.ptp(units) else rows)
        weights = self.weights[rows]
        predictions = self.predictions[:, rows]
        strata = self.strata[rows]
        return HeldOut(predictions, self.truth[rows], weights, weights, strata, intervals, self.is_selected)

    def within(self, levels: np.ndarray) -> "HeldOut":
        """Return the same predictions, with the AUC taken within these levels too."""
        return replace(self, strata=cross(self.strata, levels))

    @cached_property
    def auc(self) -> Score:
        return Score.mean([macro_auc(self.truth, own, self.weights, self.strata) for own in self.predictions])

    @cached_property
    def f1(self) -> Score:
        return Score.mean([f1_score(self.truth, own, self.balanced_weights) for own in self.predictions])

    @property
    def confusion(self) -> np.ndarray:
        """The weight of each true class (rows) and predicted class, over all repeats."""
        return np.sum([confusion(self.truth, own, self.balanced_weights) for own in self.predictions], axis=0)

    def columns(self, metric: str) -> dict[str, float]:
        """Return ``"auc"`` or ``"f1"``, and the ends of its 95% interval."""
        score = getattr(self, metric)
        return with_interval(metric, score, self.intervals.of_share(score, self.inflation))

    def gain_over(self, other: "HeldOut", metric: str, name: str) -> dict[str, float]:
        """Return the paired difference in a metric, and the ends of its 95% interval, under ``name``."""
        difference = getattr(self, metric) - getattr(other, metric)
        inflation = max(self.inflation, other.inflation)
        return with_interval(name, difference, self.intervals.of_difference(difference, inflation))

    def recall_columns(self) -> dict[str, np.ndarray]:
        """Return each class's recall, and the ends of its 95% interval."""
        is_right = (self.predictions.argmax(axis=2) == self.truth).mean(axis=0)
        rows = []
        for code in np.unique(self.truth):
            members = self.truth == code
            score = share_score(is_right[members], self.balanced_weights[members])
            intervals = self.intervals.of_class(members)
            rows.append(with_interval("recall", score, intervals.of_share(score, self.inflation)))
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    @cached_property
    def inflation(self) -> float:
        """The factor that cross-validation puts on the variances."""
        if self.is_selected is None:
            return 1.0
        return self.intervals.inflation(self.auc, is_selected=self.is_selected)


def with_interval(name: str, score: Score, interval: tuple[float, float]) -> dict[str, float]:
    """Return a score and the ends of its interval, as the columns of a table."""
    return {name: score.value, f"{name}_low": interval[0], f"{name}_high": interval[1]}
