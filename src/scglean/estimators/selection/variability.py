"""An order of genes that needs no labels."""

import numpy as np
from scipy import sparse

from scglean._matrix.moments import mean_and_variance
from scglean._scale.detection import looks_bulk
from scglean.estimators.selection.candidates import excess_variance

#: Fewer genes than this do not show how variance rises with the mean.
_MIN_GENES_FOR_TREND = 200


def by_variability(values: sparse.csr_array) -> np.ndarray:
    """Order genes by their variance or, in cells, by its excess over that of genes with a similar mean."""
    if looks_bulk(values) or values.shape[1] < _MIN_GENES_FOR_TREND:
        variance = mean_and_variance(values)[1]
    else:
        variance = excess_variance(values, np.zeros(values.shape[0], dtype=np.int64))
    return np.argsort(-variance, kind="stable")
