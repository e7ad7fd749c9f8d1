"""What an imaging assay makes of a sequenced reference, and which genes suit it."""

from dataclasses import replace

import numpy as np

from scglean._matrix.matrix import per_entry, with_values
from scglean.estimators.panel.reference import Reference

#: The mean share of a neighbour's molecules that segmentation gives to a cell.
_SPILLOVER = 0.2
#: The standard deviation of the log factor on each count, which stands for a change of technology.
_EFFICIENCY_SD = 0.3
#: A gene that even its lowest type expresses above this (per 10,000), and that is in no type so many times
#: as high as in the median one, is a housekeeping gene whatever its name.
_HOUSEKEEPING_FLOOR = 10
_HOUSEKEEPING_FOLD = 2
#: With fewer types, a gene that all of them share may be the marker of their lineage.
_MIN_TYPES_FOR_HOUSEKEEPING = 3


def as_imaged(cells: Reference, rng: np.random.Generator) -> Reference:
    """Return the cells at one depth, with a neighbour's spillover and with uneven efficiency.

    How deeply a type was sequenced does not carry over to a section, so it must tell nothing. Graded
    differences drown in the noise, and a gene that is on in one type and off in another does not.
    """
    n_cells = cells.counts.shape[0]
    factors = per_entry(cells.counts, cells.size_factors)
    molecules = np.floor(cells.counts.data / factors + rng.random(cells.counts.nnz)).astype(np.int64)
    own = with_values(cells.counts, molecules)
    neighbours = own[rng.permutation(n_cells)]
    spillover = np.minimum(rng.exponential(_SPILLOVER, n_cells), 1)
    counts = own + with_values(neighbours, rng.binomial(neighbours.data, per_entry(neighbours, spillover)))
    efficiencies = rng.lognormal(0, _EFFICIENCY_SD, counts.nnz)
    counts = with_values(counts, (counts.data * efficiencies).astype(np.float32))
    return replace(cells, counts=counts, library_sizes=np.ones(n_cells))


def contrast(cells: Reference) -> np.ndarray:
    """Score genes from 0 to 1 by how far they are off outside their highest type.

    A gene gets 0 unless some two types lie apart by two standard errors on each side.
    """
    highest = cells.expression.max(0)
    elsewhere = (cells.expression.sum(0) - highest) / max(len(cells.expression) - 1, 1)
    means, variances = cells.moments
    margins = 2 * np.sqrt(variances / np.maximum(cells.classes.sizes, 1)[:, None])
    differs = (means - margins).max(0) > (means + margins).min(0)
    return differs * (1 - elsewhere / np.maximum(highest, 1e-9))


def is_on_everywhere(expression: np.ndarray) -> np.ndarray:
    """Flag the genes that behave as housekeeping genes in a whole transcriptome."""
    is_high = expression.min(0) > _HOUSEKEEPING_FLOOR
    is_even = expression.max(0) < _HOUSEKEEPING_FOLD * np.median(expression, axis=0)
    return is_high & is_even & (len(expression) >= _MIN_TYPES_FOR_HOUSEKEEPING)


def sure_expression(cells: Reference) -> np.ndarray:
    """Return each gene's highest expression less a standard error, which a rare type's stray counts lack."""
    relative_errors = np.maximum(cells.n_expressing, 1) ** -0.5
    return (cells.expression * (1 - relative_errors)).max(0)
