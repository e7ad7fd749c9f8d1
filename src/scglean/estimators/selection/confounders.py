"""Sites and clinical variables: what a gene must add to, and how their effects are taken out of it."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, stats

from scglean._matrix.moments import mean_and_variance


@dataclass(frozen=True)
class Confounders:
    """Each sample's site and covariates."""

    sites: np.ndarray  #: (n_samples,) codes; all 0 without sites
    covariates: np.ndarray  #: (n_samples, n_covariates), which may be none

    @classmethod
    def none(cls, n_samples: int) -> "Confounders":
        """One site, and no covariates."""
        return cls(np.zeros(n_samples, dtype=np.int64), np.empty((n_samples, 0)))

    def __getitem__(self, rows: np.ndarray) -> "Confounders":
        return Confounders(self.sites[rows], self.covariates[rows])

    @property
    def has_sites(self) -> bool:
        return bool(np.ptp(self.sites))

    @property
    def has_covariates(self) -> bool:
        return self.covariates.shape[1] > 0

    @property
    def design(self) -> np.ndarray:
        """The predictors of a regression: a column for each site, and then the covariates."""
        return np.column_stack([indicators(self.sites), self.covariates])

    def covariate_effects(self, values: np.ndarray) -> np.ndarray:
        """Return the (n_covariates, n_genes) slopes of the genes on the covariates, within the sites."""
        return (np.linalg.pinv(self.design) @ values)[len(np.unique(self.sites)) :]

    def site_effects(self, values: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return, for each site that has samples, the genes' levels in an even mix of the classes.

        They are fitted beside the classes' effects, so that a site rich in one class keeps that signal.
        """
        members = indicators(classes)
        predictors = np.column_stack([indicators(self.sites), members - 1 / members.shape[1]])
        return (np.linalg.pinv(predictors) @ values)[: len(np.unique(self.sites))]

    def removed_from(self, values: np.ndarray, classes: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Return all rows without the effects that the rows ``train`` show. Only their classes are read.

        A site that has no training rows is centred on its own mean.
        """
        training = self[train]
        values = values - self.covariates @ training.covariate_effects(values[train])
        levels = np.linalg.pinv(indicators(self.sites)) @ values
        sites, places = np.unique(self.sites, return_inverse=True)
        levels[np.isin(sites, training.sites)] = training.site_effects(values[train], classes[train])
        return (values - levels[places]).astype(np.float32)


def indicators(codes: np.ndarray) -> np.ndarray:
    """Return a column of 0 and 1 for each code that occurs."""
    return (codes[:, None] == np.unique(codes)).astype(np.float64)


def partial_f_test(
    values: sparse.csr_array, classes: np.ndarray, design: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's F statistic and p-value for the classes, given the predictors of ``design``.

    The predictors must span the constant. The residuals are not formed, so sparse values stay sparse.
    """
    given = linalg.orth(design)
    members = indicators(classes)
    added = linalg.orth(members - given @ (given.T @ members), rcond=1e-6)
    mean, variance = mean_and_variance(values)
    squares = len(classes) * (variance + mean**2)
    between = ((added.T @ values) ** 2).sum(axis=0)
    within = squares - ((given.T @ values) ** 2).sum(axis=0) - between
    n_free = max(len(classes) - given.shape[1] - added.shape[1], 1)
    statistic = between / np.maximum(within, 1e-9 * squares + 1e-30) * n_free / added.shape[1]
    return statistic, stats.f.sf(statistic, added.shape[1], n_free)
