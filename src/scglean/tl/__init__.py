"""Tools: each reads an AnnData, fits a method and writes the result back."""

from scglean.tl._annotate import annotate
from scglean.tl._clearf import clearf_pp
from scglean.tl._cut import cut
from scglean.tl._design_panel import design_panel
from scglean.tl._enrich import enrich
from scglean.tl._evaluate import evaluate
from scglean.tl._fssc import fssc
from scglean.tl._markers import markers
from scglean.tl._predict import predict
from scglean.tl._signature import signature

__all__ = [
    "annotate",
    "clearf_pp",
    "cut",
    "design_panel",
    "enrich",
    "evaluate",
    "fssc",
    "markers",
    "predict",
    "signature",
]
