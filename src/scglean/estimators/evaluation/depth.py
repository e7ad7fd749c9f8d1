"""Counts thinned until their depth says nothing of the class.

Dividing by the library is not enough: a deeper sample still has fewer zeros, which a classifier reads.
"""

import logging
import math

import numpy as np
import pandas as pd
from scipy import sparse, stats

from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import row_totals
from scglean._scale.detection import looks_bulk, scale_of
from scglean._scale.normalise import size_factors
from scglean._scale.preparation import Preparation, median_of_ratios
from scglean._scale.units import LogUnits

logger = logging.getLogger(__name__)

#: Depths that differ between the classes with a larger p-value could not lift a score noticeably.
_MAX_P_VALUE = 0.05
#: A class with fewer members in a site does not show how its depth is distributed there.
_MIN_MEMBERS = 3
#: TPM add up to one total, but for genes that were filtered out. Intensities and FPKM differ by more.
_MAX_TOTAL_SPREAD = 0.05
#: A gene is rare if fewer samples detect it, and each sample must detect so many rare ones.
_MAX_RARE_DETECTION = 0.5
_MIN_RARE_GENES = 5
_N_POLISH_ITERATIONS = 5
#: In a deep sample, half of these may have two reads or more.
_SINGLE_READ_QUANTILE = 0.3


def with_equal_depth(
    values: sparse.csr_array, preparation: str, classes: np.ndarray, sites: np.ndarray
) -> sparse.csr_array:
    """Return the values with each site's classes thinned to one distribution of depth.

    CPM, TPM and their logarithms are thinned as counts, and normalised again. The very same matrix comes
    back if the classes' depths do not differ, or if it holds no molecules to count.
    """
    if preparation == "cells":
        return _thinned(values, row_totals(values), classes, sites)
    if preparation == "bulk_counts":
        return _thinned(values, _bulk_depths(values), classes, sites)
    if np.isnan(values.data).any():
        return values
    if preparation == "log":
        return _thinned_shares(values, classes, sites)
    scale = scale_of(values)
    if scale.base is None or not scale.measured:
        return values
    log_base = np.log(scale.base)
    shares = with_values(values, np.expm1(values.data.astype(np.float64) * log_base))
    thinned = _thinned_shares(shares, classes, sites)
    if thinned is shares:
        return values
    return with_values(thinned, (np.log1p(thinned.data) / log_base).astype(np.float32))


def _bulk_depths(counts: sparse.csr_array) -> np.ndarray:
    """Return DESeq's size factors. In the totals, a few strong markers would pass for depth."""
    reference = Preparation.fit(counts, "bulk_counts").reference
    assert reference is not None
    return median_of_ratios(counts, reference)


def _thinned_shares(shares: sparse.csr_array, classes: np.ndarray, sites: np.ndarray) -> sparse.csr_array:
    """Thin the counts behind normalised values, such as CPM or TPM, and normalise them again."""
    logged = with_values(shares, np.log1p(shares.data))
    units = LogUnits.of(logged, math.e)
    totals = row_totals(shares)
    gene_units = np.ones(shares.shape[1])
    if units.multiples:
        counts, _ = units.molecules(logged)
    elif reads := _reads_behind_tpm(shares):
        counts, gene_units = reads
    else:
        return shares
    depths = _bulk_depths(counts) if looks_bulk(counts) else row_totals(counts)
    thinned = _thinned(counts, depths, classes, sites)
    if thinned is counts:
        return shares
    thinned = with_values(thinned, thinned.data * gene_units[thinned.indices])
    factors = size_factors(row_totals(thinned), float(np.median(totals)))
    return with_values(thinned, (thinned.data / per_entry(thinned, factors)).astype(np.float32))


def _reads_behind_tpm(tpm: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray] | None:
    """Return estimated counts, and each gene's factor for its length. Other data than bulk TPM give None.

    A value is the count times a factor of the sample and one of the gene. Most values of a gene that is
    seldom detected are single reads, so a median polish of those gives the samples' factors.
    """
    totals = row_totals(tpm)
    if not looks_bulk(tpm) or np.ptp(totals) > _MAX_TOTAL_SPREAD * totals.mean():
        return None
    values = tpm.toarray()
    values[values == 0] = np.nan
    detection = np.mean(~np.isnan(values), axis=0)
    rare = values[:, (detection > 0) & (detection < _MAX_RARE_DETECTION)]
    if (~np.isnan(rare)).sum(axis=1).min() < _MIN_RARE_GENES:
        return None
    sample_units = np.nanmedian(rare, axis=1, keepdims=True)
    for _ in range(_N_POLISH_ITERATIONS):
        rare_units = np.nanmedian(rare / sample_units, axis=0)
        sample_units = np.nanquantile(rare / rare_units, _SINGLE_READ_QUANTILE, axis=1, keepdims=True)

    # A gene's smallest value is one read, unless it is always detected: then the usual factor stands in.
    gene_units = np.fmin.reduce(values / sample_units, axis=0)
    usual = np.median(gene_units[(detection > 0) & (detection < 1)])
    gene_units = np.where(detection < 1, gene_units, np.minimum(gene_units, usual))
    counts = tpm.data / per_entry(tpm, sample_units[:, 0]) / gene_units[tpm.indices]
    return with_values(tpm, np.maximum(np.rint(counts), 1)), gene_units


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
