"""Match new cells' batches to those of a fit, by name."""

import numpy as np
import pandas as pd

from scglean._labels.batches import batch_codes


def match_batches(fitted: np.ndarray, batches: np.ndarray | None, n_cells: int) -> np.ndarray:
    """Each cell's code among the ``fitted`` batches, or ``len(fitted)`` for another."""
    if batches is None and len(fitted) > 1:
        raise ValueError(f"The model was fitted on {len(fitted)} batches. Pass each cell's as batches.")
    names, codes = batch_codes(batches, n_cells)
    known = pd.Index(fitted, dtype=object).get_indexer(names)
    return np.where(known < 0, len(fitted), known)[codes] * (len(fitted) > 1)
