"""Measure the bounds of each donor, sample and condition in a pass over all cells, and keep them.

``bounds`` has the rule, and says what a level and a fill are.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._calls.messages import InputError
from scglean._calls.threads import in_parallel, n_threads
from scglean._matrix.matrix import Matrix
from scglean._matrix.storage import spans
from scglean._torch.device import to_array
from scglean.estimators.sdae.bounds import CellBounds, CellTerms, LevelTotals
from scglean.estimators.sdae.imputer import Imputer
from scglean.estimators.sdae.inputs import TrainingSample
from scglean.estimators.sdae.self_check import HELD_OUT_SHARE, CheckedEstimates

#: Each cell's level in some named columns.
Levels: TypeAlias = dict[str, pd.Categorical]
#: The name of the batches among those columns, which no column of a user's is likely to have.
BATCH_COLUMN = "<batches>"


@dataclass(frozen=True)
class FittedBounds:
    """The bounds that a model keeps for the levels that its fit saw."""

    factors: dict[str, pd.DataFrame]  #: for each column, the fill factors as levels by imputed genes
    reference: LevelTotals  #: all the fit's cells as one row, which new levels are compared with

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "FittedBounds":
        """Rebuild the bounds from the result of :meth:`to_arrays`."""
        factors = {}
        for column in arrays["columns"].values():
            table = pd.DataFrame(np.array(column["factors"]), index=list(column["levels"]))
            factors[str(column["name"])] = table
        reference = LevelTotals(np.array(arrays["n_cells"]), np.array(arrays["sums"]))
        return cls(factors, reference)

    def to_arrays(self) -> dict[str, Any]:
        """Return plain arrays that any AnnData file can hold."""
        columns = {}
        for number, (name, table) in enumerate(self.factors.items()):
            levels = np.array(table.index, dtype=object)
            # A name cannot be the key, as it may hold a slash.
            columns[str(number)] = {"name": name, "levels": levels, "factors": np.array(table)}
        return {"columns": columns, "n_cells": self.reference.n_cells, "sums": self.reference.sums}

    def knows(self, name: str, labels: pd.Categorical) -> bool:
        """Say whether the fit had this column, with every one of these levels."""
        return name in self.factors and bool(labels.categories.isin(self.factors[name].index).all())


def as_levels(samples: Any, batches: np.ndarray | None, n_cells: int) -> Levels:
    """Gather ``samples`` (a table, a mapping or one array) and the batches, with their levels as text."""
    table = samples if isinstance(samples, Mapping) else pd.DataFrame(samples)
    columns = {str(name): labels for name, labels in table.items()}
    if batches is not None:
        columns[BATCH_COLUMN] = batches
    levels = {}
    for name in sorted(columns):
        shape = np.shape(columns[name])
        if shape != (n_cells,):
            raise InputError(f"Expected a level for each of {n_cells} cells, but {name!r} has shape {shape}.")
        labels = pd.Series(columns[name])
        levels[name] = pd.Categorical(labels.astype(str).where(labels.notna()))
    return levels


def fit_bounds(
    imputer: Imputer,
    matrix: Matrix,
    batches: np.ndarray,
    levels: Levels,
    sample: TrainingSample,
    checked: CheckedEstimates,
) -> tuple[FittedBounds, pd.DataFrame]:
    """Return the bounds of every level in ``matrix``, and the self-check of the bounded result."""
    totals = _total_levels(imputer, matrix, batches, levels)
    factors = {name: _factor_table(totals[name], labels) for name, labels in levels.items()}
    any_column = next(iter(totals.values()))
    fitted = FittedBounds(factors, reference=any_column.pooled())

    # A held-out molecule must not lift the bound that it is scored under, so the checked cells
    # are taken out of the totals, and put back as the network saw them.
    rows = sample.rows[checked.rows]
    values = sample.values[checked.rows]
    whole_terms, weights = _cell_terms(imputer, values, batches[rows])
    _, divisors = imputer.units.molecules(values)
    seen_terms = CellTerms.of(
        counts=to_array(checked.check.counts),
        estimate=to_array(checked.estimates["network"]),
        divisors=divisors * (1 - HELD_OUT_SHARE),
        replace=imputer.replace,
    )
    codes = tuple(labels.codes[rows] for labels in levels.values())
    for column_totals, column_codes in zip(totals.values(), codes, strict=True):
        column_totals.add(column_codes, whole_terms, -weights)
        column_totals.add(column_codes, seen_terms, weights)
    seen_factors = tuple(column_totals.fill_factors() for column_totals in totals.values())
    return fitted, checked.table(CellBounds(seen_factors, codes))


def bounds_of_cells(
    fitted: FittedBounds | None, imputer: Imputer, matrix: Matrix, batches: np.ndarray, levels: Levels
) -> CellBounds:
    """Return the bounds of the cells of ``matrix``.

    A level of the fit keeps its bounds. A new one gets those of its own counts, which costs a pass.
    """
    if imputer.replace == "nothing":
        return CellBounds()
    if fitted is None:
        fitted = FittedBounds({}, LevelTotals.zeros(0, len(imputer.columns)))
    tables = dict(fitted.factors)
    new_levels = {name: labels for name, labels in levels.items() if not fitted.knows(name, labels)}
    if new_levels:
        for name, totals in _total_levels(imputer, matrix, batches, new_levels).items():
            # The fit's cells join those without a level, or a query of one donor would have nothing
            # to compare with.
            totals.n_cells[-1:] += fitted.reference.n_cells
            totals.sums[:, -1:] += fitted.reference.sums
            table = pd.concat([tables.get(name), _factor_table(totals, levels[name])])
            tables[name] = table[~table.index.duplicated(keep="first")]
    factors = tuple(tables[name].loc[labels.categories].to_numpy() for name, labels in levels.items())
    codes = tuple(labels.codes for labels in levels.values())
    return CellBounds(factors, codes)


def _total_levels(
    imputer: Imputer, matrix: Matrix, batches: np.ndarray, levels: Levels
) -> dict[str, LevelTotals]:
    """Total the levels of each column over all cells, since the training sample may miss a donor."""
    n_genes = len(imputer.columns)
    totals = {name: LevelTotals.zeros(len(labels.categories), n_genes) for name, labels in levels.items()}
    for block_rows, block in matrix.blocks():
        for part, (terms, weights) in _terms_of_spans(imputer, block, batches[block_rows]):
            for name, labels in levels.items():
                totals[name].add(labels.codes[block_rows][part], terms, weights)
    return totals


def _terms_of_spans(
    imputer: Imputer, block: sparse.csr_array, batches: np.ndarray
) -> Iterator[tuple[slice, tuple[CellTerms, np.ndarray]]]:
    """Yield each dense span of a block, with its :func:`_cell_terms`. Each thread holds one at a time."""
    parts = imputer.dense_spans(block)
    for some in spans(len(parts), n_threads()):
        terms = in_parallel(lambda part: _cell_terms(imputer, block[part], batches[part]), parts[some])
        yield from zip(parts[some], terms, strict=True)


def _cell_terms(
    imputer: Imputer, block: sparse.csr_array, batches: np.ndarray
) -> tuple[CellTerms, np.ndarray]:
    """Return what some cells add to the totals, and their weights: 1, or 0 for an empty cell."""
    cells, n_molecules, divisors = imputer.network_input(block, batches)
    _, estimate = imputer.denoiser(cells)
    terms = CellTerms.of(cells.counts.toarray(), to_array(estimate), divisors, imputer.replace)
    return terms, np.sign(n_molecules)


def _factor_table(totals: LevelTotals, labels: pd.Categorical) -> pd.DataFrame:
    return pd.DataFrame(totals.fill_factors(), index=labels.categories)
