"""What scale a matrix is on. The values decide, never what a file says of itself."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import row_totals
from scglean._matrix.sampling import evenly_spaced

#: No logarithm of a count is larger: log2 of a million is 19.9. Those of intensities reach about 40.
_MAX_LOG_COUNT = 21.0
MAX_LOG = 64.0
#: Rows that are looked at, evenly spaced.
N_INSPECTED_ROWS = 300
_BASES = (math.e, 2.0, 10.0)


@dataclass(frozen=True)
class Scale:
    """The verdict on a matrix.

    ``"normalised"`` is CPM, TPM or the like. ``"intensities"`` are unlogged, with negative values
    where a background was subtracted. ``"scaled"`` are log ratios, z-scores or residuals.
    """

    kind: Literal["counts", "normalised", "intensities", "log-normalised", "scaled"]
    base: float | None = None  #: of the logarithm, if the values are logarithms
    measured: bool = False  #: the values showed the base, which is otherwise the usual one for such data

    def __str__(self) -> str:
        if self.base is None:
            return self.kind
        name = "e" if self.base == math.e else f"{self.base:g}"
        return f"logarithms to base {name}" + ("" if self.measured else ", as is usual for such data")


def scale_of(rows: sparse.csr_array) -> Scale:
    """Tell the scale of some rows. Fractional counts (alevin, kallisto, SoupX) are counts."""
    rows = inspected(rows)
    values = rows.data
    if not values.size:
        return Scale("counts")
    fractions = share_of_fractions(values)
    negatives = np.mean(values < 0)
    # A few negative values among counts are faults, which are reported with their place.
    if negatives > 0.01 or (negatives > 0 and fractions > 0.5 and looks_bulk(rows)):
        return _signed_scale(rows)
    if fractions == 0 or negatives > 0:
        return Scale("counts" if fractions < 0.5 or values.max() > _MAX_LOG_COUNT else "log-normalised")
    base = _measured_base(rows) if values.max() <= MAX_LOG else None
    if base is not None:
        return Scale("log-normalised", base, measured=True)
    if fractions < 0.5:
        return Scale("counts")
    return _fractional_scale(rows)


def _fractional_scale(rows: sparse.csr_array) -> Scale:
    """Tell logarithms that show no base from normalised values and from fractional counts."""
    values = rows.data
    if looks_bulk(rows) and values.max() <= MAX_LOG:
        return Scale("normalised") if _is_log_normal(values) else Scale("log-normalised", 2.0)
    if _relative_spread(row_totals(rows)) < 1e-3 or is_divided_counts(rows):
        return Scale("normalised")
    if values.max() <= _MAX_LOG_COUNT:
        # The natural logarithm of a count per million cannot pass 13.8.
        return Scale("log-normalised", math.e if values.max() < 14 and np.median(values) < 8 else 2.0)
    if values.max() <= min(MAX_LOG, 3 * np.median(values)) and np.quantile(values, 0.01) > 5:
        return Scale("log-normalised", 2.0)  # proteins, of which many are missing in each sample
    return Scale("normalised" if _has_a_unit_per_cell(rows) else "counts")


def zeros_are_missing(rows: sparse.csr_array, scale: Scale) -> bool:
    """Whether logged intensities have 0 for a value that was not measured, as MaxQuant's tables do.

    Such a zero lies far below every measured value. Taken as a level, it makes up vast fold changes.
    """
    if scale.kind != "log-normalised" or scale.measured:
        return False
    stored_share = rows.nnz / np.prod(rows.shape)
    is_far_above_zero = 0.3 < stored_share < 1 and np.nanmin(rows.data) > 5
    return bool(is_far_above_zero and not _smallest_value_repeats(inspected(rows)))


def inspected(rows: sparse.csr_array) -> sparse.csr_array:
    """Return evenly spaced rows that are not empty, without their missing values."""
    rows = without_missing(rows[evenly_spaced(rows.shape[0], N_INSPECTED_ROWS)])
    return rows[np.diff(rows.indptr) > 0]


def without_missing(rows: sparse.csr_array) -> sparse.csr_array:
    """Return a copy in which a missing value is not stored."""
    rows = with_values(rows, np.nan_to_num(rows.data))
    rows.eliminate_zeros()
    return rows


def looks_bulk(sample: sparse.csr_array) -> bool:
    """Most of the genes that one bulk sample detects, all detect. Cells share few of theirs."""
    sample = sample[evenly_spaced(sample.shape[0], N_INSPECTED_ROWS)]
    everywhere = np.bincount(sample.indices, minlength=sample.shape[1]) >= 0.9 * sample.shape[0]
    return bool(everywhere.sum() >= max(0.5 * np.median(np.diff(sample.indptr)), 1))


def share_of_fractions(values: np.ndarray) -> float:
    """Return the share of the values that are not whole numbers."""
    return float(np.mean(values != np.rint(values)))


def is_divided_counts(rows: sparse.csr_array) -> bool:
    """Whether each row is whole counts over a number of its own, as after ``normalize_total``."""
    return _has_a_unit_per_cell(rows) and bool(np.mean(bases_by_row(rows) == 0) > 0.25)


def _has_a_unit_per_cell(rows: sparse.csr_array) -> bool:
    """Dividing by the library turns a cell's many counts of 1 into one value, its own.

    That outlasts the dropping of genes, which equal totals do not.
    """
    smallest = np.minimum.reduceat(rows.data, rows.indptr[:-1])
    return _smallest_value_repeats(rows) and bool(smallest.std() > 0.1 * smallest.mean())


def _smallest_value_repeats(rows: sparse.csr_array) -> bool:
    """A cell has many counts of 1. A continuous measurement has its smallest value once."""
    smallest = np.minimum.reduceat(rows.data, rows.indptr[:-1])
    return bool(np.median(row_totals(rows, rows.data == per_entry(rows, smallest))) > 1)


def bases_by_row(rows: sparse.csr_array) -> np.ndarray:
    """Return the base of each row's logarithms: 0 if it was not logged, and NaN if it does not show.

    Normalising multiplies a row's counts by one number. So under the right base, and no other,
    undoing ``log1p`` gives whole multiples of the row's smallest value.
    """
    values = rows.data.astype(np.float64)
    errors = []
    for base in (0, *_BASES):
        linear = _unlogged(values, base) if base else values
        multiples = linear / per_entry(rows, np.minimum.reduceat(linear, rows.indptr[:-1]))
        # Large multiples are too rounded to tell, and whole logarithms fit any whole base.
        telling = (multiples > 1) & (multiples < 30) & (values != np.rint(values))
        n_telling = row_totals(rows, telling)
        error = row_totals(rows, telling * np.abs(multiples - np.rint(multiples))) / np.maximum(n_telling, 1)
        # The next value after a cell's smallest is two or three molecules. One just above 1 is as near to
        # a whole number as rounding would leave it, and large ones are near one by chance.
        second = np.minimum.reduceat(np.where(multiples > 1, multiples, np.inf), rows.indptr[:-1])
        is_lattice = (n_telling >= 3) & (second > 1.5) & (second < 3.5)
        errors.append(np.where(is_lattice, error, np.inf))
    return np.where(np.min(errors, axis=0) < 0.03, np.array([0, *_BASES])[np.argmin(errors, axis=0)], np.nan)


def _measured_base(rows: sparse.csr_array) -> float | None:
    """Find the base that gives whole counts back or, failing that, equal totals."""
    bases = bases_by_row(rows)
    n_rows = {base: np.sum(bases == base) for base in _BASES}
    best = max(_BASES, key=n_rows.__getitem__)
    with_fractions = row_totals(rows, rows.data != np.rint(rows.data)) >= 3
    if n_rows[best] > max(0.25 * with_fractions.sum(), np.sum(bases == 0)):
        return best
    if share_of_fractions(rows.data) < 0.5 or _relative_spread(row_totals(rows)) < 1e-3:
        return None  # quantile normalisation makes the totals equal under any base
    spreads = {base: _relative_spread(row_totals(rows, _unlogged(rows.data, base))) for base in _BASES}
    best, runner_up = sorted(_BASES, key=spreads.__getitem__)[:2]
    # Rounded logarithms leave the totals a few percent apart, and a wrong base much further.
    return best if spreads[best] < min(0.025, spreads[runner_up] / 4) else None


def _unlogged(values: np.ndarray, base: float) -> np.ndarray:
    return np.expm1(np.minimum(values, MAX_LOG) * np.float64(math.log(base)))


def _signed_scale(rows: sparse.csr_array) -> Scale:
    """Only differences of logarithms have a base. Z-scores and residuals are in no unit of expression."""
    dense = rows[:, evenly_spaced(rows.shape[1], 2000)].toarray()
    dense = dense[:, dense.std(axis=0) > 0]
    if not dense.size:
        return Scale("scaled")
    # Scaling turns all of a gene's zeros into one negative value.
    was_sparse = np.median(np.mean(dense == dense.min(axis=0), axis=0)) > max(0.4, 2 / len(dense))
    n_rows = len(dense)
    unit_variance = np.median(np.abs(dense.std(axis=0) - 1)) < 0.6 / n_rows + (0.05 if n_rows > 200 else 0)
    if was_sparse or (unit_variance and np.median(np.abs(dense.mean(axis=0))) < 0.05):
        return Scale("scaled")
    if np.abs(rows.data).max() <= MAX_LOG and not _spread_grows_with_mean(dense):
        return Scale("scaled", 2.0)
    is_intensity = np.median(rows.data) > 0 and np.mean(rows.data < 0) < 0.45
    return Scale("intensities" if is_intensity else "scaled")


def _spread_grows_with_mean(dense: np.ndarray) -> bool:
    """In any unit, the brightest unlogged probes are several times the next, and vary as much more."""
    by_mean = np.argsort(-dense.mean(axis=0))
    brightest = dense[:, by_mean[: len(by_mean) // 50]]
    following = dense[:, by_mean[len(by_mean) // 50 : len(by_mean) // 10]]
    if not brightest.size or following.mean() <= following.std(axis=0).mean():
        return False  # log ratios lie around zero
    mean_ratio = brightest.mean() / following.mean()
    spread_ratio = brightest.std(axis=0).mean() / following.std(axis=0).mean()
    return bool(min(mean_ratio, spread_ratio) > 1.8)


def _is_log_normal(values: np.ndarray) -> bool:
    """Unlogged ratios and intensities have a long upper tail, which a logarithm removes."""

    def skewness(x: np.ndarray) -> float:
        centred = x.astype(np.float64) - x.mean()
        return float(np.mean(centred**3) / max(centred.std() ** 3, 1e-30))

    tail = skewness(values)
    return tail > 1 and abs(skewness(np.log(values))) < tail / 4


def _relative_spread(totals: np.ndarray) -> float:
    return float(totals.std() / totals.mean()) if len(totals) > 1 else math.inf
