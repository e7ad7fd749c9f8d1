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
from scglean.estimators.annotation.novelty import Measured, Novelty, QueryClusters, new_clusters
from scglean.estimators.selection.candidates import canonical_order
from scglean.estimators.selection.separation import separating_order

#: Of more genes than these two together: the best for the known types, and the query's most variable.
_SEPARATING, _VARIABLE = 300, 200
#: Simulated cells to train on, and the most times that one reference cell is among them.
_SIMULATED, _COPIES = 12_000, 10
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
    counts, seen = reference[:, genes].toarray(), sample[:, genes].toarray()
    assay, novelty, classifier = _fit(_tamed(counts), classes, _tamed(seen[seen.any(1)]), rng)

    def of_block(_: slice, block: sparse.csr_array) -> list[tuple[np.ndarray, ...]]:
        slabs = (block[rows].toarray() for rows in spans(block.shape[0], _ROWS_AT_ONCE))
        return [(*classifier(cells), novelty(cells) | ~cells.any(1)) for cells in slabs]

    parts = chain.from_iterable(query.genes(columns[genes]).map(of_block))
    labels, probabilities, unknown = map(np.concatenate, zip(*parts, strict=True))
    return Annotation(labels, probabilities.astype(np.float32), unknown, genes, assay)


def _fit(
    counts: np.ndarray, classes: np.ndarray, query: np.ndarray, rng: np.random.Generator
) -> tuple[Assay, Novelty, CalibratedClassifier]:
    profiles, states = reference_profiles(counts, classes, rng)
    sizes, clusters = np.bincount(classes), QueryClusters(query, int(classes.max()) + 1, rng)
    rows = np.repeat(np.arange(len(counts)), np.clip(_SIMULATED // (len(sizes) * sizes), 1, _COPIES)[classes])

    def assay_of(trust: np.ndarray) -> Assay:
        return fit_assay(query, profiles, np.bincount(states), trust)

    def simulate(assay: Assay, rows: np.ndarray) -> np.ndarray:
        neighbours = query[rng.integers(len(query), size=len(rows))]
        return assay.measure(counts[rows], profiles[states[rows]], neighbours, rng).astype(np.float32)

    def measure(trust: np.ndarray) -> Measured:
        assay, few = assay_of(trust), rows[::3]
        type_shares = np.bincount(classes, (assay.weights / np.bincount(states))[states])
        shares = type_shares[classes[few]] / np.bincount(classes[few])[classes[few]]
        return assay.means(profiles), simulate(assay, few), shares

    trust = np.ones(len(query))
    for _ in range(2):
        trust = clusters.trust(assay_of(trust).means(profiles))
    is_new = new_clusters(clusters, classes[np.unique(states, return_index=True)[1]], trust, measure)
    assay = assay_of(~is_new[clusters.labels])
    simulated = simulate(assay, rows)
    novelty = Novelty(clusters, is_new, assay.means(profiles), assay.weights, simulated)
    held_out = np.argsort(np.argsort(classes, kind="stable")) % 3 == 0
    return (
        assay,
        novelty,
        CalibratedClassifier(simulated, classes[rows], held_out[rows], query, ~novelty(query)),
    )


def _tamed(counts: np.ndarray) -> np.ndarray:
    """Scale down a cell with absurdly many counts, which would drag every mean after it."""
    totals = np.maximum(counts.sum(1, keepdims=True), 1)
    return counts * np.minimum(20 * np.quantile(totals, 0.9, method="lower") / totals, 1)


def _useful_genes(reference: sparse.csr_array, classes: np.ndarray, sample: sparse.csr_array) -> np.ndarray:
    """In canonical order. A gene that the reference lacks can still show that a type is new."""
    genes = canonical_order(reference)
    mean, variance = mean_and_variance(sample)
    if not (varies(reference) & (mean > 0)).any():
        raise MatrixError("has no counts of the genes that it shares with the reference")
    if len(genes) <= _SEPARATING + _VARIABLE:
        return genes
    logs = with_values(reference, np.log1p(reference.data))[:, genes]
    separating = genes[separating_order(logs, classes, _SEPARATING, merit=mean[genes] > 0).order]
    variable = genes[np.argsort(-(variance / (mean + 0.01))[genes], kind="stable")[:_VARIABLE]]
    return genes[np.isin(genes, separating) | np.isin(genes, variable)]
