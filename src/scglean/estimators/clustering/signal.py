"""How many directions in the data are more than noise, and which genes take part in them.

If genes were independent, the eigenvalues of their correlation matrix would end at the
Marchenko–Pastur edge. Those beyond it size the latent space. A gene with no part in them
leaves before training, which is what lets a weak signal be found.
"""

import math
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from scglean._calls.threads import in_parallel
from scglean._matrix.cells import Cells
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.device import CPU
from scglean._torch.eigenpairs import leading_eigenpairs
from scglean.estimators.metrics.noise_edge import noise_edge

MAX_COMPONENTS = 32
#: A gene has signal at this false discovery rate.
_FDR = 0.1
#: The best genes stay whatever their scores, so that there is a network to train.
_MIN_GENES = 50
_CELLS_AT_ONCE = 2048
#: The cells are summed in up to so many parts at once, each of which holds a matrix of genes by genes.
_MAX_PARTS = 8
_MAX_Z_SCORE = 10
#: Shallow cells are noisier, which would move the edge. So no cell's z-scores may be longer than this
#: multiple of the median length.
_MAX_CELL_LENGTH = 1.1
#: Genes are scaled to a variance of 1. Those below this quantile of the variances, the rarest, stay below 1.
_FULL_VARIANCE_QUANTILE = 0.6


@dataclass(frozen=True)
class Signal:
    """What the genes' correlations show."""

    n_components: int  #: the eigenvalues above the noise edge
    gene_scores: np.ndarray  #: for a gene of noise, χ² with ``n_components`` degrees of freedom
    is_informative: np.ndarray  #: a flag for each gene

    @property
    def has_structure(self) -> bool:
        """False for one population, whose genes vary together no more than independent ones would."""
        return self.n_components > 0


def find_signal(cells: Cells, rng: np.random.Generator) -> Signal:
    """Test the eigenvalues of the genes' correlations, and then each gene's loadings on those that pass."""
    correlation = _correlation(cells, rng)
    eigenvalues, eigenvectors = leading_eigenpairs(correlation, MAX_COMPONENTS, rng)
    # The trace is the effective number of genes. It can be 0, where depth explains everything.
    aspect = max(float(correlation.trace()), 1) / len(cells)
    n_components = int((eigenvalues > noise_edge(len(cells), aspect * len(cells))).sum())

    n_tested = max(n_components, 1)
    spikes = _spikes(eigenvalues[:n_tested], aspect)
    squared_loadings = eigenvectors[:, :n_tested] ** 2
    gene_scores = (squared_loadings / _share_of_noise(spikes, aspect)).sum(1) * len(correlation)
    is_informative = stats.false_discovery_control(stats.chi2.sf(gene_scores, n_tested)) < _FDR
    is_informative[np.argsort(-gene_scores, kind="stable")[:_MIN_GENES]] = True
    return Signal(n_components, gene_scores, is_informative)


@torch.no_grad()
def _correlation(cells: Cells, rng: np.random.Generator) -> Tensor:
    """Return the genes' correlations within batches and at equal depth, neither of which is structure."""
    encoder = CountEncoder.random([1], cells, rng, CPU)  # for its z-scores
    n_cells, n_genes = cells.counts.shape
    log_depth = np.log(cells.size_factors)
    batch_means = np.bincount(cells.batches, log_depth) / np.bincount(cells.batches).clip(1)
    log_depth -= batch_means[cells.batches]
    depth = (log_depth / (log_depth.std() + 1e-6)).astype(np.float32)

    def sums_of(part: np.ndarray) -> np.ndarray:
        """Return the products of the genes' z-scores, with a 1 and the depth as two more genes."""
        products = np.zeros((n_genes + 2, n_genes + 2), dtype=np.float32)
        for rows in np.array_split(part, math.ceil(len(part) / _CELLS_AT_ONCE)):
            z_scores = encoder.standardise(cells[rows]).clamp_(-_MAX_Z_SCORE, _MAX_Z_SCORE)
            lengths = z_scores.norm(dim=1, keepdim=True)
            z_scores *= (_MAX_CELL_LENGTH * lengths.median() / (lengths + 1e-6)).clamp(max=1)
            values = np.column_stack([z_scores.numpy(), np.ones_like(depth[rows]), depth[rows]])
            products += values.T @ values  # NumPy sees the symmetry, and does half of torch's work
        return products

    n_parts = (
        1
        if n_cells <= _CELLS_AT_ONCE // 2
        else min(2 * math.ceil(n_cells / (2 * _CELLS_AT_ONCE)), _MAX_PARTS)
    )
    parts = np.array_split(np.arange(n_cells), n_parts)
    moments = torch.from_numpy(reduce(iadd, in_parallel(sums_of, parts))).div_(n_cells)
    covariance = moments[:n_genes, :n_genes].contiguous()
    means, depth_slopes = moments[n_genes:, :n_genes]
    covariance.addr_(means, means, alpha=-1)
    covariance.addr_(depth_slopes, depth_slopes, alpha=-1)
    variances = covariance.diagonal()
    scales = variances.clamp_min(variances.quantile(_FULL_VARIANCE_QUANTILE) + 1e-9).rsqrt()
    return covariance.mul_(scales).mul_(scales[:, None])


def _spikes(eigenvalues: np.ndarray, aspect: float) -> np.ndarray:
    """Return the variance above the noise that gives each sample eigenvalue, in the spiked covariance model.

    ``aspect`` is the number of genes over the number of cells.
    """
    half = (eigenvalues - 1 - aspect) / 2
    return np.maximum(half + np.sqrt(np.maximum(half**2 - aspect, 0)), np.sqrt(aspect) + 1e-6)


def _share_of_noise(spikes: np.ndarray, aspect: float) -> np.ndarray:
    """Return the share of each sample eigenvector's squared length that is noise, in the same model."""
    return np.maximum(1 - (1 - aspect / spikes**2) / (1 + aspect / spikes), 1e-6)
