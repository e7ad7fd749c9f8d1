"""Cells as a count model sees them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True)
class Cells:
    """Counts of some genes, with each cell's size factor (from all genes) and batch."""

    counts: sparse.csr_array  #: (n_cells, n_genes), float32
    size_factors: np.ndarray  #: (n_cells,), float32
    batches: np.ndarray  #: (n_cells,) codes from 0

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> "Cells":
        return Cells(self.counts[rows], self.size_factors[rows], self.batches[rows])

    def genes(self, columns: np.ndarray) -> "Cells":
        """The same cells, with these columns alone."""
        counts = self.counts[:, columns]
        counts.sort_indices()  # noise is drawn in stored order, which must not recall the old columns
        return replace(self, counts=counts)


def batch_codes(batches: np.ndarray | None, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """The batches' names, as sorted text, and each cell's code. None is a single batch."""
    if batches is None:
        return np.array([""]), np.zeros(n_cells, dtype=np.int64)
    if np.shape(batches) != (n_cells,):
        raise ValueError(f"Expected a batch for each of {n_cells} cells, but got shape {np.shape(batches)}.")
    if np.asarray(batches).dtype.kind == "f":
        check_batches(pd.Series(np.asarray(batches)))
    return np.unique(np.asarray(batches).astype(str), return_inverse=True)


def check_batches(batches: pd.Series, what: str = "batches", *, is_named: bool = True) -> None:
    """Refuse values that are missing, or that measure the cells and do not group them.

    ``is_named`` says that the user has called them batches, donors or the like.
    """
    if (missing := batches.isna()).any():
        raise ValueError(
            f"{what} is missing for {missing.sum()} cells, first {missing.idxmax()!r}. "
            "Give them a batch, or drop them."
        )
    n_values = batches.nunique()
    if len(batches) > 2 and n_values > len(batches) / 2:
        raise ValueError(
            f"{what} has {n_values} values for {len(batches)} cells, so it does not "
            "group them. Pass a column of samples, donors or runs as batch_key."
        )
    if n_values <= 10 or not pd.api.types.is_numeric_dtype(batches):
        return
    # Many whole numbers are codes if they count up from 0 or 1, or if the column's name says so.
    is_counted = batches.min() in (0, 1) and batches.max() - batches.min() + 1 == n_values
    if (batches % 1 != 0).any() or not (is_named or (is_counted and batches.value_counts().min() > 1)):
        raise ValueError(
            f"{what} looks continuous: {n_values} different numbers, from {batches.min():g} to "
            f"{batches.max():g}. Pass a column of samples, donors or runs as batch_key or, if the numbers "
            "are such names, store them as text or as a category."
        )
