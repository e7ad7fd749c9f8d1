"""What each gene says about the classes: which one it marks, in which direction, and by how much."""

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._labels.classes import Classes
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import group_sums
from scglean._scale.detection import Scale, looks_bulk
from scglean.estimators.clearf.order import marked_classes
from scglean.estimators.metrics.fold_change import log2_fold_change


def describe_effects(
    prepared: sparse.csr_array, genes: np.ndarray, classes: Classes, means: np.ndarray, scale: Scale
) -> pd.DataFrame:
    """Return the ``group``, ``direction`` and ``log2_fold_change`` of the columns ``genes``.

    ``means`` are their (n_classes, n_genes) means in ``prepared``, centred and without batch effects.
    """
    groups, is_up = marked_classes(means)
    sizes = classes.sizes
    if scale.base is None and scale.kind == "scaled":  # z-scores and residuals have lost their unit
        fold_changes = np.full(len(genes), np.nan)
    elif scale.base is not None and (scale.kind == "scaled" or looks_bulk(prepared)):
        fold_changes = log2_fold_change(means * sizes[:, None], sizes, groups, log_base=scale.base)
    else:
        # The mean logarithm of cells, which are mostly zeros, would understate a change.
        sums = group_sums(_unlogged(prepared, scale.base), classes.codes, len(sizes))
        fold_changes = log2_fold_change(sums[:, genes], sizes, groups)
        # In a rare class without counts of a faint gene, the added molecule would turn a fall into a rise.
        fold_changes = np.where(is_up, fold_changes, np.minimum(fold_changes, 0))
    table = {
        "group": pd.Categorical.from_codes(groups, classes.names),
        "direction": pd.Categorical.from_codes(is_up.astype(int), ["down", "up"]),
        "log2_fold_change": fold_changes,
    }
    return pd.DataFrame(table)


def _unlogged(prepared: sparse.csr_array, log_base: float | None) -> sparse.csr_array:
    """Return the values on a linear scale, with negative ones taken for zero."""
    values = prepared.data.clip(0)
    return with_values(prepared, values if log_base is None else np.expm1(values * np.log(log_base)))
