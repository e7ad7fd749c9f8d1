"""Which held-out rows are compared with each other: those of one site, cohort and clinical risk."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from scglean._labels.classes import MIN_CLASS_SIZE
from scglean.estimators.evaluation.intervals import Intervals
from scglean.estimators.evaluation.study import Design
from scglean.estimators.selection.confounders import indicators

#: Five strata remove nine tenths of the bias from a continuous confounder (Cochran 1968).
N_RISK_STRATA = 5


@dataclass(frozen=True)
class Comparison:
    """A design, with the strata within which its rows are ranked."""

    design: Design
    cohorts: pd.Categorical | None  #: the groups that get a score of their own
    risks: np.ndarray  #: each row's stratum of what its covariates predict

    @classmethod
    def of(cls, design: Design, groups: pd.Categorical | None, sites: pd.Categorical | None) -> "Comparison":
        """Take the ``groups`` of ``split_by`` and the ``sites``, for the rows of the design.

        Held-out groups are cohorts if most rows are in one that has several members of two classes.
        """
        classes = design.classes.codes
        cohorts = sites
        if groups is not None:
            n_classes = (pd.crosstab(groups.codes, classes) >= MIN_CLASS_SIZE).sum(axis=1)
            if np.isin(groups.codes, n_classes.index[n_classes >= 2]).mean() > 0.5:
                cohorts = groups
        return cls(design, cohorts, _risk_strata(design.confounders.covariates, classes))

    def across_risks(self) -> "Comparison":
        """Return the comparison for models that read the covariates too."""
        return replace(self, risks=np.zeros_like(self.risks))

    @cached_property
    def strata(self) -> np.ndarray:
        """Each row's stratum, as a code."""
        strata = cross(self.design.confounders.sites, self.risks)
        return strata if self.cohorts is None else cross(strata, self.cohorts.codes)

    @cached_property
    def balanced_weights(self) -> np.ndarray:
        """Weights under which a site or a risk says little of the class, for the scores of predicted labels.

        A row counts by the share of its stratum that is of other classes. Each class keeps its total.
        """
        design = self.design
        classes = design.classes.codes
        strata = cross(design.confounders.sites, self.risks)
        cells = cross(strata, classes)
        own_share = np.bincount(cells, design.weights)[cells] / np.bincount(strata, design.weights)[strata]
        weights = design.weights * np.maximum(1 - own_share, 1e-6)
        return weights * (np.bincount(classes, design.weights) / np.bincount(classes, weights))[classes]

    @cached_property
    def intervals(self) -> Intervals:
        return Intervals.of(self.design.classes.codes, self.design.units)


def cross(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return a code from 0 for each combination of two codes."""
    return np.unique(one.astype(np.int64) * (int(other.max()) + 1) + other, return_inverse=True)[1]


def quantile_strata(values: np.ndarray) -> np.ndarray:
    """Cut numbers into strata of about equal size. Equal numbers stay together."""
    return ((rankdata(values) - 0.5) * N_RISK_STRATA / len(values)).astype(np.int64)


def _risk_strata(covariates: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Cut the rows by the main axis of the classes' regression on the covariates."""
    if not covariates.shape[1]:
        return np.zeros(len(classes), dtype=np.int64)
    centred = covariates - covariates.mean(axis=0)
    fitted = centred @ (np.linalg.pinv(centred) @ indicators(classes))
    main_axis = np.linalg.svd(fitted, full_matrices=False)[2][0]
    return quantile_strata((fitted @ main_axis).round(9))
