"""The reference of ``scglean annotate``."""

from scglean._io.reading import read as read_matrix

__all__ = ["read_matrix"]
