"""What the labels say of the assay: each gene's efficiency, the spillover, and the probes that failed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scglean._matrix.moments import group_means

#: A gene is judged by a type that has so many cells of the query's sample and this share of them, since a
#: rarer label may be wrong. In the reference the type has so many counts of it, and so many times the rest.
_MIN_CELLS = 30
_MIN_SHARE = 0.02
_MIN_REFERENCE_COUNT = 0.5
_MIN_REFERENCE_FOLD = 4
#: Its probe has failed if the query shows less than this fold, or this share of the median efficiency.
_MIN_FOLD = 1.25
_MIN_RELATIVE_EFFICIENCY = 0.02
#: A gene is off in a type that has less than this share of its mean.
_OFF_SHARE = 0.25


@dataclass(frozen=True)
class Probes:
    """How the query's assay differs from the reference's."""

    efficiency: np.ndarray  #: (n_genes,) counts in the query for one in the same types of the reference
    spillover: float  #: the share of a cell's counts that is as an average cell's, whatever its type
    #: A row for each failed probe: its column (``gene``), the type that it should mark (``group``), and its
    #: fold there against the other cells, in the reference and in the query.
    failed: pd.DataFrame


def assess_probes(reference: np.ndarray, types: np.ndarray, query: np.ndarray, labels: np.ndarray) -> Probes:
    """Compare the types' mean counts on both sides. The query's cells of label -1 are left out."""
    n_types = types.max() + 1
    sizes = np.bincount(labels[labels >= 0], minlength=n_types)
    mix = sizes / max(sizes.sum(), 1)
    expected = group_means(reference, types, n_types)
    found = group_means(query, labels, n_types)
    efficiency = _ratio(mix @ found, mix @ expected)
    spillover = _spillover(expected * np.nan_to_num(efficiency), found, mix)
    return Probes(efficiency, spillover, _failed_probes(expected, found, sizes, efficiency))


def _spillover(expected: np.ndarray, found: np.ndarray, mix: np.ndarray) -> float:
    """Say how far the genes that a type has off have risen towards their mean. NaN if no gene is off."""
    average = mix @ expected
    weights = mix[:, None] * (expected < _OFF_SHARE * average)
    share = _ratio((weights * (found - expected)).sum(), (weights * (average - expected)).sum())
    return float(np.clip(share, 0, 1))


def _failed_probes(
    expected: np.ndarray, found: np.ndarray, sizes: np.ndarray, efficiency: np.ndarray
) -> pd.DataFrame:
    reference_folds = _folds(expected, sizes)
    is_common = sizes >= max(_MIN_CELLS, _MIN_SHARE * sizes.sum())
    can_judge = is_common[:, None] & (expected >= _MIN_REFERENCE_COUNT)
    is_marker = can_judge & (reference_folds >= _MIN_REFERENCE_FOLD)
    genes = np.flatnonzero(is_marker.any(axis=0))
    groups = np.where(is_marker, reference_folds, 0).argmax(axis=0)[genes]
    folds = _folds(found, sizes)
    markers = pd.DataFrame({"gene": genes, "group": groups})
    markers["reference_fold"] = reference_folds[groups, genes]
    markers["fold"] = folds[groups, genes]
    markers["efficiency"] = efficiency[genes]
    # A gene that marks several types works if it shows in any of them.
    is_flat = np.where(is_marker, folds, 0).max(axis=0)[genes] < _MIN_FOLD
    is_faint = markers["efficiency"] < _MIN_RELATIVE_EFFICIENCY * markers["efficiency"].median()
    return markers[is_flat | is_faint].sort_values("fold", kind="stable")


def _folds(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each type's mean over that of all other cells, each with a hundredth of a count added."""
    others = (sizes @ means - sizes[:, None] * means) / np.maximum(sizes.sum() - sizes, 1)[:, None]
    return (means + 0.01) / (others + 0.01)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
