"""FSSC with and without ``batch_key``, where batches share all, some or none of their cell types.

python -m benchmarks.fssc_batches             the scenarios that the thresholds were chosen on
python -m benchmarks.fssc_batches reported    those that they were not

``private`` is the mean, over the types that one batch alone has, of the Jaccard index with the best cluster.
"""

import sys

import numpy as np
import pandas as pd

import scglean as sg
from benchmarks.data import load_cells
from benchmarks.harness import save, show
from benchmarks.scoring.clusters import ari, jaccard_indices

B = "CD19+ B"
NK = "CD56+ NK"
MONOCYTE = "CD14+ Monocyte"
PROGENITOR = "CD34+"
HELPER = "CD4+ T Helper2"
CYTOTOXIC = "CD8+ Cytotoxic T"
MEMORY = "CD4+/CD45RO+ Memory"
NAIVE = "CD8+/CD45RA+ Naive Cytotoxic"


def sorted_files(name, types=None):
    """Each type is a batch of its own."""
    adata = load_cells(name)
    if types is not None:
        adata = adata[adata.obs["cell_type"].isin(types)].copy()
    adata.obs["batch"] = adata.obs["cell_type"]
    return adata


def files(name, *contents):
    """Each list of types is a batch. The cells of a type are dealt at random to the batches that list it."""
    adata = load_cells(name)
    rng = np.random.default_rng(0)
    batches = np.full(adata.n_obs, -1)
    for cell_type, rows in adata.obs.groupby("cell_type", observed=True).indices.items():
        holders = [batch for batch, types in enumerate(contents) if cell_type in types]
        if holders:
            batches[rows] = rng.choice(holders, len(rows))
    adata.obs["batch"] = batches.astype(str)
    return adata[batches >= 0].copy()


def private(name, owners):
    """The real batches, with each type of `owners` deleted from all batches but its own."""
    adata = load_cells(name)
    owner = adata.obs["cell_type"].astype(str).map(owners)
    return adata[owner.isna() | (owner == adata.obs["batch"].astype(str))].copy()


def one_sorted(name, batch, cell_type, *, elsewhere):
    """The real batches, of which one keeps a single type. The others keep that type only if `elsewhere`."""
    adata = load_cells(name)
    in_batch = adata.obs["batch"] == batch
    of_type = adata.obs["cell_type"] == cell_type
    return adata[np.where(in_batch, of_type, elsewhere | ~of_type)].copy()


def one_type(name, cell_type):
    """The real batches, with a single type in all."""
    adata = load_cells(name)
    return adata[adata.obs["cell_type"] == cell_type].copy()


def simulated_files():
    adata = sg.datasets.simulate(1200, 500, n_types=3)
    adata.obs["batch"] = adata.obs["cell_type"]
    return adata


ZHENG = "zheng_facs"
KANG = "kang_ifnb"
DING = "ding_pbmc_protocols"
BARON = "baron_human_donors_top2000"
SEGERSTOLPE = "segerstolpe_top2000"
TUNED = {
    "sorted: B, NK": lambda: sorted_files(ZHENG, [B, NK]),
    "sorted: helper, cytotoxic T": lambda: sorted_files(ZHENG, [HELPER, CYTOTOXIC]),
    "sorted: 4 types": lambda: sorted_files(ZHENG, [B, NK, MONOCYTE, HELPER]),
    "sorted: 6 types": lambda: sorted_files(ZHENG, [B, NK, MONOCYTE, PROGENITOR, MEMORY, NAIVE]),
    "sorted: 10 types": lambda: sorted_files(ZHENG),
    "sorted: baron_mouse1": lambda: sorted_files("baron_mouse1"),
    "sorted: young_kidney": lambda: sorted_files("young_kidney_top2000"),
    "sorted: pbmc4k": lambda: sorted_files("pbmc4k_top2000"),
    **{
        f"sorted, pooled: {name}": lambda name=name: sorted_files(name)
        for name in (KANG, DING, BARON, SEGERSTOLPE)
    },
    "sorted: simulated": simulated_files,
    "disjoint: lymphoid, myeloid": lambda: files(ZHENG, [B, NK, HELPER], [MONOCYTE, PROGENITOR]),
    "disjoint: pbmc3k": lambda: files(
        "pbmc3k", ["B", "Naive CD4 T", "CD14+ Mono"], ["NK", "FCGR3A+ Mono", "DC"]
    ),
    "overlap: one type shared": lambda: files(ZHENG, [B, MONOCYTE], [NK, MONOCYTE]),
    "overlap: two types shared": lambda: files(ZHENG, [B, MONOCYTE, NK], [B, MONOCYTE, MEMORY]),
    "private: kang B, NK": lambda: private(KANG, {"B": "CTRL", "B Activated": "CTRL", "NK": "STIM"}),
    "private: kang CD14, CD16": lambda: private(KANG, {"CD14 Mono": "CTRL", "CD16 Mono": "STIM"}),
    "private: kang CD16": lambda: private(KANG, {"CD16 Mono": "STIM"}),
    "private: ding B": lambda: private(DING, {"B cell": "pbmc2_Drop"}),
    "private: baron alpha, beta": lambda: private(BARON, {"alpha": "human2", "beta": "human4"}),
    "private: baron delta, gamma": lambda: private(BARON, {"delta": "human2", "gamma": "human4"}),
    "private: segerstolpe": lambda: private(SEGERSTOLPE, {"beta": "HP1526901T2D", "gamma": "HP1504101T2D"}),
    "one sorted: B, shared": lambda: files(ZHENG, [B, NK, MONOCYTE, HELPER], [B]),
    "one sorted: NK, private": lambda: files(ZHENG, [B, MONOCYTE, HELPER], [NK]),
    "one sorted: baron beta, shared": lambda: one_sorted(BARON, "human4", "beta", elsewhere=True),
    "one sorted: baron beta, private": lambda: one_sorted(BARON, "human4", "beta", elsewhere=False),
    "one sorted: kang CD14, shared": lambda: one_sorted(KANG, "STIM", "CD14 Mono", elsewhere=True),
    "one sorted: ding T, shared": lambda: one_sorted(DING, "pbmc1_Drop", "Cytotoxic T cell", elsewhere=True),
    "one sorted: ding T, private": lambda: one_sorted(
        DING, "pbmc1_Drop", "Cytotoxic T cell", elsewhere=False
    ),
    "replicates: B, B, NK, NK": lambda: files(ZHENG, [B], [B], [NK], [NK]),
    "replicates: baron beta": lambda: one_type(BARON, "beta"),
    "replicates: simulated": lambda: sg.datasets.simulate(1000, 400, n_types=1, n_batches=3),
    "whole: simulated, 4 batches": lambda: sg.datasets.simulate(2000, 500, n_batches=4),
    "whole: simulated, weak": lambda: sg.datasets.simulate(2000, 1000, signal=0.5, dropout=0.3, n_batches=2),
    "whole: simulated, 30 batches": lambda: sg.datasets.simulate(600, 500, n_batches=30, batch_effect=2),
    "whole: simulated, 200 batches": lambda: sg.datasets.simulate(3000, 500, n_batches=200),
    **{
        f"whole: {name}": lambda name=name: load_cells(name)
        for name in (KANG, DING, BARON, SEGERSTOLPE, "tian_rnamix_protocols")
    },
}
REPORTED = {
    **{
        f"sorted: {name}": lambda name=name: sorted_files(name)
        for name in ("stoeckius_hashing", "gambardella_cell_lines", "jaitin_facs", "cerebellum_nuclei")
    },
    "sorted: onek1k_donors": lambda: sorted_files("onek1k_donors"),
    **{
        f"whole: {name}": lambda name=name: load_cells(name)
        for name in ("onek1k_donors", "packer_worm_embryo", "riemondy_lung_top2000")
    },
}


def score(adata, batches):
    """Fit with these batches, and score the clusters against the cell types."""
    model = sg.FSSC().fit(adata.X, batches=batches)
    n_holders = (pd.crosstab(adata.obs["cell_type"].to_numpy(), adata.obs["batch"].to_numpy()) > 0).sum(
        axis=1
    )
    best_matches = jaccard_indices(adata, model.labels_).max(axis=1)
    return {
        "ari": ari(adata, model.labels_),
        "private": best_matches[n_holders == 1].mean(),
        "clusters": model.labels_.max() + 1,
        "uncorrected": len(model.uncorrected_batches_),
    }


def compare(scenarios):
    """Score each scenario with its batches and without."""
    for name, build in scenarios.items():
        adata = build()
        with_batches = score(adata, adata.obs["batch"].to_numpy())
        without = score(adata, None)
        yield {
            "scenario": name,
            **with_batches,
            "ari_without": without["ari"],
            "private_without": without["private"],
        }


if __name__ == "__main__":
    show(save("fssc_batches", compare(REPORTED if sys.argv[1:] == ["reported"] else TUNED)))
