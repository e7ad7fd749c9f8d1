"""The fitted imputer, which turns one block of the input into one block of the result."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from math import ceil
from typing import Any

import numpy as np
from scipy import sparse

from scglean._calls.threads import serial_libraries
from scglean._matrix.cells import Cells
from scglean._matrix.matrix import per_entry
from scglean._matrix.moments import row_totals
from scglean._matrix.storage import spans
from scglean._scale.normalise import size_factors
from scglean._scale.units import CountUnits, LogUnits, Units
from scglean._torch.device import CPU, to_array, to_tensor
from scglean.estimators.sdae.bounds import CellBounds
from scglean.estimators.sdae.denoiser import Denoiser

#: So many entries of the imputed genes are dense at a time: few enough to stay in the cache.
_MAX_DENSE_ENTRIES = 2**20


@dataclass(frozen=True)
class ImputedBlock:
    """The results of some cells."""

    values: np.ndarray  #: (n_cells, n_imputed), the log-normalised values of the imputed genes
    observed: sparse.csr_array  #: every column of the input as it was observed, in the same units
    latent: np.ndarray  #: (n_cells, n_latent), the network's bottleneck


@dataclass(frozen=True)
class Imputer:
    """A denoiser, with the genes that it reads and the units that they come in."""

    denoiser: Denoiser
    units: Units
    unit_library: float  #: the number of molecules at which the network's size factor is 1
    columns: np.ndarray  #: the places of the imputed genes among all genes, in the network's order
    replace: str  #: "zeros", "all", or "nothing" after a failed self-check

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Imputer":
        """Rebuild the imputer from the result of :meth:`to_arrays`."""
        kind_of_units = CountUnits if "target_sum" in arrays["units"] else LogUnits
        return cls(
            denoiser=Denoiser.from_arrays(arrays["denoiser"]),
            units=kind_of_units(**arrays["units"]),
            unit_library=float(arrays["library"]),
            columns=np.array(arrays["columns"]),
            replace=arrays["replace"],
        )

    def to_arrays(self) -> dict[str, Any]:
        """Return plain arrays that any AnnData file can hold."""
        return {
            "denoiser": self.denoiser.to_arrays(),
            "units": asdict(self.units),
            "library": self.unit_library,
            "columns": self.columns.copy(),
            "replace": self.replace,
        }

    def impute(
        self,
        block: sparse.csr_array,
        batches: np.ndarray,
        gene_columns: np.ndarray | None,
        bounds: CellBounds,
    ) -> ImputedBlock:
        """Impute one of the :meth:`dense_spans` of a block. The result depends on no other cells.

        ``gene_columns`` says which of the block's columns are the fit's genes, if it has others too.
        """
        genes = block if gene_columns is None else block[:, gene_columns]
        cells, n_molecules, divisors = self.network_input(genes, batches)
        latent, estimate = self.denoiser(cells)
        estimate = bounds.apply(estimate, cells.counts)

        # A cell without molecules gives nothing to impute from.
        is_imputed = (n_molecules > 0) & (self.replace != "nothing")
        normalised = estimate.mul_(to_tensor(is_imputed / divisors, CPU)[:, None])
        values = to_array(normalised.log1p_().div_(np.log(self.units.base)))

        if self.replace != "all":  # the last line of Algorithm 1: observed values stay as they are
            observed = self.units.observed(genes[:, self.columns], divisors)
            rows = per_entry(observed, np.arange(len(values)))
            values[rows, observed.indices] = observed.data
        return ImputedBlock(values, self.units.observed(block, divisors), to_array(latent))

    @serial_libraries()  # a pass calls this in threads of its own
    def embed(self, block: sparse.csr_array, batches: np.ndarray) -> np.ndarray:
        """Return the latent points alone, which cost much less than the values."""
        cells, _, _ = self.network_input(block, batches)
        return to_array(self.denoiser.network.embed(cells))

    def dense_spans(self, block: sparse.csr_array) -> list[slice]:
        """Split a block's rows into those that are made dense together, in equal shares for the threads."""
        n_rows = block.shape[0]
        n_spans = ceil(n_rows * len(self.columns) / _MAX_DENSE_ENTRIES)
        return spans(n_rows, ceil(n_rows / n_spans))

    def network_input(
        self, block: sparse.csr_array, batches: np.ndarray
    ) -> tuple[Cells, np.ndarray, np.ndarray]:
        """Return the counts that the network reads, and each cell's number of molecules and divisor.

        The result of a cell is the logarithm of 1 + molecules / divisor.
        """
        counts, divisors = self.units.molecules(block)
        n_molecules = row_totals(counts)
        cells = Cells(counts[:, self.columns], size_factors(n_molecules, self.unit_library), batches)
        return cells, n_molecules, divisors
