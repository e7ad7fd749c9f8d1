"""Whether the query shows the reference's types at all.

Standardising each data set by itself makes any query look like a mix of the reference's types, even one
of another tissue or of a single type. Two measures see through that, and their geometric mean decides.
"""

import numpy as np

from scglean._matrix.moments import group_means
from scglean.estimators.annotation.profiles import ReferenceTypes

#: Whole sections of the right tissue had 0.45 or more, and nine in ten queries of one type under 0.40.
MIN_RESEMBLANCE = 0.38


def relative_contrast(profiles: np.ndarray, labels: np.ndarray, types: ReferenceTypes) -> float:
    """Compare how far the query's labels lie apart, along the reference's differences, with its types.

    The cells of one type differ little, whatever they are called. A label counts by the root of its size,
    so that a section which one type fills still shows its others. Cells of label -1 are left out.
    """
    roots = np.sqrt(np.bincount(labels[labels >= 0], minlength=len(types.sizes)))
    if np.count_nonzero(roots) < 2:
        return 0.0
    weights = roots / roots.sum()
    # The root of a mean share, unlike the mean of a root, does not depend on the cells' depth.
    found = np.sqrt(group_means(profiles**2, labels, len(weights)))
    expected = np.sqrt(types.variances + types.means**2)
    along = _covariance(found, expected, weights) / np.sqrt(_covariance(expected, expected, weights) + 1e-12)
    return along / np.sqrt(_covariance(expected, expected, types.usual_mix) + 1e-12)


def _covariance(one: np.ndarray, other: np.ndarray, weights: np.ndarray) -> float:
    """Return the covariance over weighted rows, summed over the genes."""
    products = (one - weights @ one) * (other - weights @ other)
    return float(weights @ products.sum(axis=1))


def covariation_agreement(query: np.ndarray, reference: np.ndarray, cell_weights: np.ndarray) -> float:
    """Return the cosine between the two data sets' covariances of different genes, from z-scores.

    It needs no labels. The query's length comes from two halves of its cells, so that their noise does not
    count, and a small query agrees as well as a large one.
    """
    expected = _between_genes(reference * np.sqrt(cell_weights, dtype=np.float32)[:, None])
    even = _between_genes(query[::2])
    odd = _between_genes(query[1::2])
    squared_length = 4 * np.vdot(even, odd)
    lengths = np.sqrt(max(squared_length, 0) * np.vdot(expected, expected))
    return float(np.vdot(even + odd, expected) / lengths) if lengths > 0 else 0.0


def _between_genes(z_scores: np.ndarray) -> np.ndarray:
    products = (z_scores.T @ z_scores).astype(np.float64)
    np.fill_diagonal(products, 0)
    return products
