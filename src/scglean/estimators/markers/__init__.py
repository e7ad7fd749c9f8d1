"""Each group's own markers, and its best gate of up to three of them."""

from scglean.estimators.markers.search import Markers, find_markers, markers_of_matrix

__all__ = ["Markers", "find_markers", "markers_of_matrix"]
