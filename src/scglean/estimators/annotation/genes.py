"""Which of the shared genes the labels rest on."""

import numpy as np
from scipy import sparse

from scglean._matrix.errors import MatrixError
from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import gene_sums, row_totals, variance_within_groups, varies
from scglean._scale.normalise import log1p
from scglean.estimators.selection.candidates import canonical_order, excess_variance

#: A longer list is cut to the types' best markers, and the query's most variable genes. Those show
#: populations that the reference lacks.
_N_MARKERS = 400
_N_VARIABLE = 100
#: Added to the variance of a gene's log counts, and to the size of a type, so that neither a rare gene nor a
#: type of three cells has large differences by chance.
_VARIANCE_FLOOR = 0.02
_SIZE_FLOOR = 10


def informative_genes(reference: sparse.csr_array, types: np.ndarray, query: sparse.csr_array) -> np.ndarray:
    """Return the columns to use, in canonical order, from counts of the same genes on both sides."""
    if not (varies(reference) & (gene_sums(query, query.data) > 0)).any():
        raise MatrixError("has no counts of the genes that it shares with the reference")
    genes = canonical_order(sparse.vstack([reference, query], format="csr"))
    if len(genes) <= _N_MARKERS + _N_VARIABLE:
        return genes
    means, variance = variance_within_groups(_log_normalised(reference), types)
    sizes = np.bincount(types)[:, None]
    effects = (means - means.mean(axis=0)) / np.sqrt(variance + _VARIANCE_FLOOR)
    effects *= np.sqrt(sizes / (sizes + _SIZE_FLOOR))
    by_effect = np.argsort(-effects[:, genes], axis=1, kind="stable")
    best_rank = np.argsort(by_effect, axis=1).min(axis=0)
    markers = np.argsort(best_rank, kind="stable")[:_N_MARKERS]
    excess = excess_variance(_log_normalised(query), np.zeros(query.shape[0], dtype=np.int64))
    variable = np.argsort(-excess[genes], kind="stable")[:_N_VARIABLE]
    return genes[np.union1d(markers, variable)]


def _log_normalised(counts: sparse.csr_array) -> sparse.csr_array:
    totals = row_totals(counts)
    scales = np.median(totals[totals > 0]) / np.where(totals > 0, totals, 1)
    return with_values(counts, log1p(counts.data * per_entry(counts, scales.astype(np.float32))))
