"""The cells that a panel is designed on, and what they say about each gene."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from scglean._calls.threads import in_parallel
from scglean._labels.classes import Classes
from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import gene_sums
from scglean._matrix.sampling import stratified_sample
from scglean._matrix.storage import with_sorted_indices
from scglean._scale.normalise import log1p, log_normalise, size_factors
from scglean.estimators.panel.request import Labels
from scglean.estimators.selection.variability import by_variability


@dataclass(frozen=True)
class Reference:
    """A sample of labelled cells, with the genes in canonical order."""

    counts: sparse.csr_array
    library_sizes: np.ndarray
    labels: Labels
    class_sizes: np.ndarray  #: of the finest level, in the whole data and not in the sample
    batches: np.ndarray | None  #: codes

    def __getitem__(self, rows: np.ndarray) -> "Reference":
        batches = None if self.batches is None else self.batches[rows]
        return Reference(
            self.counts[rows], self.library_sizes[rows], self.labels[rows], self.class_sizes, batches
        )

    @property
    def classes(self) -> Classes:
        """The types of the finest level, which every cell of the sample has."""
        return self.labels.types

    def subsample(self, n_cells: int, rng: np.random.Generator) -> "Reference":
        """Keep about ``n_cells``, by dropping cells of the large types."""
        return self[stratified_sample(self.classes.codes, n_cells, rng)]

    def genes(self, columns: np.ndarray) -> "Reference":
        """Keep some genes. The library sizes stay those of all."""
        return replace(self, counts=with_sorted_indices(self.counts[:, columns]))

    def at_level(self, level: int) -> "Reference":
        """Return the cells that have a type at a coarser level, with those types as their classes."""
        coarse = self.labels.levels[level]
        rows = np.flatnonzero(coarse.codes >= 0)
        present, codes = np.unique(coarse.codes[rows], return_inverse=True)
        classes = Classes(codes, [coarse.names[code] for code in present])
        cells_represented = (self.class_sizes / self.classes.sizes)[self.classes.codes[rows]]
        return replace(
            self[rows], labels=Labels([classes]), class_sizes=np.bincount(codes, cells_represented)
        )

    @cached_property
    def log_counts(self) -> sparse.csr_array:
        """``log1p`` of the counts as they are, since a targeted assay has no library size."""
        return with_values(self.counts, log1p(self.counts.data))

    @cached_property
    def log_normalised(self) -> sparse.csr_array:
        """The values for weak differences and for correlations, which a cell's size would dominate."""
        return log_normalise(self.counts, self.size_factors)

    @property
    def size_factors(self) -> np.ndarray:
        """Each cell's library over the median one."""
        return size_factors(self.library_sizes, np.median(self.library_sizes[self.library_sizes > 0]))

    @property
    def expression(self) -> np.ndarray:
        """The (n_classes, n_genes) mean counts per 10,000."""
        return self._statistics[0]

    @property
    def n_expressing(self) -> np.ndarray:
        """The (n_classes, n_genes) numbers of cells with a count."""
        return self._statistics[1]

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n_classes, n_genes) means and variances of the log-normalised values."""
        return self._statistics[2], self._statistics[3]

    @cached_property
    def _statistics(self) -> np.ndarray:
        """The types are taken one by one, since one fits in a core's cache."""
        factors = self.size_factors

        def of_type(code: int) -> list[np.ndarray]:
            rows = np.flatnonzero(self.classes.codes == code)
            n_cells = max(len(rows), 1)
            counts = self.counts[rows]
            logs = log1p(counts.data / per_entry(counts, factors[rows]))
            means = gene_sums(counts, logs) / n_cells
            return [
                gene_sums(counts, per_10k(counts, self.library_sizes[rows]).data) / n_cells,
                gene_sums(counts, counts.data > 0),
                means,
                np.maximum(gene_sums(counts, logs**2) / n_cells - means**2, 0),
            ]

        return np.stack(in_parallel(of_type, range(len(self.class_sizes))), axis=1)

    @cached_property
    def by_variability(self) -> np.ndarray:
        """The genes, from the most variable down."""
        return by_variability(self.log_normalised)

    @property
    def strata(self) -> np.ndarray:
        """Each cell's combination of type and batch, as a code from 0."""
        batches = 0 if self.batches is None else self.batches
        combinations = batches * len(self.class_sizes) + self.classes.codes
        return np.unique(combinations, return_inverse=True)[1]

    def marker_quality(self) -> np.ndarray:
        """Score genes from 0 to 1: high if few types express the gene and it varies little within them.

        Among the many weak gains after a panel's first genes, those of such genes hold best in new cells.
        """
        means, variances = self.moments
        share_between_types = means.var(0) / np.maximum(means.var(0) + variances.mean(0), 1e-9)
        specificity = self.expression.max(0) / np.maximum(self.expression.sum(0), 1e-9)
        return np.sqrt(share_between_types) * specificity**0.3


def per_10k(counts: sparse.csr_array, library_sizes: np.ndarray) -> sparse.csr_array:
    """Return the counts per 10,000 of each cell's library."""
    return with_values(counts, counts.data / per_entry(counts, size_factors(library_sizes, 1e4)))
