"""The pass over the whole matrix in which the final model embeds every cell."""

import numpy as np
from scipy import sparse

from scglean._matrix.cells import Cells
from scglean._matrix.matrix import Matrix
from scglean._matrix.moments import row_totals
from scglean.estimators.fssc.model import Model


def embed_matrix(model: Model, matrix: Matrix, size_factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's latent point, and its number of molecules in the model's genes."""

    def of_block(rows: slice, counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        cells = Cells(counts, size_factors[rows], np.zeros(counts.shape[0], dtype=np.int64))
        return model.embed(cells), row_totals(counts)

    latent, n_molecules = zip(*matrix.genes(model.genes).map(of_block), strict=True)
    return np.concatenate(latent), np.concatenate(n_molecules)
