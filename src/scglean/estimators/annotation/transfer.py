"""From a labelled reference and a sample of the query to a label for every cell."""

from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
from scipy import sparse

from scglean._calls.messages import InputError, Suggestion
from scglean._calls.threads import serial_libraries
from scglean._labels.classes import UNKNOWN, Classes
from scglean._matrix.matrix import Matrix
from scglean._matrix.sampling import stratified_sample
from scglean._matrix.storage import spans
from scglean._matrix.summary import Summary
from scglean.estimators.annotation.classifier import Classifier, fit_classifier
from scglean.estimators.annotation.foreignness import MAX_FOREIGNNESS
from scglean.estimators.annotation.genes import informative_genes
from scglean.estimators.annotation.hierarchy import Parent, coarse_labels, parents_by_similarity
from scglean.estimators.annotation.positions import (
    Tissue,
    smoothed_foreignness,
    with_neighbour_prior,
)
from scglean.estimators.annotation.probes import Probes, assess_probes
from scglean.estimators.annotation.resemblance import MIN_RESEMBLANCE
from scglean.estimators.markers import Markers, find_markers

#: The model is fitted on at most so many cells of the reference and of the query.
MAX_REFERENCE_CELLS = 6000
MAX_QUERY_CELLS = 8000
#: The labels' markers are sought in so many of the sampled cells, for the labels that have enough.
_MAX_MARKER_CELLS = 2000
_MIN_MARKER_CELLS = 10
#: So many dense cells stay in the cache.
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Annotation:
    """The query's labels."""

    labels: Classes  #: the most likely type, or "unknown" for a cell that is foreign or has no counts
    coarse: Classes  #: the nearest parent that is sure, or "unknown" likewise
    probabilities: np.ndarray  #: (n_cells, n_types), if the cell is of a known type
    foreignness: np.ndarray  #: (n_cells,) 1 for a cell without counts
    genes: np.ndarray  #: the columns of the reference that ``probes`` is about
    probes: Probes
    markers: Markers | None  #: of each label and of the unknown cells, among all genes of the query
    resemblance: float

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each cell's label; 0 for an unknown cell."""
        return self.probabilities.max(axis=1) * (self.foreignness <= MAX_FOREIGNNESS)


@serial_libraries()
def transfer_labels(
    reference: sparse.csr_array,
    classes: Classes,
    query: Matrix,
    summary: Summary,
    columns: np.ndarray,
    rng: np.random.Generator,
    *,
    parents: list[Parent] | None = None,
    tissue: Tissue | None = None,
    check_resemblance: bool = True,
) -> Annotation:
    """Label every row of ``query``.

    Parameters
    ----------
    reference, classes
        Counts of a sample of the reference's cells, and their types.
    query, summary
        The cells to label, and a uniform sample of them.
    columns
        The query's column for each gene of ``reference``.
    parents
        The hierarchy of the types. By default it follows from their similarity.
    tissue
        Where the query's cells lie, if that is known.
    """
    sample = summary.sample[:, columns]
    genes = informative_genes(reference, classes.codes, sample)
    reference_counts = reference[:, genes].toarray()
    query_counts = sample[:, genes].toarray()
    # A gene without any count in the query is taken for a probe that failed, and not for a measured zero.
    is_seen = query_counts.any(axis=0)
    classifier, fitted_types = _fit(reference_counts[:, is_seen], classes, query_counts[:, is_seen], rng)
    if check_resemblance and classifier.resemblance < MIN_RESEMBLANCE:
        raise _no_resemblance(classifier.resemblance)

    probabilities, foreignness, has_counts = _label_cells(classifier, query.genes(columns[genes[is_seen]]))
    if tissue is not None:
        neighbour_means = tissue.neighbour_means(has_counts)
        probabilities = with_neighbour_prior(neighbour_means, probabilities)
        foreignness = smoothed_foreignness(neighbour_means, foreignness)
    foreignness[~has_counts] = 1
    is_foreign = foreignness > MAX_FOREIGNNESS
    sampled_types = fitted_types[probabilities[summary.rows].argmax(axis=1)]
    sampled_types[is_foreign[summary.rows]] = -1
    probes = assess_probes(reference_counts, classes.codes, query_counts, sampled_types)
    classifier.allow_for_misleading_cells(probabilities, probes.spillover)
    probabilities = _for_all_types(probabilities, fitted_types, len(classes.names))
    codes = np.where(is_foreign, -1, probabilities.argmax(axis=1))
    labels = _with_unknown(codes, classes.names)

    if parents is None:
        centroids = classifier.types.standardised(classifier.types.means)
        parents = parents_by_similarity(centroids, fitted_types, classes.names)
    coarse = _with_unknown(*coarse_labels(probabilities, codes, classes.names, parents))
    is_filled = has_counts[summary.rows]
    markers = _markers_of_labels(summary.sample[is_filled], labels[summary.rows[is_filled]], rng)
    return Annotation(
        labels, coarse, probabilities, foreignness, genes, probes, markers, classifier.resemblance
    )


def _fit(
    reference: np.ndarray, classes: Classes, query: np.ndarray, rng: np.random.Generator
) -> tuple[Classifier, np.ndarray]:
    """Fit to the cells that have counts. Also return the types that the reference has such cells of."""
    has_counts = reference.any(axis=1)
    fitted_types, types = np.unique(classes.codes[has_counts], return_inverse=True)
    if len(fitted_types) < 2:
        raise InputError(
            "Only one type of the reference has counts of the genes that the query shows.",
            remedy="Use a reference of the query's tissue.",
        )
    return fit_classifier(reference[has_counts], types, query[query.any(axis=1)], rng), fitted_types


def _no_resemblance(resemblance: float) -> InputError:
    problem = (
        "The query does not show the differences between the reference's types: its resemblance is "
        f"{resemblance:.2f}, and a whole section of the same tissue has over {MIN_RESEMBLANCE}. Either it "
        "is of another tissue, or it holds only one type of cell, or a handful of cells."
    )
    remedy = (
        "Use a reference of the query's tissue. Label the whole section or sample first, and take a subset "
        "afterwards. If the query is whole and the tissue is right, try coarser labels, or pass ",
        Suggestion("check_resemblance", False),
        ".",
    )
    return InputError(problem, remedy=remedy)


def _label_cells(classifier: Classifier, query: Matrix) -> tuple[np.ndarray, ...]:
    """Make one pass for each cell's probabilities and foreignness, and whether it has counts."""

    def label_block(_: slice, block: sparse.csr_array) -> list[tuple[np.ndarray, ...]]:
        has_counts = np.diff(block.indptr) > 0
        row_spans = spans(block.shape[0], _ROWS_AT_ONCE)
        return [(*classifier(block[rows].toarray()), has_counts[rows]) for rows in row_spans]

    parts = chain.from_iterable(query.map(label_block))
    return tuple(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _for_all_types(probabilities: np.ndarray, fitted_types: np.ndarray, n_types: int) -> np.ndarray:
    """Add a column of zeros for each type that has none of the genes."""
    if len(fitted_types) == n_types:
        return probabilities
    widened = np.zeros((len(probabilities), n_types), dtype=np.float32)
    widened[:, fitted_types] = probabilities
    return widened


def _markers_of_labels(counts: sparse.csr_array, labels: Classes, rng: np.random.Generator) -> Markers | None:
    """Find the markers of the sampled cells' labels, if at least two have enough cells."""
    is_large = labels.sizes >= _MIN_MARKER_CELLS
    if is_large.sum() < 2:
        return None
    groups = np.where(is_large, np.cumsum(is_large) - 1, -1)[labels.codes]
    names = list(compress(labels.names, is_large))
    rows = stratified_sample(groups, _MAX_MARKER_CELLS, rng)
    weights = labels.sizes[is_large] / np.bincount(groups[rows])
    return find_markers(counts[rows], groups[rows], names, weights=weights[groups[rows]], random_state=rng)


def _with_unknown(codes: np.ndarray, names: list[str]) -> Classes:
    """Give the cells of code -1 the label "unknown", which the reference may have already."""
    names = list(dict.fromkeys([*names, UNKNOWN]))
    return Classes(np.where(codes < 0, names.index(UNKNOWN), codes), names)
