"""Cells as a count model sees them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from scglean._matrix.storage import with_sorted_indices


@dataclass(frozen=True)
class Cells:
    """Counts of some genes, with each cell's size factor (from all genes) and batch."""

    counts: sparse.csr_array  #: (n_cells, n_genes), float32
    size_factors: np.ndarray  #: (n_cells,), float32
    batches: np.ndarray  #: (n_cells,) codes from 0

    @classmethod
    def of_one_batch(cls, counts: sparse.csr_array, size_factors: np.ndarray) -> "Cells":
        """Cells whose batch does not matter."""
        return cls(counts, size_factors, np.zeros(counts.shape[0], dtype=np.int64))

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> "Cells":
        return Cells(self.counts[rows], self.size_factors[rows], self.batches[rows])

    def genes(self, columns: np.ndarray) -> "Cells":
        """The same cells, with these columns alone."""
        # The order of a sum must not recall the old columns.
        return replace(self, counts=with_sorted_indices(self.counts[:, columns]))

    def without_batches(self) -> "Cells":
        """The same cells, as one batch."""
        return replace(self, batches=np.zeros_like(self.batches))
