"""scSDAE: imputation by a stacked denoising autoencoder that checks itself.

``estimator`` runs the steps of a fit, in this order:

1. ``inputs`` samples the cells to train on, and chooses the genes to impute.
2. ``denoiser`` holds molecules out (``self_check``), gives the ``network`` a ``start``, trains it by
   a ``schedule`` (``training``), and fits the ``posterior`` that combines its output with each count.
3. ``fit_bounds`` finds the genes that a donor or condition lacks, by the rule in ``bounds``.
4. ``self_check`` decides whether anything is imputed.

The fitted ``imputer`` fills in one block of cells, and ``results_pass`` runs it over a whole matrix.
"""

from scglean.estimators.sdae.estimator import SDAE

__all__ = ["SDAE"]
