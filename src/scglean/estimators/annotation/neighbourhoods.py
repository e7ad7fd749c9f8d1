"""Small groups of similar query cells, whose means are nearly free of the noise of single cells."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from scglean._matrix.moments import group_moments, group_sums

_N_COMPONENTS = 20
#: There is a neighbourhood for so many cells, up to a number that keeps the pass over all cells cheap.
_CELLS_EACH = 12
_MIN_NEIGHBOURHOODS = 24
_MAX_NEIGHBOURHOODS = 400
_N_ITERATIONS = 5
#: Widths of the kernels that pool neighbourhoods, in typical distances from a cell to its own.
_MEMBERSHIP_WIDTH = 1 / 3
_SURROUNDINGS_WIDTH = 0.7
#: Smaller exponents would give denormal numbers, which are very slow.
_MIN_EXPONENT = -30


@dataclass(frozen=True)
class Neighbourhoods:
    """Centres of spherical k-means on the query's principal components."""

    components: np.ndarray  #: (n_genes, n_components)
    centres: np.ndarray  #: (n_neighbourhoods, n_components) of unit length
    radius: float  #: the median cosine distance from a cell to its centre
    means: np.ndarray  #: (n_neighbourhoods, n_genes) z-scores
    variances: np.ndarray  #: of the same
    sizes: np.ndarray  #: (n_neighbourhoods,) numbers of sampled cells

    @classmethod
    def of(cls, z_scores: np.ndarray, rng: np.random.Generator) -> "Neighbourhoods":
        """Group a sample of the query's cells."""
        seed = int(rng.integers(2**31))
        n_components = min(_N_COMPONENTS, *z_scores.shape)
        components = randomized_svd(normalize(z_scores), n_components, n_iter=3, random_state=seed)[2].T
        points = normalize(z_scores @ components)
        n_wanted = np.clip(len(points) // _CELLS_EACH, _MIN_NEIGHBOURHOODS, _MAX_NEIGHBOURHOODS)
        centres, members = spherical_k_means(points, min(n_wanted, len(points)), rng)
        distances = 1 - (points * centres[members]).sum(axis=1)
        radius = max(float(np.median(distances)), 1e-3)
        means, variances = group_moments(z_scores, members, len(centres))
        return cls(components, centres, radius, means, variances, np.bincount(members))

    def memberships(self, z_scores: np.ndarray) -> np.ndarray:
        """Return each cell's (n_cells, n_neighbourhoods) weights, which sum to 1."""
        points = z_scores @ self.components
        lengths = np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
        points /= lengths * np.float32(_MEMBERSHIP_WIDTH * self.radius)
        weights = points @ self.centres.T
        weights -= weights.max(axis=1, keepdims=True)
        np.exp(np.maximum(weights, _MIN_EXPONENT, out=weights), out=weights)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def pooled_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each neighbourhood's means and variances with its surroundings, for still less noise."""
        distances = 1 - self.centres @ self.centres.T
        closeness = np.exp(np.maximum(-distances / (_SURROUNDINGS_WIDTH * self.radius), _MIN_EXPONENT))
        weights = normalize(closeness * self.sizes, norm="l1")
        return weights @ self.means, weights @ self.variances


def spherical_k_means(
    points: np.ndarray, n_groups: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Group points of unit length by their angles. Return the centres and each point's, with none empty."""
    centres, _ = kmeans_plusplus(points, n_groups, random_state=int(rng.integers(2**31)), n_local_trials=2)
    for _ in range(_N_ITERATIONS):
        nearest = (points @ centres.T).argmax(axis=1)
        _, members = np.unique(nearest, return_inverse=True)
        centres = normalize(group_sums(points, members, members.max() + 1)).astype(np.float32)
    return centres, members
