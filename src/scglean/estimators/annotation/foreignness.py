"""How foreign a population is: how far it falls short of showing the markers of any type.

Correlations with the reference are lower in a noisy assay for every cell, so no limit on them suits all
data. The level of a type's markers is compared within the query instead, where the assay cancels.
"""

import numpy as np
from sklearn.preprocessing import normalize

from scglean.estimators.annotation.profiles import floored_root

#: A cell is unknown above this foreignness.
MAX_FOREIGNNESS = 0.53
#: The background of a type's markers is this percentile of their level.
_BACKGROUND = 5
#: A type's full level is its highest in the query, or this share of the highest of any type. Otherwise, a
#: type that the query lacks would have its full level in noise.
_MIN_FULL_LEVEL = 0.6
#: One in so many counts of a known cell is taken to be of its type's markers.
_COUNTS_PER_MARKER = 4


def foreignness_of(profiles: np.ndarray, type_profiles: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """Score each of the query's (n_populations, n_genes) mean profiles.

    The score is 0 for a population with a type's markers at their full level, and 1 for one with all
    types' markers at the background. Only the types flagged in ``is_present`` count.
    """
    populations = _of_highest(profiles)
    types = _of_highest(type_profiles)
    excess = np.maximum(types - np.median(types, axis=0), 0)
    markers = normalize(excess**2, norm="l1")[is_present]
    expected = _above_background(types @ markers.T)[is_present].diagonal()
    levels = _above_background(populations @ markers.T) / np.maximum(expected, 1e-9)
    levels[:, expected <= 0] = 0  # such a type has no markers among these genes
    highest = levels.max(axis=0)
    full_levels = np.maximum(highest, _MIN_FULL_LEVEL * highest.max() + 1e-9)
    return np.clip(1 - (levels / full_levels).max(axis=1), 0, 1)


def chance_of_no_markers(totals: np.ndarray) -> np.ndarray:
    """Return the chance that a known cell with so few counts has none of its markers, and seems foreign."""
    return np.exp(-totals / _COUNTS_PER_MARKER)


def _of_highest(profiles: np.ndarray) -> np.ndarray:
    """Scale each gene by its highest level which, unlike its mean, is the same for any mix of types."""
    return profiles / floored_root(profiles.max(axis=0) ** 2)


def _above_background(levels: np.ndarray) -> np.ndarray:
    return levels - np.percentile(levels, _BACKGROUND, axis=0)
