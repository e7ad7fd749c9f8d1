"""What a schedule is handed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from scglean._matrix.cells import Cells


@dataclass(frozen=True)
class Problem:
    """One fit's data and settings. A gene is a column of ``cells`` from here on."""

    cells: Cells  #: the training cells and the candidate genes
    weights: np.ndarray  #: how many cells each training cell stands for, scaled to a mean of 1
    batch_groups: np.ndarray  #: each cell's group of linked batches; -1 is left uncorrected
    scores: np.ndarray  #: each gene's variance above the trend
    included: np.ndarray  #: genes that are never removed, best first
    n_clusters: int | None
    resolution: float
    zero_inflated: bool
    rng: np.random.Generator
    device: torch.device
    report: Callable[[float], object]  #: takes the share of the work that is done

    @property
    def n_genes(self) -> int:
        """The number of candidates."""
        return self.cells.counts.shape[1]
