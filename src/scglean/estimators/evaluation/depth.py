"""Counts thinned until their depth says nothing of the class.

Dividing by the library is not enough: a deeper sample still has fewer zeros, which a classifier reads.
"""

import logging

import numpy as np
import pandas as pd
from scipy import sparse, stats

from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import row_totals
from scglean._scale.detection import scale_of
from scglean._scale.normalise import log_normalise, size_factors
from scglean._scale.preparation import Preparation, median_of_ratios
from scglean._scale.units import LogUnits

logger = logging.getLogger(__name__)

#: Depths that differ between the classes with a larger p-value could not lift a score noticeably.
_MAX_P_VALUE = 0.05
#: A class with fewer members in a site does not show how its depth is distributed there.
_MIN_MEMBERS = 3


def with_equal_depth(
    values: sparse.csr_array, preparation: str, classes: np.ndarray, sites: np.ndarray
) -> sparse.csr_array:
    """Return the values with each site's classes thinned to one distribution of depth.

    Log-normalised counts are thinned as counts, and normalised again. The very same matrix comes back if
    the classes' depths do not differ, or if it holds no molecules to count.
    """
    if preparation == "cells":
        return _thinned(values, row_totals(values), classes, sites)
    if preparation == "bulk_counts":  # a few strong markers would pass for depth in the totals
        reference = Preparation.fit(values, preparation).reference
        assert reference is not None
        return _thinned(values, median_of_ratios(values, reference), classes, sites)
    scale = scale_of(values)
    if scale.base is None or not scale.measured or np.isnan(values.data).any():
        return values
    units = LogUnits.of(values, scale.base)
    if not units.multiples:
        return values
    counts, _ = units.molecules(values)
    thinned = _thinned(counts, row_totals(counts), classes, sites)
    if thinned is counts:
        return values
    target_sum = float(np.median(row_totals(values, np.expm1(values.data * np.log(scale.base)))))
    logged = log_normalise(thinned, size_factors(row_totals(thinned), target_sum))
    return logged / np.float32(np.log(scale.base))


def thin(counts: np.ndarray, shares: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """Keep each molecule of positive counts by chance. A fraction is rounded up, and scaled back."""
    whole = np.ceil(np.nan_to_num(counts, nan=1))
    return (rng.binomial(whole.astype(np.int64), shares) * counts / whole).astype(np.float32)


def _thinned(
    counts: sparse.csr_array, totals: np.ndarray, classes: np.ndarray, sites: np.ndarray
) -> sparse.csr_array:
    ranks_in_site = pd.Series(totals).groupby(sites).rank(pct=True)
    by_class = [ranks for _, ranks in ranks_in_site.groupby(classes)]
    if ranks_in_site.nunique() == 1 or stats.kruskal(*by_class).pvalue > _MAX_P_VALUE:
        return counts
    targets = totals.copy()
    for site in np.unique(sites):
        targets[sites == site] = _shallowest_quantiles(totals[sites == site], classes[sites == site])
    shares = np.minimum(targets / np.maximum(totals, 1e-9), 1)
    logger.info(
        "The classes differ in depth. Counts are thinned to the shallowest, so that this earns nothing."
    )

    # Molecules are drawn in an order of the values, so that the order of the genes changes nothing.
    gene_order = np.argsort(np.random.default_rng(0).random(len(totals)) @ counts, kind="stable")
    ordered = counts[:, gene_order].sorted_indices()
    thinned = with_values(ordered, thin(ordered.data, per_entry(ordered, shares), np.random.default_rng(0)))
    thinned.eliminate_zeros()
    return thinned[:, np.argsort(gene_order)].sorted_indices()


def _shallowest_quantiles(totals: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give each row the lowest total that any class has at the row's quantile of its own class."""
    by_class = pd.Series(totals).groupby(classes)
    quantiles = ((by_class.rank() - 0.5) / by_class.transform("size")).to_numpy()
    targets = totals
    for _, members in by_class:
        if len(members) >= _MIN_MEMBERS:
            own_quantiles = (np.arange(len(members)) + 0.5) / len(members)
            targets = np.minimum(targets, np.interp(quantiles, own_quantiles, np.sort(members)))
    return targets
