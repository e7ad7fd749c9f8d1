"""One HTML file about stored results.

A result gets its parts by what it holds (a ranking, labels, markers, scores, a self-check), not by the
method that made it: ``genes``, ``labels``, ``markers``, ``accuracy`` and ``self_check`` each fill in a
``Section`` of ``parts``. For clusters, ``labels`` calls on ``clusters``, which adds the tree, the checks and
the ``picture``. ``methods`` writes the closing paragraph, and ``page`` fills the template.
"""

from scglean._report.page import report

__all__ = ["report"]
