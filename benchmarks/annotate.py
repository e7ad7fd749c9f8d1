"""Label transfer to held-out cells in another assay, and types that the reference lacks.

python -m benchmarks.annotate [transfer] [unknown] [batches]

``sc.tl.ingest`` of scanpy 1.11 needs pynndescent below 0.6.
"""

import sys

import anndata as ad
import numpy as np
import scanpy as sc
from scipy import sparse

import scglean as sg
from benchmarks.data import cell_sets, load_cells
from benchmarks.harness import chosen_parts, save, set_means, show
from benchmarks.scoring.cells import log_normalised, split
from benchmarks.scoring.classifier import logistic_regression, macro_f1
from benchmarks.scoring.panels import panel_f1

SEEDS = (0, 1, 2)
#: Each data set's types that are, one at a time, taken out of the reference.
REMOVED_TYPES = {
    "pbmc3k": ("B", "CD14+ Mono", "NK", "Memory CD4 T"),
    "baron_mouse1": ("ductal", "endothelial"),
}


def in_another_assay(adata, seed):
    """Thin to half, with log-normal efficiencies (σ = 0.7), and move 5% of the molecules to another cell."""
    rng = np.random.default_rng(seed)
    original = adata.X.toarray().astype(int)
    efficiencies = 0.5 * rng.lognormal(0, 0.7, adata.n_vars)
    kept = rng.binomial(original, np.minimum(efficiencies, 1))
    gained = rng.poisson(original * np.maximum(efficiencies - 1, 0))
    counts = kept + gained
    spilt = rng.binomial(counts, 0.05)
    received = spilt[rng.permutation(adata.n_obs)]
    return ad.AnnData(sparse.csr_matrix(counts - spilt + received), obs=adata.obs, var=adata.var[[]])


def design_panel(reference):
    """Store a panel of 50 genes in the reference, and give its genes."""
    sg.tl.design_panel(reference, 50, groupby="cell_type")
    return sg.get.genes(reference, "panel")


def logistic_labels(reference, query):
    """Label the query by a logistic regression that was trained on the reference."""
    model = logistic_regression().fit(np.log1p(reference.X.toarray()), reference.obs["cell_type"])
    return model.predict(np.log1p(query.X.toarray()))


def ingest_labels(reference, query):
    """Label the query by ``sc.tl.ingest``."""
    reference = _prepared_for_ingest(reference)
    query = _prepared_for_ingest(query)
    sc.pp.pca(reference, n_comps=30)
    sc.pp.neighbors(reference)
    sc.tl.ingest(query, reference, obs="cell_type", embedding_method="pca")
    return query.obs["cell_type"]


def _prepared_for_ingest(adata):
    dense = ad.AnnData(adata.X.toarray(), obs=adata.obs, var=adata.var[[]])
    return log_normalised(dense, target_sum=100)


def calibration_error(confidence, is_right):
    """Give the mean gap between confidence and accuracy, in ten bins of confidence."""
    bins = np.minimum(10 * confidence, 9).astype(int)
    gaps = np.bincount(bins, weights=confidence - is_right)
    return np.abs(gaps).sum() / len(is_right)


def transfer():
    """Label held-out cells of every set, as another assay would measure them."""
    for name in cell_sets():
        adata = load_cells(name)
        train, test = split(adata)
        reference = adata[train].copy()
        truth = adata.obs["cell_type"].to_numpy(dtype=str)[test]
        genes = design_panel(reference)
        for seed in SEEDS:
            measured = in_another_assay(adata[:, genes], seed)
            query = measured[test]
            obs = sg.tl.annotate(query, reference, random_state=seed, copy=True).obs
            labels = obs["predicted"].to_numpy(dtype=str)
            is_labelled = labels != "unknown"
            is_right = (labels == truth)[is_labelled]
            confidence = obs["predicted_confidence"].to_numpy()[is_labelled]
            yield {
                "data": name,
                "trained_on_shifted": panel_f1(measured, genes),
                "annotate": macro_f1(truth, labels),
                "logistic": macro_f1(truth, logistic_labels(reference[:, genes], query)),
                "ingest": macro_f1(truth, ingest_labels(reference[:, genes], query)),
                "unknown": 1 - is_labelled.mean(),
                "calibration_error": calibration_error(confidence, is_right),
                "overconfidence": (confidence - is_right).mean(),
            }


def unknown():
    """Count the cells that are called unknown when the reference lacks a type."""
    for name, cell_types in REMOVED_TYPES.items():
        for cell_type in cell_types:
            yield from _without_type(name, cell_type)


def _without_type(name, cell_type):
    """Remove the type before the panel is designed, so that no gene was chosen to show it."""
    adata = load_cells(name)
    train, test = split(adata)
    is_removed = (adata.obs["cell_type"] == cell_type).to_numpy()
    reference = adata[train[~is_removed[train]]].copy()
    held_out = adata[test][:, design_panel(reference)].copy()
    for seed in SEEDS:
        queries = {"same": held_out, "shifted": in_another_assay(held_out, seed)}
        for assay, query in queries.items():
            sg.tl.annotate(query, reference, random_state=seed)
            is_unknown = (query.obs["predicted"] == "unknown").to_numpy()
            yield {
                "data": f"{name}, {cell_type}, {assay}",
                "its_cells": is_unknown[is_removed[test]].mean(),
                "others": is_unknown[~is_removed[test]].mean(),
            }


def batches():
    """Label across real shifts: one donor or condition is the reference, and the other is the query."""
    for name in ("baron_human_donors_top2000", "kang_ifnb"):
        adata = load_cells(name)
        for batch in adata.obs["batch"].unique():
            reference = adata[adata.obs["batch"] != batch].copy()
            query = adata[adata.obs["batch"] == batch]
            genes = design_panel(reference)
            truth = query.obs["cell_type"].to_numpy(dtype=str)
            labels = sg.tl.annotate(query, reference, copy=True).obs["predicted"].to_numpy(dtype=str)
            yield {
                "data": f"{name}, to {batch}",
                "annotate": macro_f1(truth, labels),
                "logistic": macro_f1(truth, logistic_labels(reference[:, genes], query[:, genes])),
                "unknown": np.mean(labels == "unknown"),
            }


PARTS = {"transfer": transfer, "unknown": unknown, "batches": batches}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], PARTS):
        table = save(f"annotate_{part}", PARTS[part]())
        if part == "transfer":
            means = set_means(table)
        else:  # These rows are cases made from tuned sets, so they have a single mean.
            means = table.groupby("data").mean()
            means.loc["mean"] = means.mean()
        show(means, part)
