"""A nested panel of genes for a targeted assay."""

from scglean.estimators.panel.design import Constraints, Panel, design_panel

__all__ = ["Constraints", "Panel", "design_panel"]
