"""How foreign a population is: how far it falls short of showing the markers of any type.

Correlations with the reference are lower in a noisy assay for every cell, so no limit on them suits all
data. The level of a type's markers is compared within the query instead, where the assay cancels.
"""

import numpy as np
from sklearn.preprocessing import normalize

from scglean.estimators.annotation.neighbourhoods import spherical_k_means
from scglean.estimators.annotation.profiles import ReferenceTypes, floored_root

#: A cell is unknown above this foreignness.
MAX_FOREIGNNESS = 0.44
#: A type's markers are the genes that it has above this percentile of the types: the first for unlike
#: technologies, where only clear markers carry over, and the second for like ones.
_OFF_PERCENTILES = (50, 0)
#: The background of a type's markers is this percentile of their level.
_BACKGROUND = 5
#: A type's full level is its highest in the query, but at least a share of the highest of any type, or a
#: type that the query lacks would have its full level in noise. The more alike the two technologies are, the
#: better the types' levels compare, and the share goes from the first of these to the second.
_MIN_FULL_LEVELS = (0.35, 0.85)
#: Foreignness is at most so many times one minus the best correlation with a type, since close relatives
#: leave each other no markers.
_MAX_PER_MISFIT = 3.5
_CELLS_PER_STATE = 40
_MAX_STATES = 3
#: One in so many counts of a known cell is taken to be of its type's markers.
_COUNTS_PER_MARKER = 5


def split_into_states(
    z_scores: np.ndarray, types: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return each reference cell's state, and each state's type.

    A broad type, such as "lymphocyte", has no markers that all of its cells show. Its states do.
    """
    states = np.zeros(len(types), dtype=np.int64)
    types_of_states: list[int] = []
    for code in range(types.max() + 1):
        cells = np.flatnonzero(types == code)
        n_states = np.clip(len(cells) // _CELLS_PER_STATE, 1, _MAX_STATES)
        centres, members = spherical_k_means(normalize(z_scores[cells]), n_states, rng)
        states[cells] = len(types_of_states) + members
        types_of_states += [code] * len(centres)
    return states, np.array(types_of_states)


def foreignness_of(
    means: np.ndarray,
    variances: np.ndarray,
    reference: ReferenceTypes,
    is_present: np.ndarray,
    likeness: float,
) -> np.ndarray:
    """Score the query's populations, from the (n_populations, n_genes) moments of their profiles.

    The score is 0 for a population with a type's markers at their full level, and 1 for one with all
    types' markers at the background. Only the types flagged in ``is_present`` count. ``likeness`` says how
    alike the two technologies are, from 0 to 1.
    """
    # A mean of roots is low in shallow cells, and the root of a mean is high in cells with spillover.
    populations = _of_highest(np.sqrt(means**2 + likeness * variances))
    types = _of_highest(np.sqrt(reference.means**2 + likeness * reference.variances))
    excess = np.maximum(
        types - np.percentile(types, np.interp(likeness, (0, 1), _OFF_PERCENTILES), axis=0), 0
    )
    markers = normalize(excess**2, norm="l1")[is_present]
    expected = _above_background(types @ markers.T)[is_present].diagonal()
    levels = _above_background(populations @ markers.T) / np.maximum(expected, 1e-9)
    levels[:, expected <= 0] = 0  # such a type has no markers among these genes
    highest = levels.max(axis=0)
    min_share = np.interp(likeness, (0, 1), _MIN_FULL_LEVELS)
    full_levels = np.maximum(highest, min_share * highest.max() + 1e-9)
    shortfall = 1 - (levels / full_levels).max(axis=1)
    correlations = _centred_units(populations) @ _centred_units(types).T
    misfit = 1 - correlations.max(axis=1)
    return np.clip(np.minimum(shortfall, _MAX_PER_MISFIT * misfit), 0, 1)


def chance_of_no_markers(totals: np.ndarray) -> np.ndarray:
    """Return the chance that a known cell with so few counts has none of its markers, and seems foreign."""
    return np.exp(-totals / _COUNTS_PER_MARKER)


def _of_highest(profiles: np.ndarray) -> np.ndarray:
    """Scale each gene by its highest level which, unlike its mean, is the same for any mix of types."""
    return profiles / floored_root(profiles.max(axis=0) ** 2)


def _centred_units(profiles: np.ndarray) -> np.ndarray:
    return normalize(profiles - profiles.mean(axis=1, keepdims=True))


def _above_background(levels: np.ndarray) -> np.ndarray:
    return levels - np.percentile(levels, _BACKGROUND, axis=0)
