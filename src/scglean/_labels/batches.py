"""The batch of each cell: its checks, and its code."""

import numpy as np
import pandas as pd

from scglean._calls.messages import Argument, InputError

_PASS_GROUPS = "Pass a column of samples, donors or runs as ", Argument("batch_key")


def batch_codes(batches: np.ndarray | None, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the batches' names, as sorted text, and each cell's code. None is a single batch."""
    if batches is None:
        return np.array([""]), np.zeros(n_cells, dtype=np.int64)
    batches = np.asarray(batches)
    if batches.shape != (n_cells,):
        raise InputError(f"Expected a batch for each of {n_cells} cells, but got shape {batches.shape}.")
    if batches.dtype.kind == "f":
        check_batches(pd.Series(batches))
    return np.unique(batches.astype(str), return_inverse=True)


def check_batches(batches: pd.Series, what: str = "batches", *, is_named: bool = True) -> None:
    """Refuse values that are missing, or that measure the cells and do not group them.

    ``is_named`` says that the user has called them batches, donors or the like.
    """
    if (missing := batches.isna()).any():
        problem = f"{what} is missing for {missing.sum()} cells, first {missing.idxmax()!r}."
        raise InputError(problem, remedy="Give them a batch, or drop them.")
    n_values = batches.nunique()
    if len(batches) > 2 and n_values > len(batches) / 2:
        problem = f"{what} has {n_values} values for {len(batches)} cells, so it does not group them."
        raise InputError(problem, remedy=(*_PASS_GROUPS, "."))
    if n_values <= 10 or not pd.api.types.is_numeric_dtype(batches):
        return
    # Many whole numbers are codes if they count up from 0 or 1, or if the column's name says so.
    is_counted = batches.min() in (0, 1) and batches.max() - batches.min() + 1 == n_values
    is_code = is_named or (is_counted and batches.value_counts().min() > 1)
    if (batches % 1 != 0).any() or not is_code:
        raise InputError(
            f"{what} looks continuous: {n_values} different numbers, from {batches.min():g} to "
            f"{batches.max():g}.",
            remedy=(
                *_PASS_GROUPS,
                " or, if the numbers are such names, store them as text or as a category.",
            ),
        )
