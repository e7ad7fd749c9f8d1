"""The refusals of a matrix: rows on different scales, values that are not counts, empty droplets."""

import logging

import numpy as np
from scipy import sparse

from scglean._calls.messages import Wording
from scglean._matrix.errors import MatrixError, MixedScaleError, NotCountsError
from scglean._matrix.moments import row_totals
from scglean._matrix.sampling import evenly_spaced
from scglean._matrix.summary import MIN_ENTRIES, Summary
from scglean._scale.detection import (
    MAX_LOG,
    N_INSPECTED_ROWS,
    Scale,
    bases_by_row,
    is_divided_counts,
    scale_of,
    share_of_fractions,
    without_missing,
)

logger = logging.getLogger(__name__)


#: A row of whole numbers up to this could be binary logarithms: those of 1, 3 and 7 molecules.
_MAX_WHOLE_LOG = 3


def checked_scale(summary: Summary) -> Scale:
    """Return the scale of a matrix, all of whose rows must be on it."""
    some = evenly_spaced(len(summary.rows), N_INSPECTED_ROWS)
    places = np.concatenate([summary.rows[some], summary.example_rows])
    rows = without_missing(sparse.vstack([summary.sample[some], summary.examples], format="csr"))
    is_telling = np.diff(rows.indptr) >= MIN_ENTRIES
    if is_telling.any():
        described = _Rows(rows[is_telling])
        mixture = _logged_among_others(described) or _normalised_among_counts(described)
        if mixture is not None:
            raise MixedScaleError(
                {name: int(places[is_telling][flags].min()) for name, flags in mixture.items()}
            )
    scale = scale_of(summary.sample)
    logger.info("The scale of the values: %s.", scale)
    return scale


class _Rows:
    """Rows that are not empty, with what each shows of its own scale."""

    def __init__(self, values: sparse.csr_array) -> None:
        self.values = values
        self.fractions = row_totals(values, values.data != np.rint(values.data)) / np.diff(values.indptr)
        self.largest = np.maximum.reduceat(values.data, values.indptr[:-1])
        self.smallest = np.minimum.reduceat(values.data, values.indptr[:-1])
        self.are_counts = (self.fractions == 0) & (self.smallest > 0) & (self.largest > _MAX_WHOLE_LOG)


def _logged_among_others(rows: _Rows) -> dict[str, np.ndarray] | None:
    """Flag logged or scaled rows, and rows that cannot be on their scale, under what each set holds."""
    are_small = (rows.fractions > 0) & (rows.largest <= MAX_LOG)
    if not are_small.any():
        return None
    scale = scale_of(rows.values[are_small])
    if scale.kind not in ("log-normalised", "scaled"):
        return None
    is_scaled = scale.kind == "scaled"
    is_proven = scale.measured or (is_scaled and np.mean(rows.values[are_small].data < 0) > 0.1)
    unlogged = rows.are_counts & is_proven
    # Without proof of a logarithm, only a wide gap tells the small rows from shallow fractional counts.
    are_far_above = rows.largest > max(MAX_LOG, 10 * rows.largest[are_small].max())
    if not ((rows.fractions > 0) & ~are_small & ~are_far_above).any():
        # A z-score can be large, but a row of them cannot be so on average.
        means = row_totals(rows.values) / np.diff(rows.values.indptr)
        are_intensities = (rows.smallest > 0) | (means > rows.largest[are_small].max())
        unlogged |= are_far_above & (are_intensities | (not is_scaled))
    if unlogged.any():
        held = "counts" if rows.are_counts[unlogged].all() else "unlogged values"
        return {held: unlogged, "scaled values" if is_scaled else "logarithms": are_small}
    if scale.measured and rows.smallest.min() > 0:
        bases = bases_by_row(rows.values)
        others = ~np.isnan(bases) & (bases != scale.base)
        if others.sum() > max(2, 0.05 * len(others)):  # rounding can mislead a few rows
            return {str(scale): bases == scale.base, "values on another scale": others}
    return None


def _normalised_among_counts(rows: _Rows) -> dict[str, np.ndarray] | None:
    """Flag rows of counts, and rows that were divided by their totals.

    A normalised row is whole too where its total happens to divide the target, so those are not counts.
    """
    normalised = (rows.fractions > 0.9) & (rows.smallest > 0)
    if normalised.sum() < 3 or not rows.are_counts.any():
        return None
    totals = row_totals(rows.values)
    target = np.median(totals[normalised])
    if np.allclose(totals[normalised], target, rtol=1e-3):
        counts = rows.are_counts & ~np.isclose(totals, target, rtol=1e-2)
    elif is_divided_counts(rows.values[normalised]):  # genes were dropped afterwards
        counts = rows.are_counts & (rows.smallest == 1)
        counts &= counts.mean() > 0.2
    else:
        return None
    return {"counts": counts, "normalised values": normalised} if counts.any() else None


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
    cell = ordered[min(max(holder, 10), len(ordered) - 1)]
    median = np.median(ordered)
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
