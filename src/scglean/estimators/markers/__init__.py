"""Each group's own markers, and its best gate of up to three of them."""

from scglean.estimators.markers.ranking import Markers, find_markers, markers_of_matrix

__all__ = ["Markers", "find_markers", "markers_of_matrix"]
