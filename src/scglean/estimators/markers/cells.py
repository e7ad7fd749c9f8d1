"""The cells that markers are sought in, in one unit whatever scale they came on."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scglean._matrix.errors import NotCountsError
from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import group_sums, row_totals
from scglean._matrix.storage import spans
from scglean._matrix.summary import Summary
from scglean._scale.checks import checked_scale, require_cells
from scglean._scale.units import LogUnits
from scglean.estimators.selection.candidates import canonical_order

#: Expression, and so every threshold, is in counts per so many of a cell's.
TARGET_SUM = 10_000
#: Undoing a logarithm takes several copies in double precision, which for so many cells stay in the cache.
_CELLS_AT_ONCE = 128


@dataclass(frozen=True)
class GroupedCells:
    """Sampled cells, each with its group and the number of cells that it stands for."""

    by_gene: sparse.csr_array  #: (n_genes, n_cells) counts per 10,000
    gene_order: np.ndarray  #: breaks ties between genes, whatever the order of the columns
    groups: np.ndarray
    n_groups: int
    weights: np.ndarray
    median_library: float  #: in molecules

    @classmethod
    def of(
        cls,
        counts: sparse.csr_array,
        library_sizes: np.ndarray | None,
        groups: np.ndarray,
        n_groups: int,
        weights: np.ndarray,
    ) -> "GroupedCells":
        """Divide each cell by its library size, which by default is its total."""
        if library_sizes is None:
            library_sizes = row_totals(counts)
        is_filled = library_sizes > 0
        # In double precision, so that 1 count in 1,000 ties with 3 in 3,000.
        values = counts.data / per_entry(counts, np.where(is_filled, library_sizes, 1).astype(np.float64))
        values *= TARGET_SUM
        by_cell = with_values(counts, values.astype(np.float32))
        by_cell.eliminate_zeros()
        median_library = float(np.median(library_sizes[is_filled])) if is_filled.any() else 1.0
        return cls(
            by_cell.T.tocsr(),
            canonical_order(by_cell),
            groups.astype(np.int64),
            n_groups,
            weights.astype(np.float64),
            median_library,
        )

    @property
    def sizes(self) -> np.ndarray:
        """The number of cells that each group's sample stands for."""
        return np.bincount(self.groups, self.weights, self.n_groups)

    def sums(self, values: sparse.csr_array) -> np.ndarray:
        """Return the weighted (n_groups, n_rows) sums of a matrix with a column for each cell."""
        weighted = with_values(values, values.data * self.weights[values.indices])
        return group_sums(weighted.T.tocsr(), self.groups, self.n_groups)

    def log_means(self, genes: np.ndarray) -> np.ndarray:
        """Return the (n_groups, len(genes)) means of what ``normalize_total`` and ``log1p`` would give."""
        sums = self.sums(self.molecules(genes).log1p())
        return sums / np.where(self.sizes > 0, self.sizes, 1)[:, None]

    def molecules(self, genes: np.ndarray) -> sparse.csr_array:
        """Return the (len(genes), n_cells) counts, as in a cell of the median depth."""
        return self.by_gene[genes] * (self.median_library / TARGET_SUM)


def as_counts(summary: Summary) -> sparse.csr_array:
    """Return the sampled cells as molecules, undoing any normalisation and logarithm.

    Scaled values are refused, since they no longer show which cells express a gene.
    """
    scale = checked_scale(summary)
    values = summary.sample
    if scale.kind in ("scaled", "intensities"):
        raise NotCountsError(f"looks scaled ({np.mean(values.data < 0):.0%} of non-zero values are negative)")
    summary.refuse("negative")
    if scale.kind == "counts":
        require_cells(summary.library_sizes)
        return values
    if scale.kind == "normalised":
        values = values.log1p()
    units = LogUnits.of(values, scale.base or math.e)
    blocks = [units.molecules(values[span])[0] for span in spans(values.shape[0], _CELLS_AT_ONCE)]
    return sparse.vstack(blocks, format="csr")
