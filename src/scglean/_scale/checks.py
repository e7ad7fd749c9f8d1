"""The refusals of a matrix: rows on different scales, values that are not counts, empty droplets."""

import logging

import numpy as np
from scipy import sparse

from scglean._calls.messages import Wording
from scglean._matrix.errors import MatrixError, MixedScaleError, NotCountsError
from scglean._matrix.moments import row_totals
from scglean._matrix.summary import MIN_ENTRIES, Summary
from scglean._scale.detection import (
    MAX_LOG,
    Scale,
    bases_by_row,
    has_a_unit_per_cell,
    scale_of,
    share_of_fractions,
)

logger = logging.getLogger(__name__)


def checked_scale(summary: Summary) -> Scale:
    """Return the scale of a matrix, all of whose rows must be on it."""
    step = max(1, len(summary.rows) // 300)
    rows = sparse.vstack([summary.sample[::step], summary.examples], format="csr")
    rows.data[np.isnan(rows.data)] = 0
    rows.eliminate_zeros()
    filled = np.diff(rows.indptr) >= MIN_ENTRIES
    if filled.any() and (mixture := _two_scales(rows[filled])) is not None:
        places = np.concatenate([summary.rows[::step], summary.example_rows])[filled]
        raise MixedScaleError({scale: int(places[flags].min()) for scale, flags in mixture.items()})
    scale = scale_of(summary.sample)
    logger.info("The scale of the values: %s.", scale)
    return scale


def _two_scales(rows: sparse.csr_array) -> dict[str, np.ndarray] | None:
    """Flag two sets of rows that cannot be on one scale, under what each holds."""
    fractions = row_totals(rows, rows.data != np.rint(rows.data)) / np.diff(rows.indptr)
    largest = np.maximum.reduceat(rows.data, rows.indptr[:-1])
    smallest = np.minimum.reduceat(rows.data, rows.indptr[:-1])
    # The binary logarithms of 1, 3 and 7 molecules are whole numbers too.
    counts = (fractions == 0) & (smallest > 0) & (largest > 3)
    small = (fractions > 0) & (largest <= MAX_LOG)
    if small.any() and (scale := scale_of(rows[small])).kind in ("log-normalised", "scaled"):
        # Without proof of a logarithm, only a wide gap tells such rows from shallow fractional counts.
        proven = scale.measured or (scale.kind == "scaled" and np.mean(rows[small].data < 0) > 0.1)
        far_above = largest > max(MAX_LOG, 10 * largest[small].max())
        has_gap = not (~small & ~far_above & (fractions > 0)).any()
        unlogged = (counts & proven) | (far_above & has_gap & ((smallest > 0) | (scale.kind != "scaled")))
        if unlogged.any():
            held = "counts" if counts[unlogged].all() else "unlogged values"
            return {held: unlogged, "scaled values" if scale.kind == "scaled" else "logarithms": small}
        if scale.measured:
            bases = bases_by_row(rows) if smallest.min() > 0 else np.full(len(small), np.nan)
            other = ~np.isnan(bases) & (bases != scale.base)
            if other.sum() > max(2, 0.05 * len(other)):
                return {str(scale): bases == scale.base, "values on another scale": other}
    normalised = (fractions > 0.9) & (smallest > 0)
    if normalised.sum() > 2 and counts.any():
        totals = row_totals(rows)
        usual = np.median(totals[normalised])
        if np.allclose(totals[normalised], usual, rtol=1e-3):
            counts &= ~np.isclose(totals, usual, rtol=1e-2)  # a library can divide the target by chance
        elif has_a_unit_per_cell(rows[normalised]) and np.mean(bases_by_row(rows[normalised]) == 0) > 0.5:
            counts &= (smallest == 1) & (np.mean(counts & (smallest == 1)) > 0.2)
        else:
            return None
        if counts.any():
            return {"counts": counts, "normalised values": normalised}
    return None


def require_counts(summary: Summary, *, check_scale: bool = True) -> None:
    """Refuse transformed values (unless overruled), negative values and unfiltered droplets."""
    require_count_values(summary, check_scale=check_scale)
    require_cells(summary.library_sizes)


def require_count_values(summary: Summary, *, check_scale: bool = True) -> None:
    """Refuse transformed values (unless overruled) and negative ones."""
    if check_scale and (kind := checked_scale(summary).kind) != "counts":
        values = summary.sample.data
        evidence = (
            f"{np.mean(values < 0):.0%} of non-zero values are negative"
            if kind in ("scaled", "intensities")
            else f"{share_of_fractions(values):.0%} of non-zero values are fractions"
        )
        look = "like intensities" if kind == "intensities" else kind
        raise NotCountsError(f"looks {look} (largest value {values.max():.3g}, {evidence})")
    summary.refuse("negative")


def require_cells(library_sizes: np.ndarray) -> None:
    """Refuse a matrix in which most barcodes hold next to nothing."""
    ordered = np.sort(library_sizes)[::-1]
    if ordered[0] == 0:
        raise MatrixError("holds only zeros")
    # A real cell is the one that holds the median molecule, unless a few giants hold most of them.
    holder = int(np.searchsorted(np.cumsum(ordered), ordered.sum() / 2))
    cell, median = ordered[min(max(holder, 10), len(ordered) - 1)], np.median(ordered)
    if median < min(100, 0.05 * cell):
        raise MatrixError(
            f"looks unfiltered: the median barcode has {median:.0f} counts and a cell about {cell:.0f}",
            (
                "Filter the cells first, ",
                Wording(
                    "for example with sc.pp.filter_cells(adata, min_genes=200).",
                    "or give Cell Ranger's filtered matrix, not its raw one.",
                ),
            ),
        )
