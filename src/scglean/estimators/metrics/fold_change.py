"""How much higher a gene is in its class than in the others."""

import numpy as np
from scipy import sparse

from scglean._labels.classes import Classes
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import group_sums
from scglean._scale.detection import Scale, looks_bulk


def log2_fold_changes(
    prepared: sparse.csr_array,
    genes: np.ndarray,
    classes: Classes,
    means: np.ndarray,
    groups: np.ndarray,
    scale: Scale,
) -> np.ndarray:
    """For each of ``genes``, its class in ``groups`` against the mean of the other classes.

    In bulk data it is the difference of the log ``means`` (n_classes, n_genes). The mean log of
    cells, mostly zeros, understates a change, so theirs is the ratio of mean expression, with one
    molecule added to each side. So is that of values that were left unlogged. Z-scores and
    residuals have lost their unit, and get NaN.
    """
    n_classes, places = len(classes.names), np.arange(len(genes))

    def sides(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = table[groups, places]
        return inside, (table.sum(0) - inside) / (n_classes - 1)

    if scale.base is None and scale.kind == "scaled":
        return np.full(len(genes), np.nan)
    if scale.base is not None and (looks_bulk(prepared) or scale.kind == "scaled"):
        return np.subtract(*sides(means)) * np.log2(scale.base)
    linear = prepared.data.clip(0) if scale.base is None else np.expm1(prepared.data * np.log(scale.base))
    levels = group_sums(with_values(prepared, linear), classes.codes, n_classes)[:, genes]
    inside, outside = sides(levels / classes.sizes[:, None])
    molecule = 1 / classes.sizes[groups]
    return np.log2((inside + molecule) / (np.maximum(outside, 0) + molecule))
