"""What an imaging assay makes of a sequenced reference, and which genes suit it."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import per_entry, with_values
from scglean.estimators.panel.reference import Reference

#: The mean share of a neighbour's molecules that segmentation gives to a cell.
_SPILLOVER = 0.15
#: The standard deviations of the log factors on each cell, which a section cuts anywhere, and on each count.
_DEPTH_SD = 0.3
_GENE_SD = 0.3
#: A gene that even its lowest type expresses above this (per 10,000), and that is in no type so many times
#: as high as in the median one, is a housekeeping gene whatever its name.
_HOUSEKEEPING_FLOOR = 10
_HOUSEKEEPING_FOLD = 2
#: With fewer types, a gene that all of them share may be the marker of their lineage.
_MIN_TYPES_FOR_HOUSEKEEPING = 3
_SPEC = 1.0


def as_imaged(cells: Reference, probe_shares: np.ndarray, rng: np.random.Generator) -> Reference:
    """Return the cells with fewer probes for some genes, a neighbour's spillover, and uneven efficiency.

    Graded differences drown in this, and a gene that is on in one type and off in another does not.
    """
    n_cells = cells.counts.shape[0]
    own = thinned(cells.counts, probe_shares[cells.counts.indices], rng)
    neighbours = own[rng.permutation(n_cells)]
    spillover = np.minimum(rng.exponential(_SPILLOVER, n_cells), 1)
    counts = own + thinned(neighbours, per_entry(neighbours, spillover), rng)
    depths = rng.lognormal(0, _DEPTH_SD, n_cells)
    efficiencies = per_entry(counts, depths) * rng.lognormal(0, _GENE_SD, counts.nnz)
    counts = with_values(counts, (counts.data * efficiencies).astype(np.float32))
    return replace(cells, counts=counts, library_sizes=cells.library_sizes * depths)


def thinned(counts: sparse.csr_array, chances: np.ndarray, rng: np.random.Generator) -> sparse.csr_array:
    """Keep each molecule with the chance of its stored entry. The fraction of a count is scaled."""
    fractions, whole = np.modf(counts.data)
    kept = rng.binomial(whole.astype(np.int64), chances) + fractions * chances
    return with_values(counts, kept.astype(np.float32))


def contrast(expression: np.ndarray) -> np.ndarray:
    """Score genes from 0 to 1 by how far they are off outside their highest type (a row of ``expression``)."""
    highest = expression.max(0)
    elsewhere = (expression.sum(0) - highest) / max(len(expression) - 1, 1)
    return np.maximum(1 - elsewhere / np.maximum(highest, 1e-9), 1e-3) ** _SPEC


def is_on_everywhere(expression: np.ndarray) -> np.ndarray:
    """Flag the genes that behave as housekeeping genes in a whole transcriptome."""
    is_high = expression.min(0) > _HOUSEKEEPING_FLOOR
    is_even = expression.max(0) < _HOUSEKEEPING_FOLD * np.median(expression, axis=0)
    return is_high & is_even & (len(expression) >= _MIN_TYPES_FOR_HOUSEKEEPING)


def sure_expression(cells: Reference) -> np.ndarray:
    """Return each gene's highest expression less a standard error, which a rare type's stray counts lack."""
    relative_errors = np.maximum(cells.n_expressing, 1) ** -0.5
    return (cells.expression * (1 - relative_errors)).max(0)
