"""The FSSC paper's experiments, on 4,000 cells by 1,000 genes, with five repeats each.

python -m benchmarks.fssc_simulations          the default schedule
python -m benchmarks.fssc_simulations paper    the two schedules on one small simulation
"""

import sys
import time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score

import scglean as sg
from benchmarks.harness import chosen_parts, save, show
from benchmarks.scoring.cells import log_normalised
from benchmarks.scoring.clusters import ari, matching_cells, scaled_pca
from scglean.estimators.fssc import FastSchedule

#: The number of types that ``sg.datasets.simulate`` makes by default.
N_TYPES = 4
USUAL = {"signal": 0.4, "dropout": 0.34}
WEAK = USUAL | {"signal": 0.32}
#: The arguments of the simulation, and those of `fit_and_score`. With fewer or more informative genes,
#: the total signal stays the same.
EXPERIMENTS = {
    "usual": (USUAL, {}),
    "dropout 26%": (USUAL | {"dropout": 0.26}, {}),
    "dropout 44%": (USUAL | {"dropout": 0.44}, {}),
    "weak signal": (WEAK, {}),
    "strong signal": (USUAL | {"signal": 0.5}, {}),
    "5% informative": (USUAL | {"informative": 0.05, "signal": 0.4 * 2**0.5}, {}),
    "15% informative": (USUAL | {"informative": 0.15, "signal": 0.4 / 1.5**0.5}, {}),
    "weak signal, two stages": (WEAK, {"two_stages": True}),
    "dropout 44%, NB": (USUAL | {"dropout": 0.44}, {"likelihood": "nb"}),
    "no dropout": ({"signal": 0.3}, {}),
    "no dropout, NB": ({"signal": 0.3}, {"likelihood": "nb"}),
    "K = 6": (USUAL, {"n_clusters": 6}),
    "K = 8": (USUAL, {"n_clusters": 8}),
    "K unknown": (USUAL, {"n_clusters": None}),
}


def k_means_ari(adata, genes):
    """Score PCA and k-means on these genes, as the baseline."""
    components = scaled_pca(log_normalised(adata).X[:, genes])
    labels = KMeans(N_TYPES, n_init=5, random_state=0).fit_predict(components)
    return ari(adata, labels)


def fit_and_score(adata, seed, n_clusters=N_TYPES, two_stages=False, **arguments):
    """Score FSSC's clusters against the types, and its genes against the planted ones.

    With ``two_stages``, genes are selected without the clustering loss, and the cells then clustered on them.
    """
    start = time.process_time()
    if two_stages:
        model = sg.FSSC(n_clusters, random_state=seed, schedule=FastSchedule(gamma=0)).fit(adata.X)
        labels = sg.FSSC(n_clusters, random_state=seed).fit(adata.X, mask=model.get_support()).labels_
    else:
        model = sg.FSSC(n_clusters, random_state=seed, **arguments).fit(adata.X)
        labels = model.labels_
    is_selected = model.get_support()
    is_planted = adata.var["informative"].to_numpy()
    ranks = np.full(adata.n_vars, adata.n_vars)
    ranks[model.ranking_] = np.arange(len(model.ranking_))
    return {
        "ari": ari(adata, labels),
        "accuracy": matching_cells(labels, adata.obs["cell_type"]).mean(),
        "auc": roc_auc_score(is_planted, -ranks),
        "precision": is_planted[is_selected].mean(),
        "recall": is_selected[is_planted].mean(),
        "cpu_seconds": time.process_time() - start,
    }


def experiments():
    """Run each of ``EXPERIMENTS`` with five seeds."""
    for seed in range(5):
        for name, (simulation, arguments) in EXPERIMENTS.items():
            adata = sg.datasets.simulate(**simulation, random_state=seed)
            row = {"experiment": name, **fit_and_score(adata, seed, **arguments)}
            if name == "weak signal":
                row["pca_all_genes"] = k_means_ari(adata, slice(None))
                row["pca_true_genes"] = k_means_ari(adata, adata.var["informative"].to_numpy())
            yield row


def schedules():
    """Compare the two schedules on data that are small enough for the paper's."""
    adata = sg.datasets.simulate(512, 120, informative=0.2, signal=1.2, dropout=0.2)
    for schedule in ("fast", "paper"):
        for seed in range(5):
            yield {"schedule": schedule, **fit_and_score(adata, seed, schedule=schedule)}


if __name__ == "__main__":
    if "paper" in chosen_parts(sys.argv[1:] or ["default"], ["default", "paper"]):
        table = save("fssc_schedules", schedules())
        show(table.groupby("schedule").agg(["mean", "min", "max"]).T)
    else:
        table = save("fssc_simulations", experiments())
        show(table.groupby("experiment", sort=False).mean())
