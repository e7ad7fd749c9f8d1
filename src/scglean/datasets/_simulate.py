"""Counts with a known truth, after the Splatter model (Zappia et al. 2017) that the FSSC paper uses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit

from scglean._calls.arguments import check_count, seeded
from scglean._matrix.storage import spans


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
    """Simulate cell types that differ in a known set of genes.

    Gene means are gamma-distributed, library sizes log-normal, and counts gamma-Poisson, with a
    biological coefficient of variation of 0.1 + 1/√mean.

    Parameters
    ----------
    n_types
        Cell types of equal size. 1 gives a single population, without informative genes.
    informative
        The share of genes that differ between types. They are dealt out to the types in turn,
        and are never among the lowest third by mean, where no method could see them.
    signal
        Their natural-log fold changes are uniform within 25% of this, and one in four is downward.
    dropout
        The share of entries set to zero, the more likely the lower their mean (logistic in its log).
    depth
        The mean count of a gene in a cell, before dropout.
    rare
        Further types, each given as its share of the cells, such as ``[0.005]``.
    n_batches, batch_effect
        In each batch, a tenth of the other genes change by a log fold drawn with this deviation.

    Returns
    -------
    Sparse counts, with ``obs["cell_type"]``, ``obs["batch"]``, ``var["informative"]``,
    ``var["marker_of"]`` and ``var["batch_gene"]``.

    Examples
    --------
    >>> adata = sg.datasets.simulate(2000, 500, signal=0.6, dropout=0.3)
    """
    for name, value in {
        "n_cells": n_cells,
        "n_genes": n_genes,
        "n_types": n_types,
        "n_batches": n_batches,
    }.items():
        check_count(name, value)
    for name, share, limit in (
        ("informative", informative, 0.6),
        ("dropout", dropout, 0.95),
        ("rare", sum(rare), 0.5),
    ):
        if not 0 <= share <= limit:
            raise ValueError(f"{name} comes to {share}, but must be a share from 0 to {limit}.")
    rng = seeded(random_state)
    shares = np.array([*[(1 - sum(rare)) / n_types] * n_types, *rare])
    types = rng.permutation(np.searchsorted(np.cumsum(shares), (np.arange(n_cells) + 0.5) / n_cells))
    batches = rng.integers(n_batches, size=n_cells)

    base = rng.gamma(0.6, size=n_genes) + 1e-3
    n_markers = round(informative * n_genes) if len(shares) > 1 else 0
    markers = rng.choice(np.argsort(base)[n_genes // 3 :], n_markers, replace=False)
    marker_of = np.full(n_genes, -1)
    marker_of[markers] = np.arange(n_markers) % len(shares)
    change = signal * rng.uniform(0.75, 1.25, n_genes) * rng.choice([1, 1, 1, -1], n_genes)
    by_type = np.where(marker_of == np.arange(len(shares))[:, None], change, 0)
    batch_gene = (rng.random(n_genes) < 0.1) & (marker_of < 0) & (n_batches > 1)
    by_batch = rng.normal(0, batch_effect, (n_batches, n_genes)) * batch_gene

    libraries = depth * n_genes * rng.lognormal(-0.02, 0.2, n_cells)
    blocks, midpoint = [], None
    for rows in spans(n_cells, 2000):
        profile = base * np.exp(by_type[types[rows]] + by_batch[batches[rows]])
        mean = profile * (libraries[rows] / profile.sum(1))[:, None]
        spread = (0.1 + 1 / np.sqrt(mean)) ** 2
        level = rng.gamma(1 / spread, mean * spread)
        counts = rng.poisson(level)
        if dropout:
            log_level = np.log(level + 1e-30)
            midpoint = _dropout_midpoint(log_level[:200], dropout) if midpoint is None else midpoint
            counts *= rng.random(counts.shape) > expit(midpoint - log_level)
        blocks.append(sparse.csr_matrix(counts.astype(np.int32)))

    type_names = [f"type{i}" for i in range(len(shares))]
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


def _dropout_midpoint(log_level: np.ndarray, share: float) -> float:
    return brentq(lambda midpoint: expit(midpoint - log_level).mean() - share, -200, 50)
