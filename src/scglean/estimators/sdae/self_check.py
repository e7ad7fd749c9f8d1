"""Hold molecules out of training, and test whether the network predicts them better than simple fills do.

An estimate's *gain* is the log-likelihood of the held-out molecules' genes under that estimate, less
that under the average cell of the batch. It is in nats.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._matrix.moments import row_totals
from scglean._torch.device import to_array, to_indices, to_tensor
from scglean._torch.thinning import split_molecules
from scglean.estimators.metrics.held_out import log_gains, per_molecule
from scglean.estimators.sdae.bounds import CellBounds

#: The share of a checked cell's molecules that is held out.
HELD_OUT_SHARE = 0.1
#: The largest number of cells that lose molecules.
MAX_CHECKED_CELLS = 1024
#: The number of standard errors by which the network must lead every baseline.
MIN_LEAD = 2.0
#: Each baseline's row in the table of the self-check, and its name in a warning.
BASELINES = {
    "none": "no imputation",
    "constant": "the constant fill",
    "independent": "a fill that treats genes as independent",
}


def hold_out(cells: Cells, rng: np.random.Generator) -> tuple[Cells, sparse.csr_array]:
    """Return the cells to train on, and the molecules that the first of them have lost.

    The caller shuffles the cells, so that the first ones are a random sample.
    """
    seen, held_out = split_molecules(cells[:MAX_CHECKED_CELLS], 1 - HELD_OUT_SHARE, rng)
    unchecked = cells[len(seen) :]
    counts = sparse.vstack([seen.counts, unchecked.counts], format="csr")
    counts.eliminate_zeros()
    held_out.counts.eliminate_zeros()
    size_factors = np.concatenate([seen.size_factors, unchecked.size_factors])
    return Cells(counts, size_factors, cells.batches), held_out.counts


class SelfCheck:
    """The cells that lost molecules, and the scoring of estimates for them.

    ``training_cells`` and ``held_out`` come from :func:`hold_out`, and ``average`` has the rates of
    each batch's average cell. Every estimate is (n_checked_cells, n_genes).
    """

    def __init__(
        self, training_cells: Cells, held_out: sparse.csr_array, average: Tensor, replace: str
    ) -> None:
        self.held_out = held_out
        self.held_out_totals = row_totals(held_out)
        self.replace = replace
        #: The checked cells as the network saw them.
        self.seen = training_cells[: held_out.shape[0]]
        self.counts = to_tensor(self.seen.counts, average.device)
        self.average = average[to_indices(self.seen.batches, average.device)]
        #: The counts that the average cell of its batch would show at each cell's depth.
        self.expected = to_array(self.average) * self.seen.size_factors[:, None]

    def cell_gains(self, values: Tensor) -> np.ndarray:
        """Return each cell's gain, for values that are taken as they are."""
        return log_gains(to_array(values), self.held_out, self.expected)

    def cell_gains_after_imputing(self, estimate: Tensor) -> np.ndarray:
        """Return each cell's gain once ``estimate`` has replaced its zeros, or all its values."""
        if self.replace == "all":
            return self.cell_gains(estimate)
        is_zero = 1 - self.counts.sign()
        return self.cell_gains(torch.addcmul(self.counts, estimate, is_zero))

    def gain_per_molecule(self, cell_gains: np.ndarray) -> float:
        """Average the cells' gains over their held-out molecules."""
        gain, _ = per_molecule(cell_gains, self.held_out_totals)
        return gain

    def compare(self, cell_gains: Mapping, reference: object) -> pd.DataFrame:
        """Tabulate each entry's ``gain``, the ``lead`` of ``reference`` over it, and its ``error``."""
        rows = []
        for gains in cell_gains.values():
            lead, error = per_molecule(cell_gains[reference] - gains, self.held_out_totals)
            rows.append((self.gain_per_molecule(gains), lead, error))
        return pd.DataFrame(rows, index=list(cell_gains), columns=["gain", "lead", "error"])


@dataclass(frozen=True)
class CheckedEstimates:
    """What the network and the baselines estimate for the cells that lost molecules."""

    check: SelfCheck
    rows: np.ndarray  #: those cells' rows in the training sample
    estimates: dict[str, Tensor]  #: ``constant``, ``independent`` and ``network``, in molecules

    def table(self, bounds: CellBounds) -> pd.DataFrame:
        """Compare the network with each baseline.

        The baselines are bounded as the network is, or they would win by filling in what it may not.
        """
        check = self.check
        cell_gains = {"none": check.cell_gains(check.counts)}
        for name, estimate in self.estimates.items():
            bounded = bounds.apply(estimate, check.seen.counts)
            cell_gains[name] = check.cell_gains_after_imputing(bounded)
        return check.compare(cell_gains, "network")


@dataclass(frozen=True)
class HeldOutScores:
    """The scores of a fit on its held-out molecules, which users see as ``SDAE.evidence_``."""

    self_check: pd.DataFrame  #: the result of :meth:`CheckedEstimates.table`
    history: pd.DataFrame  #: the ``gain`` of the network's own output at each checked ``step`` of tuning
    stopped_at: int  #: the step whose weights were kept
    n_molecules: float  #: the number of held-out molecules


def unbeaten_baselines(self_check: pd.DataFrame) -> list[str]:
    """Return the baselines that the network does not clearly lead. The check passes if there are none."""
    is_beaten = self_check["lead"] > MIN_LEAD * self_check["error"]
    return [name for name in BASELINES if not is_beaten[name]]
