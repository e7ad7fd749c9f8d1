"""How many directions in the data are more than noise, and which genes take part in them.

If genes were independent, the eigenvalues of their correlation matrix would end at the
Marchenko–Pastur edge. Those beyond it size the latent space. A gene with no part in them
leaves before training, which is what lets a weak signal be found.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._matrix.storage import spans
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.device import CPU
from scglean._torch.linear import linear

MAX_COMPONENTS = 32
#: A gene stays at this false discovery rate.
_FDR = 0.1
#: The best genes stay whatever their evidence, so that there is a network to train.
_MIN_GENES = 50


@dataclass(frozen=True)
class Screen:
    """The verdict."""

    n_components: int  #: 0 for one population without structure
    evidence: np.ndarray  #: for each gene; χ² with ``n_components`` degrees of freedom for noise
    passed: np.ndarray  #: a flag for each gene
    #: The components hold less variance than one gene's noise. That is too little for two common types,
    #: and dividing by the library makes as much among a few abundant genes.
    faint: bool


def screen(cells: Cells, rng: np.random.Generator) -> Screen:
    """Test the eigenvalues, and then each gene's loadings on those that pass."""
    correlation = _correlation(cells, rng)
    values, vectors = _leading_eigenpairs(correlation, rng)
    n_cells, n_genes = len(cells), len(correlation)
    aspect = max(float(correlation.trace()), 1) / n_cells  # depth may explain everything
    n_components = int((values > _noise_edge(n_cells, aspect * n_cells)).sum())
    used = max(n_components, 1)
    spikes = _spikes(values[:used], aspect)
    evidence = (vectors[:, :used] ** 2 / _share_of_noise(spikes, aspect)).sum(1) * n_genes
    passed = stats.false_discovery_control(stats.chi2.sf(evidence, used)) < _FDR
    passed[np.argsort(-evidence, kind="stable")[:_MIN_GENES]] = True
    return Screen(n_components, evidence, passed, bool(spikes.sum() < 1))


@torch.no_grad()
def _correlation(cells: Cells, rng: np.random.Generator) -> Tensor:
    """Within batches and at equal depth, neither of which is structure."""
    encoder = CountEncoder.random([1], cells, rng, CPU)  # for its z-scores
    n_genes = cells.counts.shape[1]
    depth = np.log(cells.size_factors)
    depth -= (np.bincount(cells.batches, depth) / np.bincount(cells.batches).clip(1))[cells.batches]
    depth = torch.from_numpy(depth / (depth.std() + 1e-6))
    products, nothing = torch.zeros(n_genes, n_genes, dtype=torch.float32), depth.new_zeros(n_genes)
    mean, trend = nothing.clone(), nothing.clone()
    for rows in spans(len(cells), 2048):
        x = encoder.standardise(cells[rows]).clamp_(-10, 10)
        # Shallow cells are noisier, which would move the edge: none may be much longer than usual.
        lengths = x.norm(dim=1, keepdim=True)
        x *= (1.1 * lengths.median() / (lengths + 1e-6)).clamp(max=1)
        products += linear(x.T, x, nothing)
        mean += x.sum(0) / len(cells)
        trend += depth[rows] @ x / len(cells)
    covariance = products.div_(len(cells)).addr_(mean, mean, alpha=-1).addr_(trend, trend, alpha=-1)
    variance = covariance.diagonal()  # most become 1; the rarest genes stay below
    shrink = variance.clamp_min(variance.quantile(0.6) + 1e-9).rsqrt()
    return covariance.mul_(shrink).mul_(shrink[:, None])


@torch.no_grad()
def _leading_eigenpairs(matrix: Tensor, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """By subspace iteration, largest first."""
    basis = torch.from_numpy(rng.standard_normal((len(matrix), MAX_COMPONENTS + 16), dtype=np.float32))
    for _ in range(8):
        basis = torch.linalg.qr(matrix @ (matrix @ basis)).Q
    values, rotation = torch.linalg.eigh(basis.T @ matrix @ basis)
    return values.flip(0)[:MAX_COMPONENTS].numpy(), (basis @ rotation).flip(1)[:, :MAX_COMPONENTS].numpy()


def _noise_edge(n_cells: int, n_genes: float) -> float:
    """The Marchenko–Pastur edge, plus three units of its Tracy–Widom scale."""
    a, b = np.sqrt(n_cells), np.sqrt(max(n_genes, 1))
    return ((a + b) ** 2 + 3 * (a + b) * (1 / a + 1 / b) ** (1 / 3)) / n_cells


def _spikes(eigenvalues: np.ndarray, aspect: float) -> np.ndarray:
    """The variance above the noise that gives each sample eigenvalue, in the spiked covariance model."""
    half = (eigenvalues - 1 - aspect) / 2
    return np.maximum(half + np.sqrt(np.maximum(half**2 - aspect, 0)), np.sqrt(aspect) + 1e-6)


def _share_of_noise(spikes: np.ndarray, aspect: float) -> np.ndarray:
    """How much of each sample eigenvector is noise."""
    return np.maximum(1 - (1 - aspect / spikes**2) / (1 + aspect / spikes), 1e-6)
