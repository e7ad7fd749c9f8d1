"""The bounds on what is filled in for each donor, sample and condition, as a model keeps and applies them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from scglean._torch.device import to_tensor
from scglean.estimators.sdae.level_totals import LevelTotals

#: Each cell's level in some named columns.
Samples: TypeAlias = dict[str, pd.Categorical]
#: The name of the batches among those columns, which no column of a user's is likely to have.
BATCHES = "<batches>"


def as_samples(samples: Any, batches: np.ndarray | None, n_cells: int) -> Samples:
    """The columns of a table, of a mapping or of one array, and the batches, with their levels as text."""
    table = samples if isinstance(samples, Mapping) else pd.DataFrame(samples)
    columns = {str(name): labels for name, labels in table.items()}
    if batches is not None:
        columns[BATCHES] = batches
    result = {}
    for name in sorted(columns):
        if (shape := np.shape(columns[name])) != (n_cells,):
            raise ValueError(f"Expected a level for each of {n_cells} cells, but {name!r} has shape {shape}.")
        labels = pd.Series(columns[name])
        result[name] = pd.Categorical(labels.astype(str).where(labels.notna()))
    return result


@dataclass(frozen=True)
class CellBounds:
    """The bounds of some cells. Without columns there are none."""

    factors: tuple[np.ndarray, ...] = ()  #: for each column, (n_levels, n_genes)
    codes: tuple[np.ndarray, ...] = ()  #: for each column, each cell's level, or -1 for none

    def __getitem__(self, rows: np.ndarray | slice) -> "CellBounds":
        return CellBounds(self.factors, tuple(codes[rows] for codes in self.codes))

    def apply(self, estimate: Tensor, counts: Any) -> Tensor:
        """Scale down what ``estimate`` adds to ``counts``, by the least factor of each cell's levels."""
        if not self.factors:
            return estimate
        least = np.ones(estimate.shape, dtype=np.float32)
        for factors, codes in zip(self.factors, self.codes, strict=True):
            known = codes >= 0
            least[known] = np.minimum(least[known], factors[codes[known]])
        unfilled = torch.minimum(estimate, to_tensor(counts, estimate.device))
        return torch.lerp(unfilled, estimate, to_tensor(least, estimate.device))


@dataclass(frozen=True)
class SampleBounds:
    """What a fit learned of the levels of its columns."""

    factors: dict[str, pd.DataFrame]  #: for each column, levels by imputed genes
    reference: LevelTotals  #: of all the fit's cells as one row, which new levels are compared with

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "SampleBounds":
        """The inverse of :meth:`to_arrays`."""
        factors = {
            str(entry["name"]): pd.DataFrame(np.array(entry["factors"]), index=list(entry["levels"]))
            for entry in arrays["columns"].values()
        }
        return cls(factors, LevelTotals(np.array(arrays["n_cells"]), np.array(arrays["sums"])))

    def to_arrays(self) -> dict[str, Any]:
        """Plain arrays that any AnnData file can hold. Columns are numbered, as a name may hold a slash."""
        columns = {
            str(i): {"name": name, "levels": np.array(table.index, dtype=object), "factors": np.array(table)}
            for i, (name, table) in enumerate(self.factors.items())
        }
        return {"columns": columns, "n_cells": self.reference.n_cells, "sums": self.reference.sums}

    def knows(self, name: str, labels: pd.Categorical) -> bool:
        """Whether the fit had this column, with every one of these levels."""
        return name in self.factors and bool(labels.categories.isin(self.factors[name].index).all())
