"""Expression profiles of the common cell types, and how far a cell is from all of them."""

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import embedding_bag

from scglean._matrix.matrix import per_entry
from scglean._matrix.moments import gene_sums, group_sums, row_totals

_N_PROFILES = 16
#: A profile with a smaller share of the cells starts again, or a rare type would come to look usual.
_MIN_SHARE = 0.01
#: Nats by which a count may exceed its expectation by chance.
_CHANCE = 3.0


class Profiles:
    """From (n_profiles, n_genes) positive sums of counts."""

    def __init__(self, sums: np.ndarray) -> None:
        self.shares = (sums / sums.sum(1, keepdims=True)).astype(np.float32)
        logs = np.log(self.shares.T, order="C")
        # Small whole numbers add exactly, and so alike in any order of the genes.
        self._scores = np.rint(32 * (logs - logs.mean(1, keepdims=True)))

    @classmethod
    def fit(cls, parts: list[sparse.csr_array], library: float, rng: np.random.Generator) -> "Profiles":
        """By hard EM for a mixture of multinomials, with a round for each part of the cells.

        Each round needs fresh cells, since a cell prefers any profile that holds its own counts. Each
        profile also holds one average cell, of ``library`` molecules, so that no share is zero.
        """
        average = np.sum([gene_sums(part, part.data) for part in parts], axis=0) + 0.5
        average *= library / average.sum()
        sums = parts[-1][rng.integers(parts[-1].shape[0], size=_N_PROFILES)].toarray()
        for part in parts:
            labels = cls(sums + average).likeliest(part)
            sums = group_sums(part, labels, _N_PROFILES)
            sums[np.bincount(labels, minlength=_N_PROFILES) < _MIN_SHARE * len(labels)] = 0
        return cls(sums + average)

    def likeliest(self, counts: sparse.csr_array) -> np.ndarray:
        """Each cell's profile, from a sparse product that is five times as fast as SciPy's."""
        arrays = counts.indices, self._scores, counts.indptr[:-1], np.minimum(np.ceil(counts.data), 127)
        genes, scores, starts, whole = map(torch.from_numpy, arrays)
        return embedding_bag(genes, scores, starts, mode="sum", per_sample_weights=whole).argmax(1).numpy()

    def surprise(self, counts: sparse.csr_array) -> np.ndarray:
        """Each cell's Poisson deviance in the genes that exceed its profile, over the root of its library.

        Without that divisor, the deepest cells would lead; with the library itself, the shallowest.
        """
        libraries, first_slots = row_totals(counts), self.likeliest(counts) * counts.shape[1]
        expected = self.shares.take(per_entry(counts, first_slots) + counts.indices)
        expected *= per_entry(counts, libraries.astype(np.float32))
        observed = np.maximum(counts.data, expected)
        excess = np.maximum(observed * np.log(observed / expected) + (expected - observed - _CHANCE), 0)
        return row_totals(counts, excess) / np.sqrt(libraries + 1)
