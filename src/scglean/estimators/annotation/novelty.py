"""Cells of a type that the reference lacks.

One shallow cell rarely shows that it fits no known type, but a cluster of them does. So the query
is clustered by itself. A cluster is new if its own profile explains its cells far better than any
of the reference's, and next to no reference cell would be taken for one of its members.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from scglean.estimators.annotation.mixture import (
    cluster_cells,
    log_sum_exp,
    own_profile_log_likelihood,
    profile_log_likelihood,
    smoothed_means,
)

_MIN_CELLS = 3
#: The reference may account for at most this share of a new cluster's more typical half.
_MAX_ACCOUNTED_FOR = 0.04
#: The log-odds in favour of a new cluster, once there is one: a wrong label is worse than none.
_NOVELTY_MARGIN = 2.0


class QueryClusters:
    """Clusters of the query's cells, each with a profile, found without the reference."""

    def __init__(self, query: np.ndarray, n_types: int, rng: np.random.Generator) -> None:
        totals = query.sum(1, keepdims=True)
        prior = 0.1 * query.mean(0) + 0.01
        n_clusters = int(np.clip(len(query) // 15, 1, max(20, 2 * n_types)))
        labels = cluster_cells(np.log1p(query * (np.median(totals) / totals)), n_clusters, rng)
        for _ in range(3):
            nearest = profile_log_likelihood(query, smoothed_means(query, labels, prior)).argmax(1)
            labels = np.unique(nearest, return_inverse=True)[1]
        self.query = query
        self.labels = labels
        self.sizes = np.bincount(labels)
        self.prior = prior
        self.profiles = smoothed_means(query, labels, prior)
        # Each cell is left out of its own profile, or any small cluster would look new.
        sizes = self.sizes[labels, None]
        without_cell = np.maximum((self.profiles[labels] * (sizes + 1) - query) / sizes, 1e-3)
        self.log_likelihood = own_profile_log_likelihood(query, without_cell)

    def gains(self, known: np.ndarray) -> np.ndarray:
        """Return each cluster's median log-likelihood ratio of its own profile to the best ``known`` one."""
        gain = self.log_likelihood - profile_log_likelihood(self.query, known).max(1)
        return np.array([np.median(gain[self.labels == label]) for label in range(len(self.sizes))])

    def margins(self, known: np.ndarray, types: np.ndarray) -> np.ndarray:
        """Return, for each cluster, the log-likelihood by which the nearest type leads the next.

        ``types`` holds the type of each of the ``known`` profiles.
        """
        fit = profile_log_likelihood(self.query, known)
        by_type = np.column_stack([fit[:, types == code].max(1) for code in np.unique(types)])
        behind = by_type.max(1, keepdims=True) - by_type
        medians = np.sort(
            [np.median(behind[self.labels == label], axis=0) for label in range(len(self.sizes))]
        )
        return medians[:, 1] - medians[:, 0]

    def background(self, known: np.ndarray) -> float:
        """Return the gain of the better explained cells: about -1 if the query is like the reference."""
        return float(np.quantile(self.gains(known)[self.labels], 0.3))

    def cell_weights(self, known: np.ndarray) -> np.ndarray:
        """Return a weight for each cell, so that efficiencies are not bent to explain a new type."""
        return 1 / (1 + (np.maximum(self.gains(known), 0)[self.labels] / 2) ** 2)


#: The reference as an assay measures it: profiles, simulated cells, and those cells' shares of the query.
SimulatedReference = tuple[np.ndarray, np.ndarray, np.ndarray]


def new_clusters(
    clusters: QueryClusters,
    types: np.ndarray,
    cell_weights: np.ndarray,
    measure: Callable[[np.ndarray], SimulatedReference],
) -> np.ndarray:
    """Flag the new clusters. ``measure`` fits the assay with some cell weights, and simulates it."""

    def judge(known: np.ndarray, simulated: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each cluster's gain, and the share of its typical half that the reference explains."""
        gains = clusters.gains(known)
        as_known = profile_log_likelihood(simulated, known).max(1, keepdims=True)
        alike = profile_log_likelihood(simulated, clusters.profiles) - as_known > gains
        return gains, len(clusters.query) * (shares @ alike) / (clusters.sizes / 2)

    known, simulated, shares = measure(cell_weights)
    gains, accounted_for = judge(known, simulated, shares)
    # Another donor or condition moves every type a little, which raises the threshold.
    threshold = np.clip(5 + 3 * clusters.background(known), 2, max(12, clusters.query.shape[1] / 4))
    is_new = (gains > threshold) & (accounted_for < _MAX_ACCOUNTED_FOR) & (clusters.sizes >= _MIN_CELLS)
    # A cluster that is a little off one type, and far off every other, is that type in another state.
    is_new &= gains > clusters.margins(known, types) / 4
    # A new type can bend the efficiencies of a known one's markers, which then looks new itself.
    for suspect in np.argsort(gains):
        if is_new[suspect]:
            is_fitted = ~is_new[clusters.labels] | (clusters.labels == suspect)
            gains, accounted_for = judge(*measure(is_fitted))
            is_new[suspect] = gains[suspect] > threshold / 2 and accounted_for[suspect] < _MAX_ACCOUNTED_FOR
    return is_new


class Novelty:
    """Flags the cells that belong to a new cluster, or that alone fit far worse than any known cell."""

    def __init__(
        self,
        clusters: QueryClusters,
        is_new: np.ndarray,
        known: np.ndarray,
        weights: np.ndarray,
        simulated: np.ndarray,
    ) -> None:
        query = clusters.query
        self.known = known
        self.log_weights = np.log(weights) + max(clusters.background(known), 0)
        self.new = clusters.profiles[is_new]
        self.new_shares = clusters.sizes[is_new] / len(query)
        as_known = log_sum_exp(profile_log_likelihood(query, known) + self.log_weights)
        for _ in range(5 if is_new.any() else 0):  # EM: a new type's shallow cells sit in other clusters
            as_new = profile_log_likelihood(query, self.new) + np.log(self.new_shares)
            joint = np.column_stack([as_new, as_known])
            members = softmax(joint, axis=1)[:, :-1]
            self.new = (members.T @ query + clusters.prior) / (members.sum(0)[:, None] + 1)
            self.new_shares = members.mean(0) + 1e-9
        of_reference = _deviance(simulated, profile_log_likelihood(simulated, known).max(1))
        of_query = _deviance(query, profile_log_likelihood(query, known).max(1))
        self.max_deviance = max(1.5 * np.quantile(of_reference, 0.999), 3 * np.median(of_query))

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        known = profile_log_likelihood(counts, self.known)
        unknown = _deviance(counts, known.max(1)) > self.max_deviance
        if len(self.new):
            as_new = log_sum_exp(profile_log_likelihood(counts, self.new) + np.log(self.new_shares))
            unknown |= as_new + _NOVELTY_MARGIN > log_sum_exp(known + self.log_weights)
        return unknown


def _deviance(counts: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
    """Return half the deviance: how far each cell's log-likelihood falls short of a perfect fit."""
    return own_profile_log_likelihood(counts, counts + 1e-6) - log_likelihood
