"""The pass over every cell that measures the bounds, in a fit and for the new levels of a query."""

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._matrix.matrix import Matrix
from scglean._torch.device import to_array
from scglean.estimators.sdae.bounds import CellBounds, SampleBounds, Samples
from scglean.estimators.sdae.imputer import Imputer
from scglean.estimators.sdae.level_totals import LevelTotals, summed_values
from scglean.estimators.sdae.self_check import HELD_OUT_SHARE, CheckedEstimates


def count_levels(
    imputer: Imputer, matrix: Matrix, batches: np.ndarray, samples: Samples
) -> dict[str, LevelTotals]:
    """The totals of each column's levels. All cells count, as the training sample may miss a donor."""
    n_genes = len(imputer.columns)
    totals = {name: LevelTotals.zeros(len(labels.categories), n_genes) for name, labels in samples.items()}
    for span, block in matrix.blocks():
        for part in imputer.spans(block):
            rows = slice(span.start + part.start, span.start + part.stop)
            values, filled = _block_values(imputer, block[part], batches[rows])
            for name, labels in samples.items():
                totals[name].add(labels.codes[rows], values, filled)
    return totals


def fit_bounds(
    imputer: Imputer,
    matrix: Matrix,
    batches: np.ndarray,
    samples: Samples,
    *,
    checked: CheckedEstimates,
    checked_rows: np.ndarray,
    checked_block: sparse.csr_array,
) -> tuple[SampleBounds, pd.DataFrame]:
    """The bounds, and the self-check of the bounded result.

    The cells of the self-check are the ``checked_rows`` of ``matrix``, which hold ``checked_block``.
    """
    totals = count_levels(imputer, matrix, batches, samples)
    factors = {name: _factor_table(totals[name], labels) for name, labels in samples.items()}
    first = next(iter(totals.values()))
    reference = LevelTotals(first.n_cells.sum(keepdims=True), first.sums.sum(1, keepdims=True))

    # A held-out molecule must not lift the bound that it is scored under, so the checked cells
    # are taken out of the totals, and put back as the network saw them.
    whole, filled = _block_values(imputer, checked_block, batches[checked_rows])
    seen_factors = imputer.units.molecules(checked_block)[1] * (1 - HELD_OUT_SHARE)
    estimate = to_array(checked.estimates["network"])
    seen = summed_values(to_array(checked.check.counts), estimate, seen_factors, imputer.replace)
    codes = tuple(labels.codes[checked_rows] for labels in samples.values())
    for column, column_codes in zip(totals.values(), codes, strict=True):
        column.add(column_codes, whole, -filled)
        column.add(column_codes, seen, filled)
    bounds = CellBounds(tuple(column.fill_factors() for column in totals.values()), codes)
    return SampleBounds(factors, reference), checked.table(bounds)


def bounds_of_cells(
    fitted: SampleBounds | None, imputer: Imputer, matrix: Matrix, batches: np.ndarray, samples: Samples
) -> CellBounds:
    """A level of the fit keeps its bounds. A new one gets those of its counts in ``matrix``."""
    if imputer.replace == "nothing":
        return CellBounds()
    fitted = fitted or SampleBounds({}, LevelTotals.zeros(0, len(imputer.columns)))
    factors = dict(fitted.factors)
    if new := {name: labels for name, labels in samples.items() if not fitted.knows(name, labels)}:
        for name, totals in count_levels(imputer, matrix, batches, new).items():
            # The fit's cells join the others, or a query of one donor would have nothing to compare with.
            totals.n_cells[-1:] += fitted.reference.n_cells
            totals.sums[:, -1:] += fitted.reference.sums
            table = pd.concat([factors.get(name), _factor_table(totals, new[name])])
            factors[name] = table[~table.index.duplicated()]
    return CellBounds(
        tuple(factors[name].loc[labels.categories].to_numpy() for name, labels in samples.items()),
        tuple(labels.codes for labels in samples.values()),
    )


def _block_values(imputer: Imputer, block: sparse.csr_array, batches: np.ndarray) -> tuple[list, np.ndarray]:
    """The cells' :func:`summed_values`, and a weight of 1 for each cell that is not empty."""
    cells, molecules, factors = imputer.cells(block, batches)
    estimate = to_array(imputer.denoiser(cells)[1])
    return summed_values(cells.counts.toarray(), estimate, factors, imputer.replace), np.sign(molecules)


def _factor_table(totals: LevelTotals, labels: pd.Categorical) -> pd.DataFrame:
    return pd.DataFrame(totals.fill_factors(), index=labels.categories)
