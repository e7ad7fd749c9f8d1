"""The molecules that training never sees, and the verdict that they give."""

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
from scglean.estimators.sdae.denoiser import replace_values

#: This share of the molecules is held out, in at most this many cells.
HELD_OUT_SHARE, CHECKED_CELLS = 0.1, 1024
#: Standard errors by which the network must lead every baseline.
LEAD = 2.0
BASELINES = {
    "none": "no imputation",
    "constant": "the constant fill",
    "independent": "a fill that treats genes as independent",
}


def hold_out(cells: Cells, rng: np.random.Generator) -> tuple[Cells, sparse.csr_array]:
    """The cells to train on, and the molecules that the first of them have lost. Shuffle them first."""
    seen, hidden = split_molecules(cells[:CHECKED_CELLS], 1 - HELD_OUT_SHARE, rng)
    rest = cells[len(seen) :]
    counts = sparse.vstack([seen.counts, rest.counts], format="csr")
    counts.eliminate_zeros()  # thinning takes positive counts only
    hidden.counts.eliminate_zeros()
    return Cells(counts, np.concatenate([seen.size_factors, rest.size_factors]), cells.batches), hidden.counts


class SelfCheck:
    """Scores estimates for the cells that lost molecules, as they would be returned under ``replace``."""

    def __init__(self, training: Cells, hidden: sparse.csr_array, average: Tensor, replace: str) -> None:
        self.seen, self.hidden, self.replace = training[: hidden.shape[0]], hidden, replace
        self.molecules = row_totals(hidden)
        self.counts = to_tensor(self.seen.counts, average.device)
        self.average = average[to_indices(self.seen.batches, average.device)]
        #: What the average cell of its batch would show at each cell's depth.
        self.expected = to_array(self.average) * self.seen.size_factors[:, None]

    def nats(self, values: Tensor | np.ndarray) -> np.ndarray:
        """Each cell's gain over the average cell, for values that are taken as they are."""
        return log_gains(to_array(torch.as_tensor(values)), self.hidden, self.expected)

    def nats_of_imputed(self, estimate: Tensor) -> np.ndarray:
        """Each cell's gain, once ``estimate`` has replaced its zeros or all its values."""
        return self.nats(replace_values(self.counts, estimate, self.replace))

    def gain(self, nats: np.ndarray) -> float:
        """Nats per held-out molecule."""
        return per_molecule(nats, self.molecules)[0]

    def compare(self, nats: Mapping, leader: object) -> pd.DataFrame:
        """For each entry: its ``gain``, the ``lead`` of ``leader`` over it, and that lead's ``error``."""
        rows = [(self.gain(own), *per_molecule(nats[leader] - own, self.molecules)) for own in nats.values()]
        return pd.DataFrame(rows, index=list(nats), columns=["gain", "lead", "error"])


@dataclass(frozen=True)
class CheckedEstimates:
    """What the network and the baselines estimate for the cells that lost molecules."""

    check: SelfCheck
    rows: np.ndarray  #: those cells' places among the cells given to the fit
    estimates: dict[str, Tensor]  #: ``constant``, ``independent`` and ``network``, in molecules

    def table(self, bounds: CellBounds) -> pd.DataFrame:
        """The self-check. The baselines are bounded as the network is, or they would win by inventing."""
        check = self.check
        nats = {"none": check.nats(check.counts)}
        for name, estimate in self.estimates.items():
            nats[name] = check.nats_of_imputed(bounds.apply(estimate, check.seen.counts))
        return check.compare(nats, "network")


def unbeaten(table: pd.DataFrame) -> list[str]:
    """The baselines of a self-check that the network does not clearly lead."""
    return [name for name in BASELINES if not table["lead"][name] > LEAD * table["error"][name]]
