"""Cells and types as profiles that two technologies can be compared in.

A cell's profile is the square root of each gene's share of its counts. Standardising each gene within its
own data set then removes the gene's efficiency, which can differ tenfold between assays.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from scglean._matrix.moments import group_means, group_moments

#: This share of the mean variance is added to each gene's, so that a gene seen in a few cells stays small.
_VARIANCE_FLOOR = 0.4
#: The same for the mean count, in the weights of a cell's total.
_MEAN_FLOOR = 0.2
#: Two types differ if their distance is so many standard deviations above that of chance.
_CHANCE_DEVIATIONS = 3


def gene_weights(counts: np.ndarray) -> np.ndarray:
    """Weigh each gene by one over the root of its mean, so that no abundant gene makes a cell's total."""
    means = counts.mean(axis=0, dtype=np.float64)
    return ((means + _MEAN_FLOOR * means.mean()) ** -0.5).astype(np.float32)


def root_shares(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (n_cells, n_genes) profiles. That of a cell without counts is zero."""
    shares = counts * weights
    totals = shares.sum(axis=1, keepdims=True)
    shares /= np.where(totals > 0, totals, 1)
    return np.sqrt(shares, out=shares)


def floored_root(squares: np.ndarray) -> np.ndarray:
    """Return a scale for each gene from its square, such as a standard deviation from a variance."""
    return np.sqrt(squares + _VARIANCE_FLOOR * squares.mean() + 1e-12)


@dataclass(frozen=True)
class Standardiser:
    """Turns the query's counts into z-scores of its profiles."""

    weights: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray) -> "Standardiser":
        """Learn the weights and moments from a sample of cells."""
        weights = gene_weights(counts)
        profiles = root_shares(counts, weights)
        mean = profiles.mean(axis=0, dtype=np.float64)
        deviation = floored_root(profiles.var(axis=0, dtype=np.float64))
        return cls(weights, mean.astype(np.float32), deviation.astype(np.float32))

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        z_scores = root_shares(counts, self.weights)
        z_scores -= self.mean
        z_scores /= self.deviation
        return z_scores

    def profiles(self, z_scores: np.ndarray) -> np.ndarray:
        """Undo the standardisation."""
        return z_scores * self.deviation + self.mean


@dataclass(frozen=True)
class ReferenceTypes:
    """The reference's types. Each array has a row for each type and a column for each gene."""

    means: np.ndarray  #: of the profiles
    variances: np.ndarray
    shares: np.ndarray  #: each gene's mean share of a cell's counts, without weights
    sizes: np.ndarray  #: (n_types,) numbers of cells

    @classmethod
    def of(cls, counts: np.ndarray, profiles: np.ndarray, types: np.ndarray) -> "ReferenceTypes":
        """Summarise cells that all have counts. Every type from 0 to the largest must have some."""
        sizes = np.bincount(types)
        means, variances = group_moments(profiles, types, len(sizes))
        shares = group_means(normalize(counts, norm="l1"), types, len(sizes))
        return cls(means, variances, shares, sizes)

    @property
    def usual_mix(self) -> np.ndarray:
        """Proportions to expect before the query is seen: between the reference's own and equal ones."""
        roots = np.sqrt(self.sizes)
        return roots / roots.sum()

    def moments(self, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each gene's mean and floored standard deviation in cells of these proportions."""
        mean = mix @ self.means
        variance = mix @ (self.variances + (self.means - mean) ** 2)
        return mean, floored_root(variance)

    def are_alike(self) -> np.ndarray:
        """Flag the (n_types, n_types) pairs that differ in these genes by no more than their sampling."""
        deviation = floored_root(self.usual_mix @ self.variances)
        squared_errors = (self.variances / deviation**2).sum(axis=1) / self.sizes
        by_chance = squared_errors + squared_errors[:, None]
        limit = by_chance * (1 + _CHANCE_DEVIATIONS * np.sqrt(2 / len(deviation)))  # as for a χ²
        return euclidean_distances(self.means / deviation, squared=True) <= limit

    def standardised(self, profiles: np.ndarray) -> np.ndarray:
        """Return z-scores for the usual mix. This is the space that types are compared in."""
        mean, deviation = self.moments(self.usual_mix)
        return (profiles - mean) / deviation

    def alignment(self, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gain and offset that bring z-scores of a query of this ``mix`` into that space.

        Z-scores depend on which types a data set holds: among nine tumour cells in ten, a tumour marker
        is near 0. The reference says how far that moved each gene.
        """
        mean, deviation = self.moments(mix)
        _, usual_deviation = self.moments(self.usual_mix)
        return deviation / usual_deviation, self.standardised(mean)
