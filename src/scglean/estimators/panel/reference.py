"""The cells that a panel is designed on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from scglean._labels.classes import Classes
from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import group_means, group_moments
from scglean._matrix.sampling import stratified_sample
from scglean._scale.normalise import log_normalise, size_factors

#: Cells for the steps that work on single cells and not on the types' moments.
_FEW_CELLS = 4000
_SUBSTITUTES, _SIMILAR = 3, 0.25


@dataclass(frozen=True)
class Reference:
    """A sample of labelled cells, with the genes in canonical order."""

    counts: sparse.csr_array
    library_sizes: np.ndarray
    classes: Classes
    sizes: np.ndarray  #: the classes' cells in the whole data
    batches: np.ndarray | None  #: codes

    def thinned_out(self, rng: np.random.Generator) -> "Reference":
        """With fewer cells of the large types."""
        rows = stratified_sample(self.classes.codes, _FEW_CELLS, rng)
        batches = None if self.batches is None else self.batches[rows]
        return Reference(self.counts[rows], self.library_sizes[rows], self.classes[rows], self.sizes, batches)

    @cached_property
    def logs(self) -> sparse.csr_array:
        """``log1p`` of the counts as they are, since a targeted assay has no library size."""
        return with_values(self.counts, np.log1p(self.counts.data))

    @cached_property
    def log_normalised(self) -> sparse.csr_array:
        """Where a cell's size would otherwise dominate: weak differences, and likeness between genes."""
        median = np.median(self.library_sizes[self.library_sizes > 0])
        return log_normalise(self.counts, size_factors(self.library_sizes, median))

    @cached_property
    def expression(self) -> np.ndarray:
        """(n_classes, n_genes) mean counts per 10,000."""
        scaled = self.counts.data / per_entry(self.counts, size_factors(self.library_sizes, 1e4))
        return group_means(with_values(self.counts, scaled), self.classes.codes, len(self.sizes))

    @property
    def strata(self) -> np.ndarray:
        """A code for each type within each batch."""
        batches = 0 if self.batches is None else self.batches
        return np.unique(batches * len(self.sizes) + self.classes.codes, return_inverse=True)[1]

    def most_variable_class(self, genes: np.ndarray) -> np.ndarray:
        """For each gene, the class within which it varies most."""
        return self._moments(genes)[1].argmax(0)

    def cleanness(self, genes: np.ndarray) -> np.ndarray:
        """From 0 to 1: high for a gene that few types express, and that varies little within them.

        Among the many weak gains after a panel's first genes, theirs hold best in new cells.
        """
        (means, variances), expression = self._moments(genes), self.expression[:, genes]
        between = means.var(0) / np.maximum(means.var(0) + variances.mean(0), 1e-9)
        specificity = expression.max(0) / np.maximum(expression.sum(0), 1e-9)
        return np.sqrt(between) * specificity**0.3

    def _moments(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return group_moments(self.log_normalised[:, genes], self.classes.codes, len(self.sizes))

    def substitutes(self, genes: np.ndarray, spare: np.ndarray) -> list[np.ndarray]:
        """For each gene, up to three of those flagged ``spare`` that correlate most with it.

        Every type weighs the same, so that a rare type's marker has substitutes too.
        """
        values = self.log_normalised
        weights = (1 / (len(self.sizes) * self.classes.sizes[self.classes.codes])).astype(np.float32)
        spread = np.sqrt(np.maximum(weights @ values**2 - (weights @ values) ** 2, 0) + 1e-3)
        ours = values[:, genes].toarray()
        similarity = (
            (values.T @ ((ours - weights @ ours) * weights[:, None])).T * spare / spread / spread[genes, None]
        )
        close = (np.flatnonzero(row >= _SIMILAR) for row in similarity)
        return [
            c[np.argsort(-row[c], kind="stable")[:_SUBSTITUTES]]
            for c, row in zip(close, similarity, strict=True)
        ]
