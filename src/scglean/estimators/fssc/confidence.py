"""How sure each cell's label is."""

import numpy as np

from scglean._matrix.moments import group_sums
from scglean.estimators.fssc.model import fit_sharpness
from scglean.estimators.fssc.steps import Fit
from scglean.estimators.fssc.training_set import TrainingSet


def confidence(training: TrainingSet, fit: Fit) -> np.ndarray:
    """Return the probability of each cell's cluster.

    Q is sharpened until it best predicts the clusters that all genes gave. That takes the borders for
    granted. The fuller the valley at a cell's nearest border, the more that border could as well lie
    elsewhere, and the more the cell is judged by its place between the two centres alone.
    """
    results = fit.results
    path = fit.path
    model = results.model
    sharpness = 0.0  # without structure, any cluster is as likely as any other
    if fit.has_structure:
        # The path's clusters are in another order, and some may have lost their cells.
        log_assignment = model.log_assignment(results.latent[training.rows])
        overlaps = group_sums(path.target, results.labels[training.rows], len(model.centres))
        target = path.target @ np.eye(len(model.centres))[overlaps.argmax(0)]
        sharpness = fit_sharpness(log_assignment, target)
    probabilities, second_nearest, nearness = model.confidence(results.latent, sharpness)
    fullness = fit.valleys[results.labels, second_nearest]
    probabilities = (1 - fullness) * probabilities + fullness * np.minimum(nearness, probabilities)
    # A label is worth nothing where the model's genes have no counts. Each molecule halves that doubt.
    return probabilities * (1 - 0.5**results.n_molecules)
