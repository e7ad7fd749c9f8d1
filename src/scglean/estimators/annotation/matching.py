"""Which types the query's neighbourhoods resemble, and in what proportions the query holds them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from scglean.estimators.annotation.neighbourhoods import Neighbourhoods
from scglean.estimators.annotation.profiles import ReferenceTypes

#: The genes count as so many independent measurements, however many they are: an assay's errors are shared.
_DEGREES_OF_FREEDOM = 50
#: Angles are seen from this far off the centre, in typical lengths of a type. Then a type near the centre,
#: which has no direction, is still the best match of the cells near the centre.
_VIEWPOINT = 0.5
#: The query is aligned for its proportions so many times. Each keeps this share of the usual ones, since
#: foreign cells would otherwise turn into the type that they are nearest to.
_N_ALIGNMENTS = 3
_USUAL_SHARE = 0.4
_N_EM_STEPS = 10


@dataclass(frozen=True)
class Match:
    """The evidence that the neighbourhoods give."""

    log_odds: np.ndarray  #: (n_neighbourhoods, n_types) with the proportions as their prior
    mix: np.ndarray  #: (n_types,) the proportions in the query


def match_types(neighbourhoods: Neighbourhoods, types: ReferenceTypes) -> Match:
    """Score each neighbourhood against each type by their angle, and estimate the types' proportions."""
    centroids = types.standardised(types.means)
    assumed_mix = types.usual_mix
    for _ in range(_N_ALIGNMENTS):
        gain, offset = types.alignment(assumed_mix)
        log_likelihood = _log_likelihood(gain * neighbourhoods.means + offset, centroids)
        n_cells = _cells_by_type(log_likelihood, neighbourhoods.sizes)
        mix = n_cells / n_cells.sum()
        assumed_mix = (1 - _USUAL_SHARE) * mix + _USUAL_SHARE * types.usual_mix
    return Match(log_likelihood + np.log1p(n_cells), mix)


def _log_likelihood(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return that of a regression of each point on each centroid, with a free slope and variance.

    So a close fit tells similar types apart sharply, and a poor one leaves much to the proportions.
    """
    height = _VIEWPOINT * np.sqrt((centroids**2).sum(axis=1).mean())
    points = normalize(np.insert(points, 0, height, axis=1))
    centroids = normalize(np.insert(centroids, 0, height, axis=1))
    cosines = points @ centroids.T
    return -_DEGREES_OF_FREEDOM / 2 * np.sign(cosines) * np.log(1.0001 - cosines**2)


def _cells_by_type(log_likelihood: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Estimate the number of cells of each type, by expectation-maximisation."""
    n_cells = np.zeros(log_likelihood.shape[1])
    for _ in range(_N_EM_STEPS):
        n_cells = sizes @ softmax(log_likelihood + np.log1p(n_cells), axis=1)
    return n_cells
