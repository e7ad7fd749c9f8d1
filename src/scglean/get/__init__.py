"""Results as lists and tables. Nothing is computed here."""

from scglean.get._genes import genes, ranking
from scglean.get._markers import gates, marker_table, markers
from scglean.get._order_sheet import order_sheet
from scglean.get._tree import tree

__all__ = ["gates", "genes", "marker_table", "markers", "order_sheet", "ranking", "tree"]
