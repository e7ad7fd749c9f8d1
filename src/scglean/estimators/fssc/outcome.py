"""From a path's chosen round to what a user sees: labels, confidence and what each gene marks."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scglean._data.cells import Cells
from scglean._data.matrix import Matrix
from scglean._data.normalise import log_normalise
from scglean.estimators.fssc.labeller import Labeller
from scglean.estimators.fssc.mixture import agreement
from scglean.estimators.fssc.model import fit_sharpness
from scglean.estimators.fssc.path import Path
from scglean.estimators.sampling import Sample
from scglean.metrics.markers import describe_markers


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
    return (
        markers,
        means,
        1.0 if n_selected >= len(model.genes) else agreement(values[:, :n_selected], labels),
    )
