"""The cells and genes that FSSC is trained on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._calls.messages import Argument, InputError
from scglean._labels.batches import batch_codes
from scglean._matrix.cells import Cells
from scglean._matrix.errors import GeneError
from scglean._matrix.matrix import Matrix
from scglean._matrix.summary import Summary
from scglean._scale.normalise import log_normalise, size_factors
from scglean.estimators.clustering.batch_links import BatchLinks, link_batches
from scglean.estimators.clustering.sampling import training_sample
from scglean.estimators.selection.candidates import choose_candidates, excess_variance


@dataclass(frozen=True)
class TrainingSet:
    """Sampled cells, with the candidate genes. In the rest of a fit, a gene is a column of ``cells``."""

    cells: Cells
    all_counts: sparse.csr_array  #: the same cells, with every gene of the matrix
    batches: np.ndarray  #: as the user gave them; those of ``cells`` tell only what is corrected
    rows: np.ndarray  #: each cell's row in the matrix
    columns: np.ndarray  #: each gene's column in the matrix
    weights: np.ndarray  #: how many cells each cell stands for, scaled to a mean of 1
    batch_links: BatchLinks
    variability: np.ndarray  #: each gene's variance above the trend
    included: np.ndarray  #: the genes that are never removed, best first

    @property
    def n_genes(self) -> int:
        """The number of candidates."""
        return len(self.columns)


def draw_training_set(
    matrix: Matrix,
    summary: Summary,
    rng: np.random.Generator,
    *,
    batches: np.ndarray | None,
    mask: np.ndarray | None,
    include: np.ndarray,
    exclude: np.ndarray | None,
) -> TrainingSet:
    """Sample the cells, decide which batches to correct, and choose the candidate genes."""
    batch_names, codes = batch_codes(batches, matrix.shape[0])
    sample = training_sample(matrix, summary, rng)
    factors = size_factors(summary.library_sizes[sample.rows], summary.median_library)
    links = link_batches(Cells(sample.counts, factors, codes[sample.rows]), batch_names)
    cells = Cells(sample.counts, factors, links.codes)

    variability = excess_variance(log_normalise(cells.counts, factors), cells.batches)
    columns = choose_candidates(cells.counts, variability, mask=mask, include=include, exclude=exclude)
    constant = np.setdiff1d(include, columns)
    if len(constant):
        remedy = "Drop it from ", Argument("include"), "."
        raise GeneError("is included, but is the same in every cell", int(constant[0]), remedy)
    if not len(columns):
        raise InputError("No gene is left to choose from: all are constant, masked or excluded.")
    return TrainingSet(
        cells=cells.genes(columns),
        all_counts=sample.counts,
        batches=codes[sample.rows],
        rows=sample.rows,
        columns=columns,
        weights=sample.weights,
        batch_links=links,
        variability=variability[columns],
        included=pd.Index(columns).get_indexer(include),
    )
