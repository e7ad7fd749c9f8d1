"""What scSDAE accepts, which cells it trains on, and which genes it imputes."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._calls.messages import Argument, InputError
from scglean._labels.batches import batch_codes
from scglean._matrix.cells import Cells
from scglean._matrix.errors import MatrixError
from scglean._matrix.matrix import Matrix
from scglean._matrix.moments import row_totals
from scglean._matrix.summary import Summary, summarise
from scglean._scale.checks import checked_scale, require_counts
from scglean._scale.detection import Scale
from scglean._scale.normalise import log_normalise, size_factors
from scglean._scale.units import CountUnits, LogUnits, Units
from scglean.estimators.selection.candidates import choose_candidates, excess_variance

#: So many new cells are sampled to tell what scale their values are on.
_N_CELLS_FOR_SCALE = 500


@dataclass(frozen=True)
class TrainingSample:
    """The sampled cells that have any molecules, with all their genes."""

    rows: np.ndarray  #: (n_cells,), each cell's row in the whole matrix
    values: sparse.csr_array  #: (n_cells, n_genes), as the user gave them
    counts: sparse.csr_array  #: (n_cells, n_genes), the molecules behind those values
    totals: np.ndarray  #: (n_cells,), each cell's molecules
    batch_names: np.ndarray  #: the batches that the sample has
    batches: np.ndarray  #: (n_cells,), each cell's code among ``batch_names``

    @classmethod
    def of(
        cls, summary: Summary, units: Units, batch_names: np.ndarray, batches: np.ndarray
    ) -> "TrainingSample":
        """Take the cells that ``summary`` sampled. ``batches`` has a code for each row of the matrix."""
        has_molecules = np.diff(summary.sample.indptr) > 0
        rows = summary.rows[has_molecules]
        values = summary.sample if has_molecules.all() else summary.sample[has_molecules]
        counts, _ = units.molecules(values)
        sampled_batches, codes = np.unique(batches[rows], return_inverse=True)
        return cls(rows, values, counts, row_totals(counts), batch_names[sampled_batches], codes)

    @property
    def median_library(self) -> float:
        """The number of molecules in the median cell."""
        return float(np.median(self.totals))

    def cells(self, columns: np.ndarray, unit_library: float) -> Cells:
        """Return the counts of some genes, with a size factor of 1 at ``unit_library`` molecules in all."""
        counts = self.counts[:, columns].sorted_indices()
        return Cells(counts, size_factors(self.totals, unit_library), self.batches)


def read_units(summary: Summary, target_sum: float | None, *, check_scale: bool) -> Units:
    """Find out whether the values are counts or log-normalised, and refuse anything else.

    Without ``check_scale`` they are taken as counts.
    """
    is_positive_number = isinstance(target_sum, Real) and 0 < target_sum < np.inf
    if target_sum is not None and not is_positive_number:
        raise InputError(Argument("target_sum", target_sum), " must be None or a positive number.")
    scale = checked_scale(summary) if check_scale else Scale("counts")
    require_counts(summary, check_scale=scale.kind not in ("counts", "log-normalised"))
    if scale.kind == "counts":
        return CountUnits(summary.median_library if target_sum is None else float(target_sum))
    if target_sum is not None:
        remedy = "Drop ", Argument("target_sum"), ", or pass counts."
        raise MatrixError("looks log-normalised, and keeps its own units", remedy)
    return LogUnits.of(summary.sample, scale.base or np.e)


def genes_to_impute(
    sample: TrainingSample, mask: np.ndarray | None, include: np.ndarray | None, exclude: np.ndarray | None
) -> np.ndarray:
    """Return the columns of ``mask``, or else of the most variable genes, in their canonical order."""
    factors = size_factors(sample.totals, np.median(sample.totals))
    variability = excess_variance(log_normalise(sample.counts, factors), sample.batches)
    columns = choose_candidates(sample.counts, variability, mask=mask, include=include, exclude=exclude)
    if len(columns) < 2:
        fault = f"varies in {len(columns)} of the genes to impute, and a gene is imputed from others"
        raise MatrixError(fault, "Pass more cells or a wider mask.")
    return columns


def require_same_scale(matrix: Matrix, units: Units, *, check_scale: bool) -> None:
    """Refuse new cells whose values are faulty, or on another scale than those of the fit."""
    summary = summarise(matrix, np.random.default_rng(0), n_sampled=_N_CELLS_FOR_SCALE)
    fitted_kind = "counts" if isinstance(units, CountUnits) else "log-normalised"
    if check_scale and summary.sample.nnz:
        scale = checked_scale(summary)
        if scale.kind != fitted_kind:
            fault = f"looks like {scale.kind} data, but the model was fitted on {fitted_kind} data"
            raise MatrixError(fault, "Pass the same.")
        if scale.measured and scale.base != units.base:
            raise MatrixError(f"holds {scale}, but the model was fitted on another base", "Pass the same.")
    summary.refuse("negative")


def match_batches(fitted_names: np.ndarray, batches: np.ndarray | None, n_cells: int) -> np.ndarray:
    """Return each cell's code among the batches of a fit, matched by name.

    A batch that the fit did not see gets the code ``len(fitted_names)``. If the fit had a single
    batch, every cell is taken to be in it.
    """
    n_fitted = len(fitted_names)
    if batches is None and n_fitted > 1:
        remedy = "Pass each cell's as ", Argument("batches"), "."
        raise InputError(f"The model was fitted on {n_fitted} batches.", remedy=remedy)
    names, codes = batch_codes(batches, n_cells)
    if n_fitted == 1:
        return np.zeros_like(codes)
    fitted_codes = pd.Index(fitted_names, dtype=object).get_indexer(names)
    fitted_codes = np.where(fitted_codes < 0, n_fitted, fitted_codes)
    return fitted_codes[codes]
