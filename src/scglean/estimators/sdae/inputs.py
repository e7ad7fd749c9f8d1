"""What scSDAE accepts, and which genes it imputes."""

from numbers import Real

import numpy as np

from scglean._matrix.cells import Cells
from scglean._matrix.errors import MatrixError
from scglean._matrix.matrix import Matrix
from scglean._matrix.summary import Summary, summarise
from scglean._scale.checks import checked_scale, require_counts
from scglean._scale.detection import Scale
from scglean._scale.normalise import log_normalise
from scglean._scale.units import CountUnits, LogUnits, Units
from scglean.estimators.selection.candidates import choose_candidates, excess_variance


def read_units(summary: Summary, target_sum: float | None, *, check_scale: bool) -> Units:
    """The units of counts or of log-normalised values. Anything else is refused, unless overruled."""
    if target_sum is not None and not (isinstance(target_sum, Real) and 0 < target_sum < np.inf):
        raise ValueError(f"target_sum={target_sum!r} must be None or a positive number.")
    scale = checked_scale(summary) if check_scale else Scale("counts")
    require_counts(summary, check_scale=scale.kind not in ("counts", "log-normalised"))
    if scale.kind == "counts":
        return CountUnits(summary.median_library if target_sum is None else float(target_sum))
    if target_sum is not None:
        raise MatrixError("looks log-normalised, and keeps its own units. Drop target_sum, or pass counts")
    return LogUnits.of(summary.sample, scale.base or np.e)


def require_same_scale(matrix: Matrix, units: Units, *, check_scale: bool) -> None:
    """Refuse new cells whose values are faulty, or of another kind than those of the fit."""
    summary = summarise(matrix, np.random.default_rng(0), n_sampled=500)
    fitted = "counts" if isinstance(units, CountUnits) else "log-normalised"
    if check_scale and summary.sample.nnz:
        scale = checked_scale(summary)
        if scale.kind != fitted:
            raise MatrixError(
                f"looks like {scale.kind} data, but the model was fitted on {fitted} data. Pass the same"
            )
        if scale.measured and scale.base != units.base:
            raise MatrixError(f"holds {scale}, but the model was fitted on another base. Pass the same")
    summary.refuse("negative")


def genes_to_impute(
    cells: Cells, mask: np.ndarray | None, include: np.ndarray | None, exclude: np.ndarray | None
) -> np.ndarray:
    """Columns, in canonical order, as :func:`choose_candidates` picks them."""
    score = excess_variance(log_normalise(cells.counts, cells.size_factors), cells.batches)
    columns = choose_candidates(cells.counts, score, mask=mask, include=include, exclude=exclude)
    if len(columns) < 2:
        raise MatrixError(
            f"varies in {len(columns)} of the genes to impute, and a gene is imputed from others. "
            "Pass more cells or a wider mask"
        )
    return columns
