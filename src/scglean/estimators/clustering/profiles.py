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
#: The deviance by which a count may exceed its expectation by chance.
_CHANCE_DEVIANCE = 3.0
#: Log shares are rounded to this fraction, and counts are capped, so that their products add exactly.
_LOG_SHARE_STEPS = 32
_MAX_COUNT = 127


class Profiles:
    """Each gene's share of the molecules in a few kinds of cell, from (n_profiles, n_genes) positive sums."""

    def __init__(self, sums: np.ndarray) -> None:
        self.shares = (sums / sums.sum(1, keepdims=True)).astype(np.float32)
        logs = np.log(self.shares.T, order="C")
        # Small whole numbers add exactly, and so alike in any order of the genes.
        self._scores = np.rint(_LOG_SHARE_STEPS * (logs - logs.mean(1, keepdims=True)))

    @classmethod
    def fit(cls, parts: list[sparse.csr_array], library: float, rng: np.random.Generator) -> "Profiles":
        """Fit a mixture of multinomials by hard EM, with a round for each part of the cells.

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
        """Return each cell's profile, from a sparse product that is five times as fast as SciPy's."""
        log_likelihoods = embedding_bag(
            torch.from_numpy(counts.indices),
            torch.from_numpy(self._scores),
            torch.from_numpy(counts.indptr[:-1]),
            mode="sum",
            per_sample_weights=torch.from_numpy(np.minimum(np.ceil(counts.data), _MAX_COUNT)),
        )
        return log_likelihoods.argmax(1).numpy()

    def misfit(self, counts: sparse.csr_array) -> np.ndarray:
        """Return each cell's Poisson deviance in the genes above its profile, over the root of its library.

        Without that divisor, the deepest cells would lead; with the library itself, the shallowest.
        """
        libraries = row_totals(counts)
        profile_starts = self.likeliest(counts) * counts.shape[1]
        expected = self.shares.take(per_entry(counts, profile_starts) + counts.indices)
        expected *= per_entry(counts, libraries.astype(np.float32))
        observed = np.maximum(counts.data, expected)
        excess = observed * np.log(observed / expected) + (expected - observed - _CHANCE_DEVIANCE)
        return row_totals(counts, np.maximum(excess, 0)) / np.sqrt(libraries + 1)
