"""How the query's technology differs from the reference's, learnt without the query's labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from scglean.estimators.annotation.mixture import DISPERSION, SCALES, log_likelihood

#: The prior spread of the genes' log efficiencies.
_SPREAD = 0.8
_ITERATIONS = 20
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
        """NaN where the fit ran into its limit, as it does for differences that the model lacks."""
        return self.spillover if self.spillover < _MAX_SPILLOVER else np.nan

    @property
    def usual_scale(self) -> tuple[float, float]:
        """The mean and variance of the cells' log scales."""
        centre = self.scale_weights @ np.log(SCALES)
        return centre, self.scale_weights @ (np.log(SCALES) - centre) ** 2

    def means(self, profiles: np.ndarray) -> np.ndarray:
        """The reference's profiles as this assay would measure them."""
        return self.efficiency * profiles + self.spillover * self.ambient

    def measure(
        self, counts: np.ndarray, expected: np.ndarray, neighbours: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Reference cells, whose profiles are ``expected``, measured anew beside query cells.

        Molecules are thinned where the assay is less efficient. Where it is more, further ones are
        drawn from the posterior of the cell's rate.
        """
        centre, variance = self.usual_scale
        # The reference's cells bring about 0.1 of that variance with them.
        scale = rng.lognormal(centre, np.sqrt(max(variance - 0.1, 0.01)), (len(counts), 1))
        share, whole = scale * self.efficiency, np.floor(counts + rng.random(counts.shape)).astype(np.int64)
        rate = rng.standard_gamma(DISPERSION + counts) * expected / (DISPERSION + expected)
        stray = self.spillover * scale * (neighbours + self.ambient) / 2
        return rng.binomial(whole, np.minimum(share, 1)) + rng.poisson(
            np.maximum(share - 1, 0) * rate + stray
        )


def fit_assay(query: np.ndarray, profiles: np.ndarray, sizes: np.ndarray, trust: np.ndarray) -> Assay:
    """Expectation-maximisation, over the profiles' shares too: the query's composition is its own.

    ``sizes`` are the profiles' cells in the reference, and ``trust`` is each query cell's weight.
    """
    shares, ambient = sizes / sizes.sum(), query.mean(0)
    depth = ambient.sum() / (shares @ profiles).sum()
    weights, scale_weights = shares, softmax(-2 * np.log(SCALES) ** 2)
    assay = Assay(np.full(query.shape[1], depth), 0.05, ambient, weights, scale_weights)
    for _ in range(_ITERATIONS):
        joint = log_likelihood(query, assay.means(profiles))
        joint += np.log(np.outer(assay.weights, assay.scale_weights)).astype(np.float32)
        joint = joint.reshape(len(query), -1)
        joint -= joint.max(1, keepdims=True)
        # The posterior is odds / totals. Dividing the small factors instead saves passes over the large one.
        odds = np.exp(np.maximum(joint, -30, out=joint), out=joint)
        present, trusted = (np.array([trust > 0, trust]) / odds.sum(1)).astype(np.float32)
        members, cells = ((w @ odds).astype(np.float64).reshape(-1, len(SCALES)) for w in (present, trusted))
        molecules = (odds.T @ (query * trusted[:, None])).reshape(*members.shape, -1)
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
    """One step of Fisher scoring on the logarithms of the efficiencies and of the spillover."""
    means = assay.means(profiles)
    scaled = means[:, None] * SCALES[:, None]
    damping = DISPERSION / (DISPERSION + scaled)
    information = (members[..., None] * scaled * damping).sum(1)
    score = (molecules * damping).sum(1) - information
    own, logs = assay.efficiency * profiles / means, np.log(assay.efficiency)
    step = ((own * score).sum(0) - (logs - logs.mean()) / _SPREAD**2) / (
        (own**2 * information).sum(0) + _SPREAD**-2
    )
    spill_step = ((1 - own) * score).sum() / (((1 - own) ** 2 * information).sum() + 1)
    spillover = float(np.clip(assay.spillover * np.exp(np.clip(spill_step, -1, 1)), 1e-3, _MAX_SPILLOVER))
    return np.exp(logs + np.clip(step, -1, 1)), spillover
