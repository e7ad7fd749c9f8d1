"""A fitted model, as plain arrays: what is stored, and all that labelling a cell needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from scglean._matrix.cells import Cells
from scglean._matrix.storage import spans
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.dec import soft_assignment, squared_distances
from scglean._torch.device import CPU, to_array, to_tensor

_CELLS_AT_ONCE = 4096
_MAX_SHARPNESS = 50


@dataclass(frozen=True)
class Model:
    """An encoder and a DEC head."""

    genes: np.ndarray  #: the columns that the encoder reads
    encoder: dict[str, Any]
    centres: np.ndarray  #: (n_clusters, n_latent)

    def embed(self, cells: Cells) -> np.ndarray:
        """Return the latent points of cells that hold the model's genes alone.

        This runs on the CPU, whatever trained the model: it is small, and a cell's label then follows
        from the stored arrays alone.
        """
        return to_array(CountEncoder.from_arrays(self.encoder).embed(cells))

    def log_assignment(self, latent: np.ndarray) -> np.ndarray:
        """Return the logarithm of the soft assignment Q, which is (n_cells, n_clusters)."""
        points = to_tensor(latent, CPU).double()
        centres = to_tensor(self.centres, CPU).double()
        return to_array(soft_assignment(points, centres).log())

    def nearest_centres(self, latent: np.ndarray) -> np.ndarray:
        """Return each cell's cluster, which is the argmax of Q."""
        parts = (self.log_assignment(latent[rows]).argmax(1) for rows in spans(len(latent), _CELLS_AT_ONCE))
        return np.concatenate(list(parts))

    def confidence(self, latent: np.ndarray, sharpness: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return three things for each cell.

        They are the probability of its cluster once Q is raised to the power ``sharpness``, the second
        nearest centre, and how much nearer it is to its own: 1 at that centre, and 0.5 on the border.
        """
        centres = to_tensor(self.centres, CPU).double()
        parts = []
        for rows in spans(len(latent), _CELLS_AT_ONCE):
            distances = squared_distances(to_tensor(latent[rows], CPU).double(), centres).clamp_min(1e-24)
            probabilities = (-sharpness * distances.log1p()).softmax(1).amax(1)
            two_nearest = distances.topk(min(2, len(centres)), largest=False)
            nearness = two_nearest.values[:, -1].sqrt() / two_nearest.values.sqrt().sum(1)
            parts.append((probabilities, two_nearest.indices[:, -1], nearness))
        probabilities, second_nearest, nearness = (torch.cat(part) for part in zip(*parts, strict=True))
        return to_array(probabilities), to_array(second_nearest), to_array(nearness)


def fit_sharpness(log_assignment: np.ndarray, target: np.ndarray) -> float:
    """Return the power of Q that best predicts the ``target`` probabilities of the clusters.

    Student's t has such heavy tails that Q itself is nearly flat, even for a cell beyond doubt.
    """

    def cross_entropy(power: float) -> float:
        return -float((target * log_softmax(power * log_assignment, axis=1)).sum(1).mean())

    best = minimize_scalar(
        cross_entropy, bounds=(0, _MAX_SHARPNESS), method="bounded", options={"xatol": 0.01}
    )
    return float(best.x)
