"""FSSC: clusters, and the genes that define them, from a count autoencoder with a group lasso.

The ``estimator`` draws a ``training_set``, and ``steps`` then runs these in turn:

1. Embed the cells (``embedding``), with an ``autoencoder`` after its ``pretraining``.
2. Cluster them (:mod:`scglean.estimators.clustering`, which is scglean's own).
3. Rank the genes along the ``lasso_path``, whose first places a greedy search fills (``top_genes``).
4. Fit the final ``model``: choose one of the path's ``rounds``, and finish it by ``fine_tuning``.

The ``results_pass`` labels every cell, and ``confidence`` and ``description`` add to that.
``paper_schedule`` does the first three steps as the authors do. The settings of both are in ``schedules``.
"""

from scglean.estimators.fssc.estimator import FSSC
from scglean.estimators.fssc.schedules import FastSchedule, PaperSchedule

__all__ = ["FSSC", "FastSchedule", "PaperSchedule"]
