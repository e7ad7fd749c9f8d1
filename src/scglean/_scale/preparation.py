"""Untransformed values, prepared as an analyst would. Fitted on some rows, applied to any."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from scglean._calls.arguments import check_choice
from scglean._calls.messages import Argument
from scglean._matrix.errors import MatrixError
from scglean._matrix.matrix import Matrix, with_values
from scglean._matrix.moments import gene_sums, row_totals, varies
from scglean._matrix.summary import scan
from scglean._scale.checks import checked_scale, require_cells
from scglean._scale.detection import (
    MAX_LOG,
    Scale,
    inspected,
    looks_bulk,
    scale_of,
    share_of_fractions,
    zeros_are_missing,
)
from scglean._scale.normalise import log_normalise, size_factors

logger = logging.getLogger(__name__)

STEPS = {
    "cells": "counts of cells: scaled to the median total, then log1p",
    "bulk_counts": "bulk counts: genes with 10 counts in 3 samples kept, median-of-ratios scaling, log1p",
    "log": "TPM or intensities: log1p",
    "arcsinh": "intensities with negative values: arcsinh, which is a logarithm above the background noise",
    "none": "already transformed: used as given",
}


def read_rows(matrix: Matrix, rows: np.ndarray, method: str = "auto") -> tuple[sparse.csr_array, str]:
    """Return the ``rows``, and which of :data:`STEPS` they need. The pass checks every value."""
    check_choice("prepare", method, ("auto", *STEPS))
    summary = scan(matrix, rows, allow_nan=True)
    if "NaN" in summary.faults and (method == "cells" or not looks_bulk(summary.sample)):
        summary.refuse("NaN")
    if method == "auto":
        method = _needed(summary.sample, checked_scale(summary))
        logger.info("Their preparation: %s.", STEPS[method])
    if method not in ("none", "arcsinh"):
        summary.refuse("negative")
    if method == "cells":
        require_cells(np.nan_to_num(summary.library_sizes))
    return summary.sample, method


def prepared_scale(sample: sparse.csr_array, method: str, log_base: float | None) -> Scale:
    """Return the scale of the rows once they are prepared. ``log_base`` overrules what they show."""
    if method != "none":
        return Scale("log-normalised", math.e, measured=True)
    scale = scale_of(sample)
    if log_base is None:
        return scale
    largest = np.nanmax(np.abs(sample.data))
    if largest * math.log2(log_base) > MAX_LOG or (scale.kind == "counts" and not looks_bulk(sample)):
        raise MatrixError(
            f"cannot hold logarithms to base {log_base:.3g}: it holds {scale.kind}, of up to {largest:.3g}",
            ("Drop ", Argument("log_base"), ", which describes values that are already logged."),
        )
    return Scale("scaled" if np.nanmin(sample.data) < 0 else "log-normalised", log_base, measured=True)


def _needed(sample: sparse.csr_array, scale: Scale) -> str:
    by_kind = {"scaled": "none", "log-normalised": "none", "normalised": "log", "intensities": "arcsinh"}
    if scale.kind in by_kind:
        return by_kind[scale.kind]
    if not looks_bulk(sample):
        return "cells"
    known = inspected(sample)
    if share_of_fractions(known.data) < 0.5:
        return "bulk_counts" if np.median(known.data) >= 10 or known.data.mean() >= 50 else "cells"
    # Estimated counts are fractions too, but have zeros, and add up to more than TPM's million.
    estimated = known.nnz < 0.99 * np.prod(known.shape) and np.median(row_totals(known)) > 2e6
    return "bulk_counts" if estimated else "log"


@dataclass(frozen=True)
class Preparation:
    """What the training rows say about how to prepare any row."""

    method: str  #: a key of :data:`STEPS`
    usable: np.ndarray  #: (n_genes,) not constant counts, too low or mostly missing
    target_sum: float = 1.0
    unit: float = 1.0  #: what intensities are divided by before their logarithm
    reference: np.ndarray | None = None  #: (n_genes,) mean log counts; NaN for a gene with a zero
    fill: np.ndarray | None = None  #: (n_genes,) the prepared value that stands in for a missing one
    zeros_are_missing: bool = False

    @classmethod
    def fit(cls, sample: sparse.csr_array, method: str) -> "Preparation":
        """Learn the filter, the reference sample and the genes' means."""
        if method == "cells":
            totals = row_totals(sample)
            # A constant count would vary once it was divided by size factors.
            return cls(method, varies(sample), float(np.median(totals[totals > 0])))
        fills_zeros = method == "none" and zeros_are_missing(sample, scale_of(sample))
        if fills_zeros:
            logger.info("Zeros lie far below every other value, and are taken as missing.")
            sample = _zeros_as_nan(sample)
        missing = np.isnan(sample.data)
        n_known = sample.shape[0] - np.bincount(sample.indices[missing], minlength=sample.shape[1])
        usable = n_known > sample.shape[0] / 2
        n_known = np.maximum(n_known, 1)
        reference = None
        if method == "bulk_counts":
            usable &= gene_sums(sample, sample.data >= 10) >= min(3, sample.shape[0])
            usable &= varies(with_values(sample, np.nan_to_num(sample.data)))
            reference = _reference_sample(sample, usable, n_known)
        fitted = cls(method, usable, unit=_unit(sample, method), reference=reference)
        sums = gene_sums(sample, np.where(missing, 0.0, fitted(sample).data))
        return replace(fitted, fill=(sums / n_known).astype(np.float32), zeros_are_missing=fills_zeros)

    def __call__(self, rows: sparse.csr_array) -> sparse.csr_array:
        """Prepare each row by itself: no row's result depends on the others'."""
        if self.method == "cells":
            return log_normalise(rows, size_factors(row_totals(rows), self.target_sum))
        if self.zeros_are_missing:
            rows = _zeros_as_nan(rows)
        if self.reference is not None:
            rows = log_normalise(rows, median_of_ratios(rows, self.reference))
        elif self.method == "log":
            rows = with_values(rows, np.log1p(rows.data / np.float32(self.unit)))
        elif self.method == "arcsinh":
            rows = with_values(rows, np.arcsinh(rows.data / np.float32(self.unit)))
        if self.fill is not None and (missing := np.isnan(rows.data)).any():
            rows = with_values(rows, np.where(missing, self.fill[rows.indices], rows.data))
        return rows


def _zeros_as_nan(rows: sparse.csr_array) -> sparse.csr_array:
    dense = rows.toarray()
    return sparse.csr_array(np.where(dense == 0, np.nan, dense))


def _reference_sample(counts: sparse.csr_array, usable: np.ndarray, n_known: np.ndarray) -> np.ndarray:
    """Return the mean log count of the genes that nearly every sample detects, and NaN for the others."""
    log_sums = gene_sums(counts, np.nan_to_num(np.log(counts.data)))
    detected = gene_sums(counts, ~np.isnan(counts.data)) / n_known
    # One failed library must not leave the reference without genes.
    steady = usable & (detected >= np.quantile(detected, 0.9))
    return np.where(steady, log_sums / n_known / np.maximum(detected, 1e-9), np.nan)


def _unit(sample: sparse.csr_array, method: str) -> float:
    """Return what the values are divided by, so that their own unit does not flatten the logarithm."""
    if method == "arcsinh" and (sample.data < 0).any():
        # Negative values are pure noise. arcsinh is linear within three of its standard deviations.
        return -4 * float(np.median(sample.data[sample.data < 0]))
    if method != "log":
        return 1.0
    if sample.nnz == np.prod(sample.shape):
        # Without zeros there is no need to add 1, which would flatten the changes among ratios near 1.
        return min(1.0, float(np.nanquantile(sample.data, 0.01)) / 10)
    total = float(np.nanmedian(row_totals(sample)))
    return total / 1e4 if 0 < total < 101 else 1.0  # proportions and percentages, as counts per 10,000


def median_of_ratios(counts: sparse.csr_array, reference: np.ndarray) -> np.ndarray:
    """Return DESeq's size factors against a fixed ``reference``, and 1 for a row that shares no gene."""
    ratios = np.split(np.log(counts.data) - reference[counts.indices], counts.indptr[1:-1])
    known = (row[~np.isnan(row)] for row in ratios)
    return np.exp([np.median(row) if len(row) else 0 for row in known]).astype(np.float32)
