"""COSG, mRMR and MultiSURF. Needs cosg, mrmr-selection and skrebate beside scglean.

python -m benchmarks.peers.markers_and_filters cosg|mrmr_cells|mrmr_bulk|multisurf [data set ...]
"""

import sys

import cosg
import numpy as np
import pandas as pd
from mrmr import mrmr_classif
from skrebate import MultiSURF

from benchmarks.clearf_bulk import auc_rows, show_method_means
from benchmarks.data import cell_sets, load_cells
from benchmarks.harness import chosen_parts, save, set_means, show
from benchmarks.scoring.bulk import BULK_SIZES
from benchmarks.scoring.cells import log_normalised, training_cells, variable_genes
from benchmarks.scoring.markers import in_turns
from benchmarks.scoring.panels import PANEL_SIZES
from benchmarks.supervised_cells import f1_scores

MRMR_SIZES = (10, 20, 25, 50)


def cosg_ranking(train):
    """Take the types' COSG markers in turns."""
    logged = log_normalised(train)
    cosg.cosg(logged, groupby="cell_type", key_added="cosg", n_genes_user=max(PANEL_SIZES))
    return in_turns(logged.uns["cosg"]["names"])


def mrmr(values, labels, n_genes):
    """Run the package's own loop and defaults, with its Pearson correlations from one matrix product."""
    z_scores = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)

    def correlation(target_column, features, X):
        correlations = z_scores[:, target_column] @ z_scores / len(z_scores)
        return pd.Series(correlations[features], index=features)

    options = {"redundancy": correlation, "n_jobs": 1, "show_progress": False}
    return np.array(mrmr_classif(pd.DataFrame(values), pd.Series(labels), n_genes, **options))


def mrmr_ranking(train):
    """Run mRMR on the 2,000 most variable genes."""
    logged = log_normalised(train)[:, variable_genes(train)]
    labels = logged.obs["cell_type"].cat.codes.to_numpy()
    columns = mrmr(logged.X.toarray(), labels, max(MRMR_SIZES))
    return list(logged.var_names[columns])


def f1_rows(rank, sizes, names):
    """Score a peer on the named single-cell sets, by default on all."""
    for name in names or cell_sets():
        adata = load_cells(name)
        ranking = rank(training_cells(adata))
        yield {"data": name, **f1_scores(adata, ranking, sizes)}


CELL_PEERS = {"cosg": (cosg_ranking, PANEL_SIZES), "mrmr_cells": (mrmr_ranking, MRMR_SIZES)}
BULK_PEERS = {
    "mrmr_bulk": lambda values, labels: mrmr(values, labels, max(BULK_SIZES)),
    "multisurf": lambda values, labels: MultiSURF().fit(values, labels).top_features_,
}

if __name__ == "__main__":
    names = sys.argv[2:]
    for peer in chosen_parts(sys.argv[1:2], CELL_PEERS | BULK_PEERS):
        if peer in CELL_PEERS:
            rank, sizes = CELL_PEERS[peer]
            table = save(peer, f1_rows(rank, sizes, names))
            show(set_means(table), peer)
        else:
            table = save(peer, auc_rows({peer: BULK_PEERS[peer]}, repeats=1, names=names))
            show_method_means(table, peer)
