"""One HTML file about stored results.

A result gets its parts by what it holds (a ranking, labels, scores, a self-check), not by the
method that made it: ``genes``, ``labels``, ``accuracy`` and ``self_check`` each fill in a ``Section``
of ``parts``. ``methods`` writes the closing paragraph, and ``page`` puts it all into the template.
"""

from scglean._report.page import report

__all__ = ["report"]
