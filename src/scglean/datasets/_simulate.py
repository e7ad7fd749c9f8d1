"""Counts with a known truth, after the Splatter model (Zappia et al. 2017) that the FSSC paper uses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit

from scglean._calls.arguments import check_count, seeded
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import Argument, InputError
from scglean._matrix.storage import spans

#: Markers come from the upper two thirds of the genes by mean, so there cannot be many more.
_MAX_INFORMATIVE = 0.6
_MAX_DROPOUT = 0.95
_MAX_RARE = 0.5
#: Splatter's default shape of the gamma distribution of gene means.
_MEAN_SHAPE = 0.6
#: Splatter's default spread of log library sizes. Their mean of -0.2² / 2 keeps the expected size at 1.
_LOG_LIBRARY_SD = 0.2
_LOG_LIBRARY_MEAN = -0.02
_BATCH_GENE_SHARE = 0.1
#: Only this many cells are dense at a time. Changing it changes the draws of a seed.
_BLOCK_CELLS = 2000
#: The dropout curve is fitted to this many cells.
_DROPOUT_FIT_CELLS = 200


@entry_point
def simulate(
    n_cells: int = 4000,
    n_genes: int = 1000,
    *,
    n_types: int = 4,
    informative: float = 0.1,
    signal: float = 1.0,
    dropout: float = 0.0,
    depth: float = 5.0,
    rare: Sequence[float] = (),
    n_batches: int = 1,
    batch_effect: float = 1.0,
    random_state: int | None = 0,
) -> AnnData:
    """Simulate cell types that differ in a known set of genes, after Splatter (Zappia et al. 2017).

    Gene means are gamma-distributed, library sizes log-normal, and counts gamma-Poisson, with a
    biological coefficient of variation of 0.1 + 1/√mean.

    Parameters
    ----------
    n_cells
        The number of cells.
    n_genes
        The number of genes, informative or not.
    n_types
        The number of cell types of equal size. 1 gives a single population, without informative genes.
    informative
        The share of genes that differ between types. They are assigned to the types in turn,
        and are never among the lowest third by mean, where no method could see them.
    signal
        The size of those genes' natural-log fold changes. Each is uniform within 25% of this, and one
        in four is downward.
    dropout
        The share of entries set to zero, the more likely the lower their mean (logistic in its log).
    depth
        The mean count of a gene in a cell, before dropout.
    rare
        Further types, each given as its share of the cells, such as ``[0.005]``.
    n_batches
        The number of batches, to which the cells are assigned at random.
    batch_effect
        The standard deviation of the log fold changes between batches. They affect a tenth of the
        genes that are not informative.
    random_state
        The seed of all random draws. None gives other counts each time.

    Returns
    -------
    Sparse counts, with ``obs["cell_type"]``, ``obs["batch"]``, ``var["informative"]``,
    ``var["marker_of"]`` and ``var["batch_gene"]``.

    See Also
    --------
    pbmc_counts : A small set of real counts.

    References
    ----------
    Zappia L, Phipson B, Oshlack A (2017). Splatter: simulation of single-cell RNA sequencing data.
    Genome Biology 18, 174.

    Examples
    --------
    >>> adata = sg.datasets.simulate(2000, 500, signal=0.6, dropout=0.3)
    """
    check_count("n_cells", n_cells)
    check_count("n_genes", n_genes)
    check_count("n_types", n_types)
    check_count("n_batches", n_batches)
    _check_share("informative", informative, _MAX_INFORMATIVE)
    _check_share("dropout", dropout, _MAX_DROPOUT)
    _check_share("rare", sum(rare), _MAX_RARE)
    rng = seeded(random_state)

    common_share = (1 - sum(rare)) / n_types
    type_shares = [common_share] * n_types + list(rare)
    n_all_types = len(type_shares)
    quantiles = (np.arange(n_cells) + 0.5) / n_cells
    types = rng.permutation(np.searchsorted(np.cumsum(type_shares), quantiles))
    batches = rng.integers(n_batches, size=n_cells)

    gene_means = rng.gamma(_MEAN_SHAPE, size=n_genes) + 1e-3
    marker_of = _assign_markers(gene_means, informative, n_all_types, rng)
    sizes = signal * rng.uniform(0.75, 1.25, n_genes)
    signs = rng.choice([1, 1, 1, -1], n_genes)
    is_marker = marker_of == np.arange(n_all_types)[:, None]
    type_log_folds = np.where(is_marker, sizes * signs, 0)
    batch_gene = (rng.random(n_genes) < _BATCH_GENE_SHARE) & (marker_of < 0) & (n_batches > 1)
    batch_log_folds = rng.normal(0, batch_effect, (n_batches, n_genes)) * batch_gene
    library_sizes = depth * n_genes * rng.lognormal(_LOG_LIBRARY_MEAN, _LOG_LIBRARY_SD, n_cells)

    blocks = []
    midpoint = None
    for rows in spans(n_cells, _BLOCK_CELLS):
        profiles = gene_means * np.exp(type_log_folds[types[rows]] + batch_log_folds[batches[rows]])
        means = profiles * (library_sizes[rows] / profiles.sum(axis=1))[:, None]
        dispersions = (0.1 + 1 / np.sqrt(means)) ** 2
        rates = rng.gamma(1 / dispersions, means * dispersions)
        counts = rng.poisson(rates)
        if dropout:
            log_rates = np.log(rates + 1e-30)
            if midpoint is None:
                midpoint = _dropout_midpoint(log_rates[:_DROPOUT_FIT_CELLS], dropout)
            counts *= rng.random(counts.shape) > expit(midpoint - log_rates)
        blocks.append(sparse.csr_matrix(counts.astype(np.int32)))

    type_names = [f"type{i}" for i in range(n_all_types)]
    obs = {
        "cell_type": pd.Categorical.from_codes(types, type_names),
        "batch": pd.Categorical.from_codes(batches, [f"batch{i}" for i in range(n_batches)]),
    }
    var = {
        "informative": marker_of >= 0,
        "marker_of": pd.Categorical.from_codes(marker_of, type_names),
        "batch_gene": batch_gene,
    }
    return AnnData(
        sparse.vstack(blocks, format="csr"),
        obs=pd.DataFrame(obs, index=[f"cell{i}" for i in range(n_cells)]),
        var=pd.DataFrame(var, index=[f"gene{i}" for i in range(n_genes)]),
    )


def _check_share(name: str, share: float, maximum: float) -> None:
    if not 0 <= share <= maximum:
        raise InputError(Argument(name), f" comes to {share}, but must be a share from 0 to {maximum}.")


def _assign_markers(
    gene_means: np.ndarray, informative: float, n_types: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the type that each gene marks, or -1. The lowest third of the genes by mean marks none."""
    n_genes = len(gene_means)
    n_markers = round(informative * n_genes) if n_types > 1 else 0
    candidates = np.argsort(gene_means)[n_genes // 3 :]
    markers = rng.choice(candidates, n_markers, replace=False)
    marker_of = np.full(n_genes, -1)
    marker_of[markers] = np.arange(n_markers) % n_types
    return marker_of


def _dropout_midpoint(log_rates: np.ndarray, dropout: float) -> float:
    """Find the midpoint of the logistic dropout curve at which a share ``dropout`` of the entries is lost."""

    def excess(midpoint: float) -> float:
        return expit(midpoint - log_rates).mean() - dropout

    return brentq(excess, -200, 50)
