"""Start the network as the best linear autoencoder, which the principal axes give without training."""

import numpy as np
import torch
from scipy.linalg import polar
from sklearn.utils.extmath import randomized_svd

from scglean._matrix.cells import Cells
from scglean._torch.device import to_array, to_tensor
from scglean.estimators.sdae.network import StackedAutoencoder

#: The axes are those of at most so many cells, after so many power iterations. Training refines them.
_MAX_CELLS = 2048
_N_ITERATIONS = 2
#: The log of a gene's rate starts by changing this much for each unit of its restored z-score.
_LOG_RATE_PER_Z_SCORE = 0.3


@torch.no_grad()
def start_from_principal_axes(network: StackedAutoencoder, cells: Cells, rng: np.random.Generator) -> None:
    """Add to the random weights a path that takes the principal components through the bottleneck.

    The caller shuffles the cells, so that the first ones are a random sample.
    """
    z_scores = to_array(network.encoder.standardise(cells[:_MAX_CELLS]))
    *hidden_widths, n_latent = network.widths
    axes = _shrunken_axes(z_scores, n_latent, rng)

    # Each of these takes the components to the units of one layer, and its transpose takes them back.
    frames = [_paired_frame(len(axes), width, rng) for width in hidden_widths]
    frames.append(np.eye(len(axes), n_latent))

    from_genes = to_tensor(axes.T @ frames[0], network.device)
    network.encoder.network.weights[0].add_(from_genes)
    network.decoder.network.weights[0][: hidden_widths[0]].add_(from_genes.T, alpha=_LOG_RATE_PER_Z_SCORE)
    for depth, pair in enumerate(network.inner):
        inwards = to_tensor(frames[depth].T @ frames[depth + 1], network.device)
        pair.encoder.weights[0].add_(inwards)
        pair.decoder.weights[0].add_(inwards.T)


def _shrunken_axes(z_scores: np.ndarray, n_axes: int, rng: np.random.Generator) -> np.ndarray:
    """Return the principal axes as rows. As in probabilistic PCA, one that is mostly noise is short."""
    seed = rng.integers(2**32)
    _, singular_values, axes = randomized_svd(z_scores, n_axes, n_iter=_N_ITERATIONS, random_state=seed)
    variances = singular_values**2 + np.finfo(np.float32).tiny
    signal_shares = 1 - variances[-1] / variances
    return axes * np.sqrt(signal_shares)[:, None]


def _paired_frame(n_components: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Spread components over units in opposite pairs, which ReLU keeps whole: relu(x) − relu(−x) = x."""
    directions, _ = polar(rng.standard_normal((n_components, (width + 1) // 2)))
    return np.hstack([directions, -directions])[:, :width]
