"""What a clinician asks of probabilities: the ROC curve, calibration, sensitivity and specificity."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from scglean.estimators.evaluation.comparison import Comparison
from scglean.estimators.evaluation.held_out import HeldOut, with_interval
from scglean.estimators.evaluation.scores import share_score
from scglean.estimators.evaluation.tables import Rows, as_table

#: A calibration curve has a point for every so many samples, and between so many points.
_SAMPLES_PER_BIN = 15
_MIN_BINS = 2
_MAX_BINS = 10
_MAX_ROC_POINTS = 200
#: The distributions of so many genes are kept, by these quantiles. The extremes would be single patients.
N_BOXED_GENES = 8
_BOX_QUANTILES = {"low": 0.1, "q1": 0.25, "median": 0.5, "q3": 0.75, "high": 0.9}


def describe_performance(
    comparison: Comparison, probabilities: np.ndarray, called: np.ndarray, *, is_cross_validated: bool
) -> dict[str, Any]:
    """Return the tables of ``performance``, ``classes``, ``roc``, ``calibration`` and any ``cohorts``.

    ``called`` is each row's predicted class, or -1 for none, which counts as wrong.
    """
    design = comparison.design
    truth = design.classes.codes
    weights = comparison.balanced_weights
    is_selected = True if is_cross_validated else None
    held_out = HeldOut.of_probabilities(comparison, probabilities, is_selected=is_selected)
    equal_classes = weights / np.bincount(truth, weights)[truth]
    classes = []
    curves = []
    bins = []
    slopes = []
    for code in np.unique(truth):
        name = {"group": design.classes.names[code]}
        is_member = truth == code
        own = probabilities[:, code]
        row = name | {"n_samples": is_member.sum()}
        row |= _share(held_out, "sensitivity", called == code, is_member)
        classes.append(row | _share(held_out, "specificity", (called != code) & (called >= 0), ~is_member))
        false_rates, true_rates, _ = roc_curve(is_member, own, sample_weight=weights)
        kept = np.unique(np.linspace(0, len(true_rates) - 1, _MAX_ROC_POINTS).round().astype(int))
        curves.append(name | {"false_positive_rate": false_rates[kept], "sensitivity": true_rates[kept]})
        bins.append(name | _calibration_bins(is_member, own, equal_classes))
        slopes.append(calibration_slope(is_member, own, equal_classes))
    summary = held_out.columns("auc") | {
        "balanced_accuracy": float(as_table(classes)["sensitivity"].mean()),
        "calibration_slope": float(pd.Series(slopes).dropna().median()),
        "n_samples": len(truth),
    }
    tables = {
        "classes": classes,
        "roc": curves,
        "calibration": bins,
        "cohorts": _cohorts(comparison, held_out, called),
    }
    return {"performance": summary} | {name: as_table(rows) for name, rows in tables.items() if rows}


def calibration_slope(is_member: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """Return Cox's slope: 1 if the probabilities are right, and less if they are too sure.

    It is NaN if they separate the classes completely, since any slope then fits worse than a larger one.
    """
    if probabilities[is_member].min() >= probabilities[~is_member].max():
        return np.nan
    log_odds = logit(probabilities.clip(1e-9, 1 - 1e-9))[:, None]
    model = LogisticRegression(C=1e6).fit(log_odds, is_member, sample_weight=weights / weights.mean())
    return float(model.coef_[0, 0])


def gene_boxes(values: np.ndarray, classes: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Return the quantiles of the first genes (``rank``) in each class (``group``)."""
    rows = []
    for rank, gene in enumerate(values.T[:N_BOXED_GENES], start=1):
        for code in np.unique(classes):
            quantiles = pd.Series(gene[classes == code]).quantile(list(_BOX_QUANTILES.values()))
            rows.append(
                {"rank": rank, "group": names[code], **dict(zip(_BOX_QUANTILES, quantiles, strict=True))}
            )
    return as_table(rows)


def _share(held_out: HeldOut, name: str, is_right: np.ndarray, rows: np.ndarray) -> Rows:
    score = share_score(is_right[rows], held_out.balanced_weights[rows])
    return with_interval(name, score, held_out.intervals.of_class(rows).of_share(score, held_out.inflation))


def _calibration_bins(is_member: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Rows:
    n_bins = int(np.clip(len(weights) // _SAMPLES_PER_BIN, _MIN_BINS, _MAX_BINS))
    order = np.argsort(probabilities, kind="stable")
    places = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum() * n_bins
    bins = [order[places.astype(int) == place] for place in np.unique(places.astype(int))]
    return {
        "probability": np.array([np.average(probabilities[rows], weights=weights[rows]) for rows in bins]),
        "observed": np.array([np.average(is_member[rows], weights=weights[rows]) for rows in bins]),
        "n_samples": np.array([len(rows) for rows in bins]),
    }


def _cohorts(comparison: Comparison, held_out: HeldOut, called: np.ndarray) -> list[Rows]:
    if comparison.cohorts is None:
        return []
    table = []
    for name, rows in pd.Series(called).groupby(comparison.cohorts, observed=True).indices.items():
        truth = held_out.truth[rows]
        accuracy = pd.Series(called[rows] == truth).groupby(truth).mean().mean()
        row = {"cohort": name, "n_samples": len(rows), **held_out[rows].columns("auc")}
        table.append(row | {"balanced_accuracy": accuracy})
    return table
