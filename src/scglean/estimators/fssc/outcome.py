"""From a path's chosen round to what a user sees: labels, confidence and what each gene marks."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from scglean._calls.threads import one_blas_thread
from scglean._matrix.cells import Cells
from scglean._matrix.matrix import Matrix
from scglean._scale.normalise import log_normalise
from scglean.estimators.clustering.sampling import Sample
from scglean.estimators.fssc.labeller import Labeller
from scglean.estimators.fssc.model import fit_sharpness
from scglean.estimators.fssc.path import Path
from scglean.estimators.metrics.classifier import fit_predictor
from scglean.estimators.metrics.markers import describe_markers

#: The most cells that the selected genes are tried on, and the folds that they are dealt into.
_AGREEMENT_CELLS = 3000
_AGREEMENT_FOLDS = 3


@dataclass(frozen=True)
class Labelling:
    """Every cell's result, and the model that gives it, with the largest cluster first."""

    labeller: Labeller
    latent: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray


def label_cells(
    labeller: Labeller, matrix: Matrix, library_sizes: np.ndarray, sample: Sample, path: Path
) -> Labelling:
    """The results pass. A centre that no cell is nearest to is dropped."""
    latent, n_molecules = labeller.embed(matrix, library_sizes)
    model, sharpness = labeller.model, 0.0  # without structure, any cluster is as likely as any other
    if path.has_structure:
        sharpness = fit_sharpness(model.log_assignment(latent[sample.rows]), path.reference())
    labels, probabilities = model.assign(latent, sharpness)
    sizes = np.bincount(labels)
    by_size = np.argsort(-sizes, kind="stable")
    return Labelling(
        replace(labeller, model=replace(model, centres=model.centres[by_size[: np.count_nonzero(sizes)]])),
        latent,
        np.argsort(by_size)[labels],
        probabilities * (1 - 0.5**n_molecules),  # worth nothing where the model's genes have no counts
    )


def describe_genes(
    ranked: Cells, labels: np.ndarray, weights: np.ndarray, n_selected: int, labeller: Labeller
) -> tuple[pd.DataFrame, np.ndarray, float]:
    """What each gene marks, the clusters' means, and the ARI that the selected genes reach alone."""
    values, model = log_normalise(ranked.counts, ranked.size_factors), labeller.model
    markers, means = describe_markers(values, labels, [str(k) for k in range(len(model.centres))], weights)
    return markers, means, held_out_agreement(ranked.counts[:, :n_selected], labels, weights)


@one_blas_thread()
def held_out_agreement(counts: sparse.csr_array, labels: np.ndarray, weights: np.ndarray) -> float:
    """The ARI between ``labels`` and what a logistic regression makes of these genes in held-out cells.

    It reads no library size, which would bring the other genes in. Cells are drawn by their weights,
    so that the figure holds for the whole population. One cluster agrees with anything, and gets NaN.
    """
    rng = np.random.default_rng(0)
    n_cells = min(len(labels), _AGREEMENT_CELLS)
    rows = rng.choice(len(labels), n_cells, replace=False, p=weights / weights.sum())
    rows = rows[np.argsort(labels[rows], kind="stable")]
    labels = labels[rows]
    if labels[0] == labels[-1]:
        return np.nan
    features = np.log1p(counts[rows].toarray())
    folds = np.arange(n_cells) % _AGREEMENT_FOLDS
    predicted = np.empty_like(labels)
    for fold in np.unique(folds):
        train = folds != fold
        predicted[~train] = labels[train][0]
        if np.ptp(labels[train]):
            classifier = LogisticRegression(max_iter=1000, tol=1e-3)
            predict = fit_predictor(classifier, features[train], labels[train], labels.max() + 1)
            predicted[~train] = predict(features[~train]).argmax(axis=1)
    return adjusted_rand_score(labels, predicted)
