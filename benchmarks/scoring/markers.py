"""The score of each type's own markers, and Wilcoxon's test as the baseline for markers and panels."""

from itertools import chain

import numpy as np
import pandas as pd
import scanpy as sc
from sklearn.metrics import average_precision_score

from benchmarks.scoring.cells import log_normalised, split, total_counts

#: How many of each type's markers are scored.
N_MARKERS = 3


def marker_precision(adata, find_markers):
    """Measure how well each type's first three markers, each alone, pick out its held-out cells.

    ``find_markers`` is handed the training cells, and gives a list of genes for each type. The
    score is the mean average precision, and a missing marker scores 0.
    """
    train, test = split(adata)
    markers = find_markers(adata[train].copy())
    held_out = adata[test]
    library_sizes = np.maximum(total_counts(held_out.X, axis=1), 1)
    truth = held_out.obs["cell_type"].astype(str).to_numpy()
    cell_types = np.unique(truth)
    total = 0.0
    for cell_type in cell_types:
        for gene in markers.get(cell_type, ())[:N_MARKERS]:
            expression = held_out[:, gene].X.toarray().ravel() / library_sizes
            total += average_precision_score(truth == cell_type, expression)
    return total / (N_MARKERS * len(cell_types))


def wilcoxon_markers(train):
    """Give each cell type's ten best markers by Wilcoxon's test."""
    logged = log_normalised(train)
    sc.tl.rank_genes_groups(logged, "cell_type", method="wilcoxon", n_genes=10)
    return pd.DataFrame(logged.uns["rank_genes_groups"]["names"]).to_dict("list")


def in_turns(names):
    """List each group's best marker, then each one's second best, and so on, with no gene twice.

    ``names`` is scanpy's record array, with a row for each rank and a field for each group.
    """
    genes = chain.from_iterable(names.tolist())
    return list(dict.fromkeys(genes))


def wilcoxon_ranking(logged, groupby):
    """Rank the genes of log-normalised cells, taking the groups' Wilcoxon markers in turns."""
    sc.tl.rank_genes_groups(logged, groupby, method="wilcoxon", n_genes=200)
    return in_turns(logged.uns["rank_genes_groups"]["names"])


def labelled_wilcoxon(train):
    """Rank genes by the true cell types, as the baseline for selectors that are given them."""
    return wilcoxon_ranking(log_normalised(train), "cell_type")
