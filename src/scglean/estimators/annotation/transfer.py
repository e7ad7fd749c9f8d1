"""Learn the query's assay, measure the reference with it, and train on that."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from scglean._calls.threads import one_blas_thread
from scglean._matrix.errors import MatrixError
from scglean._matrix.matrix import Matrix, with_values
from scglean._matrix.moments import mean_and_variance, varies
from scglean._matrix.storage import spans
from scglean.estimators.annotation.assay import Assay, fit_assay
from scglean.estimators.annotation.calibrated import CalibratedClassifier
from scglean.estimators.annotation.mixture import reference_profiles
from scglean.estimators.annotation.novelty import Novelty, QueryClusters, SimulatedReference, new_clusters
from scglean.estimators.selection.candidates import canonical_order
from scglean.estimators.selection.separation import separating_order

#: A long list is cut to the genes that best separate the known types, and the query's most variable.
_N_SEPARATING = 300
_N_VARIABLE = 200
#: The simulated cells to train on, and the most times that one reference cell is among them.
_N_SIMULATED = 12_000
_MAX_COPIES = 10
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Annotation:
    """The query's labels."""

    labels: np.ndarray  #: (n_cells,) the most likely known class
    probabilities: np.ndarray  #: (n_cells, n_classes), if the cell is of a known class
    unknown: np.ndarray  #: (n_cells,) fits no class, or has no counts
    genes: np.ndarray  #: the columns of ``reference`` that were used
    assay: Assay

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each cell's label; 0 for an unknown cell."""
        return self.probabilities[np.arange(len(self.labels)), self.labels] * ~self.unknown


@one_blas_thread()
def transfer_labels(
    reference: sparse.csr_array,
    classes: np.ndarray,
    sample: sparse.csr_array,
    query: Matrix,
    columns: np.ndarray,
    rng: np.random.Generator,
) -> Annotation:
    """Label every row of ``query``. Its ``columns``, its ``sample`` and ``reference`` have the same genes."""
    genes = _useful_genes(reference, classes, sample)
    reference_counts = _clip_outliers(reference[:, genes].toarray())
    query_counts = sample[:, genes].toarray()
    query_counts = _clip_outliers(query_counts[query_counts.any(1)])
    assay, novelty, classifier = _fit(reference_counts, classes, query_counts, rng)

    def label_block(_: slice, block: sparse.csr_array) -> list[tuple[np.ndarray, ...]]:
        results: list[tuple[np.ndarray, ...]] = []
        for rows in spans(block.shape[0], _ROWS_AT_ONCE):
            cells = block[rows].toarray()
            labels, probabilities = classifier(cells)
            results.append((labels, probabilities, novelty(cells) | ~cells.any(1)))
        return results

    parts = list(chain.from_iterable(query.genes(columns[genes]).map(label_block)))
    labels = np.concatenate([part[0] for part in parts])
    probabilities = np.concatenate([part[1] for part in parts])
    unknown = np.concatenate([part[2] for part in parts])
    return Annotation(labels, probabilities.astype(np.float32), unknown, genes, assay)


def _fit(
    counts: np.ndarray, classes: np.ndarray, query: np.ndarray, rng: np.random.Generator
) -> tuple[Assay, Novelty, CalibratedClassifier]:
    """Fit the assay, the detector of unknown cells and the classifier, from dense counts of both sides."""
    profiles, states = reference_profiles(counts, classes, rng)
    sizes = np.bincount(classes)
    clusters = QueryClusters(query, len(sizes), rng)
    n_copies = np.clip(_N_SIMULATED // (len(sizes) * sizes), 1, _MAX_COPIES)
    rows = np.repeat(np.arange(len(counts)), n_copies[classes])

    def assay_of(cell_weights: np.ndarray) -> Assay:
        return fit_assay(query, profiles, np.bincount(states), cell_weights)

    def simulate(assay: Assay, rows: np.ndarray) -> np.ndarray:
        neighbours = query[rng.integers(len(query), size=len(rows))]
        return assay.simulate(counts[rows], profiles[states[rows]], neighbours, rng).astype(np.float32)

    def measure(cell_weights: np.ndarray) -> SimulatedReference:
        assay = assay_of(cell_weights)
        few = rows[::3]
        type_shares = np.bincount(classes, (assay.weights / np.bincount(states))[states])
        shares = type_shares[classes[few]] / np.bincount(classes[few])[classes[few]]
        return assay.means(profiles), simulate(assay, few), shares

    cell_weights = np.ones(len(query))
    for _ in range(2):
        cell_weights = clusters.cell_weights(assay_of(cell_weights).means(profiles))
    _, first_cells = np.unique(states, return_index=True)
    is_new = new_clusters(clusters, classes[first_cells], cell_weights, measure)
    assay = assay_of(~is_new[clusters.labels])
    simulated = simulate(assay, rows)
    novelty = Novelty(clusters, is_new, assay.means(profiles), assay.weights, simulated)
    held_out = np.argsort(np.argsort(classes, kind="stable")) % 3 == 0
    classifier = CalibratedClassifier(simulated, classes[rows], held_out[rows], query, ~novelty(query))
    return assay, novelty, classifier


def _clip_outliers(counts: np.ndarray) -> np.ndarray:
    """Scale down a cell with absurdly many counts, which would drag every mean after it."""
    totals = np.maximum(counts.sum(1, keepdims=True), 1)
    return counts * np.minimum(20 * np.quantile(totals, 0.9, method="lower") / totals, 1)


def _useful_genes(reference: sparse.csr_array, classes: np.ndarray, sample: sparse.csr_array) -> np.ndarray:
    """Return the columns to use, in canonical order. One that the reference lacks can mark a new type."""
    genes = canonical_order(reference)
    mean, variance = mean_and_variance(sample)
    if not (varies(reference) & (mean > 0)).any():
        raise MatrixError("has no counts of the genes that it shares with the reference")
    if len(genes) <= _N_SEPARATING + _N_VARIABLE:
        return genes
    logs = with_values(reference, np.log1p(reference.data))[:, genes]
    separating = genes[separating_order(logs, classes, _N_SEPARATING, merit=mean[genes] > 0).order]
    dispersion = variance / (mean + 0.01)
    variable = genes[np.argsort(-dispersion[genes], kind="stable")[:_N_VARIABLE]]
    return genes[np.isin(genes, separating) | np.isin(genes, variable)]
