"""A fitted imputation: everything that turns a block of the input into a block of the result."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from scglean._matrix.cells import Cells
from scglean._matrix.matrix import Matrix, per_entry
from scglean._matrix.moments import row_totals
from scglean._matrix.storage import spans
from scglean._scale.normalise import size_factors
from scglean._scale.units import CountUnits, LogUnits, Units
from scglean._torch.device import CPU, to_array, to_tensor
from scglean.estimators.sdae.bounds import CellBounds
from scglean.estimators.sdae.denoiser import Denoiser

#: Entries of the imputed genes that are dense at a time: few enough to stay in the cache.
_DENSE_ENTRIES = 2**20


@dataclass(frozen=True)
class ImputedBlock:
    """Some cells' results."""

    values: np.ndarray  #: (n_cells, n_imputed), of the imputed genes
    observed: sparse.csr_array  #: every column of the input, in the same units
    latent: np.ndarray


@dataclass(frozen=True)
class Imputer:
    """Reads and fills the same columns of every block."""

    denoiser: Denoiser
    units: Units
    library: float  #: the total at which the network's size factor is 1
    columns: np.ndarray  #: of the imputed genes, in the network's order
    replace: str  #: "zeros", "all", or "nothing" after a failed self-check

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Imputer":
        """The inverse of :meth:`to_arrays`."""
        units = (CountUnits if "target_sum" in arrays["units"] else LogUnits)(**arrays["units"])
        denoiser = Denoiser.from_arrays(arrays["denoiser"])
        return cls(denoiser, units, float(arrays["library"]), np.array(arrays["columns"]), arrays["replace"])

    def to_arrays(self) -> dict[str, Any]:
        """Plain arrays that any AnnData file can hold."""
        parts = {"denoiser": self.denoiser.to_arrays(), "units": asdict(self.units)}
        return {**parts, "library": self.library, "columns": self.columns.copy(), "replace": self.replace}

    def impute(
        self, block: sparse.csr_array, batches: np.ndarray, genes: np.ndarray | None, bounds: CellBounds
    ) -> ImputedBlock:
        """The results of one block, which depend on no other.

        ``genes`` are the block's columns that are genes, if it has other features too.
        """
        of_genes = block if genes is None else block[:, genes]
        cells, totals, factors = self.cells(of_genes, batches)
        latent, estimate = self.denoiser(cells)
        estimate = bounds.apply(estimate, cells.counts)
        # A cell without molecules gives nothing to impute from.
        scale = to_tensor((totals > 0) * (self.replace != "nothing") / factors, CPU)
        values = to_array(estimate.mul_(scale[:, None]).log1p_().div_(np.log(self.units.base)))
        if self.replace != "all":
            kept = self.units.observed(of_genes[:, self.columns], factors)
            values[per_entry(kept, np.arange(len(values))), kept.indices] = kept.data
        return ImputedBlock(values, self.units.observed(block, factors), to_array(latent))

    def parts(
        self, block: sparse.csr_array, batches: np.ndarray, genes: np.ndarray | None, bounds: CellBounds
    ) -> Iterator[ImputedBlock]:
        """:meth:`impute` on a few of the block's rows at a time."""
        for rows in self.spans(block):
            yield self.impute(block[rows], batches[rows], genes, bounds[rows])

    def blocks(
        self, matrix: Matrix, batches: np.ndarray, genes: np.ndarray | None, bounds: CellBounds
    ) -> Iterator[ImputedBlock]:
        """The results pass, in this process."""
        for rows, block in matrix.blocks():
            yield from self.parts(block, batches[rows], genes, bounds[rows])

    def embed(self, block: sparse.csr_array, batches: np.ndarray) -> np.ndarray:
        """The latent points alone, which cost much less than the values."""
        return to_array(self.denoiser.network.embed(self.cells(block, batches)[0]))

    def spans(self, block: sparse.csr_array) -> list[slice]:
        """The rows of a block that are made dense together."""
        return spans(block.shape[0], max(1, _DENSE_ENTRIES // len(self.columns)))

    def cells(self, block: sparse.csr_array, batches: np.ndarray) -> tuple[Cells, np.ndarray, np.ndarray]:
        """What the network reads, each cell's molecules, and the factor from the result's units to those."""
        counts, factors = self.units.molecules(block)
        totals = row_totals(counts)
        return Cells(counts[:, self.columns], size_factors(totals, self.library), batches), totals, factors
