"""Plots of stored results. Nothing is computed here."""

from scglean.pl._evaluation import depth, evaluation
from scglean.pl._heatmap import heatmap
from scglean.pl._imputation import imputation
from scglean.pl._load import load
from scglean.pl._path import path
from scglean.pl._signature import boxes, calibration, roc
from scglean.pl._tree import tree
from scglean.pl._weak_points import confusion, failures, pairs, stability

__all__ = [
    "boxes",
    "calibration",
    "confusion",
    "depth",
    "evaluation",
    "failures",
    "heatmap",
    "imputation",
    "load",
    "pairs",
    "path",
    "roc",
    "stability",
    "tree",
]
