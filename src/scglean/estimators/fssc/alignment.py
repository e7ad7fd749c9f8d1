"""Batches: laid over one another before the cells are clustered, and kept out of the genes."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from scglean._matrix.cells import Cells
from scglean._matrix.moments import group_sums, mean_and_variance
from scglean._scale.normalise import log_normalise
from scglean._torch.k_means import k_means

#: Width of a neighbourhood, in units of cosine similarity.
_WIDTH = 0.07
#: A gene is out if batches move it, within clusters, by more than this share of what clusters do.
_BATCH_SHARE = 0.5


def align(latent: Tensor, batches: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Subtract each batch's offset within soft neighbourhoods, as Harmony (Korsunsky et al. 2019) does.

    The offsets are local, since a condition changes some cell types and spares others, and a
    type that only one batch has must stay where it is.
    """
    codes, n_batches = torch.from_numpy(batches), int(batches.max()) + 1
    latent = aligned = latent - latent.mean(0)
    centres = k_means(normalize(latent, dim=1), min(20, max(1, len(latent) // 30)), rng)[0]
    members = [torch.nonzero(codes == batch)[:, 0] for batch in range(n_batches)]
    shares = torch.bincount(codes)[:, None] / len(codes)
    for _ in range(5):
        points, appeal = normalize(aligned, dim=1), latent.new_ones(n_batches, len(centres))
        for _ in range(5):  # a neighbourhood draws the batches that it is short of
            weights = (points @ normalize(centres, dim=1).T / _WIDTH + appeal.log()[codes]).softmax(1)
            present = torch.zeros_like(appeal).index_add_(0, codes, weights)
            appeal = appeal.sqrt() * (shares * present.sum(0) + 1) / (present + 1)
            centres = weights.T @ points
        means = weights.T @ latent / (present.sum(0)[:, None] + 1e-9)
        aligned = latent.clone()
        for rows, n in zip(members, present[:, :, None], strict=True):
            aligned[rows] -= weights[rows] @ ((weights[rows].T @ latent[rows] - n * means) / (n + 1))
    return aligned


def follows_batch(cells: Cells, labels: np.ndarray) -> np.ndarray:
    """Which genes differ between the batches of a cluster nearly as much as between clusters."""
    values = log_normalise(cells.counts, cells.size_factors)
    mean, variance = mean_and_variance(values)

    def explained(groups: np.ndarray) -> tuple[np.ndarray, int]:
        names, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        sums = group_sums(values, codes, len(names))
        return (sums**2 / sizes[:, None]).sum(0) / len(cells) - mean**2, len(names)

    by_cluster, n_clusters = explained(labels)
    by_both, n_groups = explained(labels * (cells.batches.max() + 1) + cells.batches)
    by_chance = (variance - by_both) * (n_groups - n_clusters) / max(len(cells) - n_groups, 1)
    return by_both - by_cluster - 2 * by_chance > _BATCH_SHARE * by_cluster + 1e-12
