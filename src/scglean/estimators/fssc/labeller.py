"""A model together with what it must know of a matrix: which genes, and how to size a library."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from scglean._calls.arguments import seeded
from scglean._genes.fitted import FittedGenes
from scglean._genes.names import GeneNames
from scglean._matrix.cells import Cells
from scglean._matrix.matrix import Matrix
from scglean._matrix.moments import row_totals
from scglean._matrix.summary import summarise
from scglean._scale.checks import require_count_values
from scglean._scale.normalise import size_factors
from scglean.estimators.fssc.model import Model


@dataclass(frozen=True)
class Labeller:
    """``model.genes`` are places in ``library``."""

    model: Model
    library: FittedGenes
    target_sum: float  #: the median library of the fit

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Labeller":
        """The inverse of :meth:`to_arrays`."""
        model = Model(np.array(arrays["columns"]), arrays["encoder"], np.array(arrays["centres"]))
        return cls(model, FittedGenes.from_arrays(arrays), float(arrays["target_sum"]))

    def to_arrays(self) -> dict[str, Any]:
        """Plain arrays that any AnnData file can hold."""
        model, names = self.model, self.library.names.index.to_numpy(dtype=object)
        return {
            "genes": names[model.genes] if len(names) else names,
            "columns": model.genes,
            "encoder": model.encoder,
            "centres": model.centres,
            "target_sum": self.target_sum,
            **self.library.to_arrays(),
        }

    def embed(self, matrix: Matrix, library_sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The results pass: each cell's latent point, and its molecules in the model's genes."""
        model, factors = self.model, size_factors(library_sizes, self.target_sum)

        def of_block(rows: slice, block: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
            cells = Cells(block, factors[rows], np.zeros(block.shape[0], dtype=np.int64))
            return model.embed(cells), row_totals(block)

        latent, molecules = zip(*matrix.genes(model.genes).map(of_block), strict=True)
        return np.concatenate(latent), np.concatenate(molecules)

    def embed_new(self, matrix: Matrix, names: GeneNames, *, check_scale: bool) -> np.ndarray:
        """The latent points of cells that have yet to be matched and checked."""
        remedy = "To label cells that a panel measured, use sg.tl.annotate."
        columns, read = self.library.locate(self.model.genes, names, matrix.shape[1], remedy)
        summary = summarise(matrix.genes(columns), seeded(0), n_sampled=500)
        require_count_values(summary, check_scale=check_scale)
        matched = replace(self, model=replace(self.model, genes=read))
        return matched.embed(matrix.genes(columns), summary.library_sizes)[0]
