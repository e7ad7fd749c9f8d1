"""Labels for cells, from a reference that another technology may have measured."""

from scglean.estimators.annotation.hierarchy import Parent
from scglean.estimators.annotation.positions import Tissue
from scglean.estimators.annotation.transfer import (
    MAX_QUERY_CELLS,
    MAX_REFERENCE_CELLS,
    Annotation,
    transfer_labels,
)

__all__ = ["MAX_QUERY_CELLS", "MAX_REFERENCE_CELLS", "Annotation", "Parent", "Tissue", "transfer_labels"]
