"""How the query's technology differs from the reference's, learnt without the query's labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from scglean.estimators.annotation.mixture import DISPERSION, SCALES, log_likelihood_by_scale

#: The prior standard deviation of the genes' log efficiencies.
_EFFICIENCY_PRIOR_STD = 0.8
_N_ITERATIONS = 20
_MAX_SPILLOVER = 0.3


@dataclass(frozen=True)
class Assay:
    """A query cell of profile μ has the mean ``scale * (efficiency * μ + spillover * ambient)``."""

    efficiency: np.ndarray  #: (n_genes,)
    spillover: float  #: what a cell holds of its neighbours, in average cells
    ambient: np.ndarray  #: (n_genes,) the query's average cell
    weights: np.ndarray  #: (n_profiles,) their shares of the query
    scale_weights: np.ndarray  #: (n_scales,)

    @property
    def estimated_spillover(self) -> float:
        """The spillover, or NaN if the fit hit its limit, as it does for differences the model lacks."""
        return self.spillover if self.spillover < _MAX_SPILLOVER else np.nan

    @property
    def log_scale_moments(self) -> tuple[float, float]:
        """The mean and variance of the cells' log scales."""
        centre = self.scale_weights @ np.log(SCALES)
        return centre, self.scale_weights @ (np.log(SCALES) - centre) ** 2

    def means(self, profiles: np.ndarray) -> np.ndarray:
        """Return the reference's profiles as this assay would measure them."""
        return self.efficiency * profiles + self.spillover * self.ambient

    def simulate(
        self, counts: np.ndarray, expected: np.ndarray, neighbours: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Simulate how this assay would measure reference cells that lie beside the cells ``neighbours``.

        ``expected`` is each cell's profile. Molecules are thinned where the assay is less efficient.
        Where it is more, further ones are drawn from the posterior of the cell's rate.
        """
        centre, variance = self.log_scale_moments
        # The reference's cells bring about 0.1 of that variance with them.
        scale = rng.lognormal(centre, np.sqrt(max(variance - 0.1, 0.01)), (len(counts), 1))
        efficiency = scale * self.efficiency
        whole_counts = np.floor(counts + rng.random(counts.shape)).astype(np.int64)
        rate = rng.standard_gamma(DISPERSION + counts) * expected / (DISPERSION + expected)
        spilled = self.spillover * scale * (neighbours + self.ambient) / 2
        kept = rng.binomial(whole_counts, np.minimum(efficiency, 1))
        added = rng.poisson(np.maximum(efficiency - 1, 0) * rate + spilled)
        return kept + added


def fit_assay(query: np.ndarray, profiles: np.ndarray, sizes: np.ndarray, cell_weights: np.ndarray) -> Assay:
    """Fit the assay to the query's (n_cells, n_genes) counts by expectation-maximisation.

    The profiles' shares are fitted too, since the query has a composition of its own. ``sizes`` are the
    profiles' numbers of cells in the reference.
    """
    shares = sizes / sizes.sum()
    ambient = query.mean(0)
    depth = ambient.sum() / (shares @ profiles).sum()
    scale_weights = softmax(-2 * np.log(SCALES) ** 2)
    assay = Assay(np.full(query.shape[1], depth), 0.05, ambient, shares, scale_weights)
    for _ in range(_N_ITERATIONS):
        joint = log_likelihood_by_scale(query, assay.means(profiles))
        joint += np.log(np.outer(assay.weights, assay.scale_weights)).astype(np.float32)
        joint = joint.reshape(len(query), -1)
        joint -= joint.max(1, keepdims=True)
        # The posterior is odds / totals. Dividing the small factors instead saves passes over the large one.
        odds = np.exp(np.maximum(joint, -30, out=joint), out=joint)
        totals = odds.sum(1)
        counted = ((cell_weights > 0) / totals).astype(np.float32)
        weighted = (cell_weights / totals).astype(np.float32)
        members = (counted @ odds).astype(np.float64).reshape(-1, len(SCALES))
        cells = (weighted @ odds).astype(np.float64).reshape(-1, len(SCALES))
        molecules = (odds.T @ (query * weighted[:, None])).reshape(*members.shape, -1)
        # No profile counts for more than 20 cells, so that the types agree on a gene's efficiency.
        votes = 1 / (1 + members.sum(1, keepdims=True) / 20)
        efficiency, spillover = _maximise(assay, profiles, cells * votes, molecules * votes[..., None])
        weights = (members.sum(1) + len(profiles) * shares) / (members.sum() + len(profiles))
        scale_weights = (members.sum(0) + 0.1) / (members.sum() + 0.1 * len(SCALES))
        assay = Assay(efficiency, spillover, ambient, weights, scale_weights)
    return assay


def _maximise(
    assay: Assay, profiles: np.ndarray, members: np.ndarray, molecules: np.ndarray
) -> tuple[np.ndarray, float]:
    """Take one step of Fisher scoring on the logarithms of the efficiencies and of the spillover."""
    means = assay.means(profiles)
    scaled = means[:, None] * SCALES[:, None]
    damping = DISPERSION / (DISPERSION + scaled)
    information = (members[..., None] * scaled * damping).sum(1)
    score = (molecules * damping).sum(1) - information

    own_share = assay.efficiency * profiles / means  # the rest of each mean is spillover
    log_efficiency = np.log(assay.efficiency)
    prior_pull = (log_efficiency - log_efficiency.mean()) / _EFFICIENCY_PRIOR_STD**2
    efficiency_score = (own_share * score).sum(0) - prior_pull
    efficiency_information = (own_share**2 * information).sum(0) + _EFFICIENCY_PRIOR_STD**-2
    efficiency_step = np.clip(efficiency_score / efficiency_information, -1, 1)

    spillover_score = ((1 - own_share) * score).sum()
    spillover_information = ((1 - own_share) ** 2 * information).sum() + 1
    spillover_step = np.clip(spillover_score / spillover_information, -1, 1)
    spillover = np.clip(assay.spillover * np.exp(spillover_step), 1e-3, _MAX_SPILLOVER)
    return np.exp(log_efficiency + efficiency_step), float(spillover)
