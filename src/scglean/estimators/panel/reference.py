"""The cells that a panel is designed on, and what they say about each gene."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from scglean._labels.classes import Classes
from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import group_means, group_moments
from scglean._matrix.sampling import stratified_sample
from scglean._scale.normalise import log_normalise, size_factors

_MAX_SUBSTITUTES = 3
#: A substitute must correlate at least so well with the gene that it stands in for.
_MIN_CORRELATION = 0.25


@dataclass(frozen=True)
class Reference:
    """A sample of labelled cells, with the genes in canonical order."""

    counts: sparse.csr_array
    library_sizes: np.ndarray
    classes: Classes
    class_sizes: np.ndarray  #: in the whole data, not in the sample
    batches: np.ndarray | None  #: codes

    def subsample(self, n_cells: int, rng: np.random.Generator) -> "Reference":
        """Keep about ``n_cells``, by dropping cells of the large types."""
        rows = stratified_sample(self.classes.codes, n_cells, rng)
        batches = None if self.batches is None else self.batches[rows]
        return Reference(
            self.counts[rows], self.library_sizes[rows], self.classes[rows], self.class_sizes, batches
        )

    @cached_property
    def log_counts(self) -> sparse.csr_array:
        """``log1p`` of the counts as they are, since a targeted assay has no library size."""
        return with_values(self.counts, np.log1p(self.counts.data))

    @cached_property
    def log_normalised(self) -> sparse.csr_array:
        """The values for weak differences and for correlations, which a cell's size would dominate."""
        median = np.median(self.library_sizes[self.library_sizes > 0])
        return log_normalise(self.counts, size_factors(self.library_sizes, median))

    @cached_property
    def expression(self) -> np.ndarray:
        """The (n_classes, n_genes) mean counts per 10,000."""
        factors = size_factors(self.library_sizes, 1e4)
        normalised = with_values(self.counts, self.counts.data / per_entry(self.counts, factors))
        return group_means(normalised, self.classes.codes, len(self.class_sizes))

    @property
    def strata(self) -> np.ndarray:
        """Each cell's combination of type and batch, as a code from 0."""
        batches = 0 if self.batches is None else self.batches
        combinations = batches * len(self.class_sizes) + self.classes.codes
        return np.unique(combinations, return_inverse=True)[1]

    def most_variable_class(self, genes: np.ndarray) -> np.ndarray:
        """Return, for each gene, the class within which it varies most."""
        _, variances = self._moments(genes)
        return variances.argmax(0)

    def marker_quality(self, genes: np.ndarray) -> np.ndarray:
        """Score genes from 0 to 1: high if few types express the gene and it varies little within them.

        Among the many weak gains after a panel's first genes, those of such genes hold best in new cells.
        """
        means, variances = self._moments(genes)
        share_between_types = means.var(0) / np.maximum(means.var(0) + variances.mean(0), 1e-9)
        expression = self.expression[:, genes]
        specificity = expression.max(0) / np.maximum(expression.sum(0), 1e-9)
        return np.sqrt(share_between_types) * specificity**0.3

    def substitutes(self, genes: np.ndarray, is_spare: np.ndarray) -> list[np.ndarray]:
        """Return, for each gene, the few columns flagged in ``is_spare`` that correlate most with it.

        Every type weighs the same, so that a rare type's marker has substitutes too.
        """
        values = self.log_normalised
        own_class_sizes = self.classes.sizes[self.classes.codes]
        weights = (1 / (len(self.class_sizes) * own_class_sizes)).astype(np.float32)
        variances = np.maximum(weights @ values**2 - (weights @ values) ** 2, 0)
        stds = np.sqrt(variances + 1e-3)
        selected = values[:, genes].toarray()
        centred = selected - weights @ selected
        covariances = (values.T @ (centred * weights[:, None])).T

        substitutes = []
        for correlations in covariances * is_spare / stds / stds[genes, None]:
            similar = np.flatnonzero(correlations >= _MIN_CORRELATION)
            by_correlation = similar[np.argsort(-correlations[similar], kind="stable")]
            substitutes.append(by_correlation[:_MAX_SUBSTITUTES])
        return substitutes

    def _moments(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return group_moments(self.log_normalised[:, genes], self.classes.codes, len(self.class_sizes))
