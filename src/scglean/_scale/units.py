"""From counts or log-normalised values to molecules, and from molecules to log-normalised values."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import row_totals
from scglean._scale.detection import inspected
from scglean._scale.normalise import log_normalise, size_factors


@dataclass(frozen=True)
class CountUnits:
    """Counts come in, and go out as scanpy's ``normalize_total`` and ``log1p`` leave them."""

    target_sum: float
    base: float = math.e

    def molecules(self, block: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the counts, and what each cell's are divided by before the logarithm."""
        return block, size_factors(row_totals(block), self.target_sum)

    def observed(self, block: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
        """Return the input's own values in the units of the output."""
        return log_normalise(block, factors)


@dataclass(frozen=True)
class LogUnits:
    """Log-normalised values come in, and go out in the same units.

    Normalising multiplies a cell's counts by one number, so its smallest value is one molecule
    and the others are multiples of it. Where they are not (TPM, corrected counts), no molecules
    can be recovered, and the cell's lower quartile stands in for one.
    """

    base: float
    multiples: bool

    @classmethod
    def of(cls, sample: sparse.csr_array, base: float) -> "LogUnits":
        """Find out whether logarithms to this base hide whole counts."""
        counts = cls(base, True).molecules(inspected(sample))[0].data
        telling = counts[(counts > 1) & (counts < 100)]  # the rest look whole under any base
        return cls(base, bool(counts.max() == 1 or np.sum(telling == np.rint(telling)) > 0.8 * len(telling)))

    def molecules(self, block: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the counts behind the values, and what each cell's were divided by before the logarithm."""
        linear = np.expm1(block.data.astype(np.float64) * np.log(self.base))
        lengths = np.diff(block.indptr)
        starts = block.indptr[:-1][lengths > 0]
        unit = np.ones(len(lengths))
        if self.multiples:
            unit[lengths > 0] = np.minimum.reduceat(linear, starts)
        else:
            order = np.lexsort([linear, per_entry(block, np.arange(len(lengths)))])
            unit[lengths > 0] = linear[order[starts + lengths[lengths > 0] // 4]]
        counts = linear / per_entry(block, unit)
        whole = np.rint(counts)
        counts = np.where(np.abs(counts - whole) < 1e-3 * whole, whole, counts)  # undo float32's rounding
        return with_values(block, counts.astype(np.float32)), (1 / unit).astype(np.float32)

    def observed(self, block: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
        """Return the input's own values, which are already in the units of the output."""
        return block


Units = CountUnits | LogUnits
