"""A panel of genes for a targeted assay."""

from scglean.estimators.panel.design import Panel, design_panel
from scglean.estimators.panel.request import Constraints, Labels

__all__ = ["Constraints", "Labels", "Panel", "design_panel"]
