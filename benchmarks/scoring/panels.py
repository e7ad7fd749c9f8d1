"""Scores of a gene panel: on held-out sequenced cells, and on cells that an imaging assay measured."""

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.scoring.cells import split, training_cells
from benchmarks.scoring.classifier import logistic_regression

PANEL_SIZES = (10, 20, 25, 50, 100)
#: Smaller than the above, as an assay and its reference share few genes to choose from.
MEASURED_SIZES = (10, 20, 30)


def panel_f1(adata, genes, seed=0):
    """Give the macro-F1 of the cell types in held-out cells, from the panel's own counts alone.

    No library size is used, because a targeted assay does not measure the other genes.
    """
    logged = np.log1p(adata[:, list(genes)].X.toarray())
    cell_types = adata.obs["cell_type"].to_numpy()
    train, test = split(adata, seed)
    model = logistic_regression().fit(logged[train], cell_types[train])
    return float(f1_score(cell_types[test], model.predict(logged[test]), average="macro"))


def selector_f1(adata, select, n_genes, seed=0):
    """Give `panel_f1` for a selector that reads labels: ``select(train, n_genes)`` sees no test cell."""
    genes = select(training_cells(adata, seed), n_genes)
    n_distinct = len(set(genes))
    if n_distinct != n_genes:
        raise ValueError(f"asked for {n_genes} genes, got {n_distinct}")
    return panel_f1(adata, genes, seed)


def with_common_types(adata, max_cells, min_type_size):
    """Sample cells that have counts and a type that is common enough, relabelled by ``common_type``."""
    common_types = adata.obs["common_type"]
    type_sizes = common_types.map(common_types.value_counts()).astype(float).to_numpy()
    has_counts = adata.X.getnnz(axis=1) > 0
    usable = np.flatnonzero((type_sizes >= min_type_size) & has_counts)
    rows = np.random.default_rng(0).permutation(usable)[:max_cells]
    sample = adata[np.sort(rows)]
    obs = pd.DataFrame({"cell_type": sample.obs["common_type"].astype(str).astype("category")})
    return ad.AnnData(sample.X.copy(), obs=obs, var=sample.var[[]])


def measured_f1(spatial, reference, rank):
    """Give `panel_f1` of the assay's real counts at each size, as the mean of five splits.

    ``rank`` is handed the sequenced reference alone, and gives its genes, best first.
    """
    genes = rank(with_common_types(reference, max_cells=reference.n_obs, min_type_size=10))
    cells = with_common_types(spatial, max_cells=6000, min_type_size=50)
    scores = {}
    for size in MEASURED_SIZES:
        of_splits = [panel_f1(cells, genes[:size], seed) for seed in range(5)]
        scores[size] = float(np.mean(of_splits))
    return scores
