"""Label transfer to real imaging assays and other batches, what it refuses, and its cost at a million cells.

python -m benchmarks.annotate [assays] [batches] [foreign] [one_type] [million]

``sc.tl.ingest`` of scanpy 1.11 needs pynndescent below 0.6. Run ``million`` on a quiet machine.
"""

import sys

import anndata as ad
import numpy as np
import scanpy as sc
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import scglean as sg
from benchmarks.data import cell_sets, load_cells, load_pair, spatial_pairs
from benchmarks.harness import chosen_parts, save, seconds_of, set_means, show
from benchmarks.processes import in_new_process, peak_megabytes, reset_peak_memory
from benchmarks.scoring.annotation import as_query, ceiling_f1, centroid_labels, known_cells, label_scores
from benchmarks.scoring.cells import log_normalised
from benchmarks.scoring.classifier import logistic_regression, macro_f1

SEEDS = (0, 1, 2)
#: Of a set with more batches, so many are labelled.
MAX_BATCHES = 8
#: A type is labelled alone if it has so many cells.
MIN_TYPE_SIZE = 100


def annotated(query, reference, **options):
    """Give the query's ``obs`` after ``annotate``, or None if the query was refused."""
    try:
        return sg.tl.annotate(query, reference, groupby="cell_type", copy=True, progress=False, **options).obs
    except ValueError:
        return None


def logistic_labels(model, reference, query):
    """Label the query by a logistic regression on the reference's log-normalised values."""
    return model.fit(reference.X.toarray(), reference.obs["cell_type"]).predict(query.X.toarray())


def ingest_labels(reference, query):
    """Label the query by ``sc.tl.ingest``, from log-normalised values."""
    reference = _dense(reference)
    query = _dense(query)
    sc.pp.pca(reference, n_comps=30)
    sc.pp.neighbors(reference)
    sc.tl.ingest(query, reference, obs="cell_type", embedding_method="pca")
    return query.obs["cell_type"]


def _dense(adata):
    return ad.AnnData(adata.X.toarray(), obs=adata.obs, var=adata.var[[]])


def _variable_genes(logged):
    """Flag up to 2,000 genes by scanpy's default method."""
    if logged.n_vars <= 2000:
        return np.ones(logged.n_vars, dtype=bool)
    return sc.pp.highly_variable_genes(logged, n_top_genes=2000, inplace=False)["highly_variable"].to_numpy()


def assays():
    """Label each imaging assay from its reference, with every shared gene."""
    for name in spatial_pairs():
        spatial, reference = load_pair(name)
        centroid = label_scores(spatial, reference, *centroid_labels(as_query(spatial), reference))
        beside = {"centroid_f1": centroid["f1"], "ceiling_f1": ceiling_f1(spatial)}
        is_known, _ = known_cells(spatial)
        for seed in SEEDS:
            obs = annotated(as_query(spatial), reference, random_state=seed)
            scores = label_scores(spatial, reference, obs["predicted"], obs["predicted_foreignness"])
            scores["overconfidence"] = obs["predicted_confidence"][is_known].mean() - scores["accuracy"]
            unplaced = annotated(as_query(spatial), reference, random_state=seed, spatial_key=None)
            scores["f1_without_positions"] = label_scores(spatial, reference, unplaced["predicted"])["f1"]
            yield {"data": name} | scores | beside


def batches():
    """Label each batch from the others, and score the types that those have. A refusal scores 0."""
    for name in cell_sets():
        adata = load_cells(name)
        if "batch" not in adata.obs:
            continue
        logged = log_normalised(adata, target_sum=1e4)
        for batch in adata.obs["batch"].unique()[:MAX_BATCHES]:
            is_query = (adata.obs["batch"] == batch).to_numpy()
            reference = adata[~is_query].copy()
            truth = adata.obs["cell_type"].to_numpy(dtype=str)[is_query]
            is_scored = np.isin(truth, reference.obs["cell_type"].astype(str))
            genes = _variable_genes(logged[~is_query])
            peer_inputs = logged[~is_query][:, genes], logged[is_query][:, genes]
            obs = annotated(adata[is_query], reference)
            labels = {
                "annotate": np.full(len(truth), "") if obs is None else obs["predicted"],
                "logistic": logistic_labels(LogisticRegression(max_iter=1000), *peer_inputs),
                "logistic_scaled": logistic_labels(logistic_regression(), *peer_inputs),
                "ingest": ingest_labels(*peer_inputs),
            }
            unknown = np.mean(labels["annotate"][is_scored] == "unknown")
            row = {"data": name, "refused": obs is None, "known_called_unknown": unknown}
            for method, found in labels.items():
                row[method] = macro_f1(truth[is_scored], np.asarray(found, dtype=str)[is_scored])
            yield row


def foreign():
    """Label cells of other tissues and species from blood."""
    reference = load_cells("pbmc3k")
    mouse = load_cells("baron_mouse1")
    in_capitals = mouse.copy()
    in_capitals.var_names = mouse.var_names.str.upper()
    sorted_cells = load_cells("zheng_facs")
    queries = {
        "mouse pancreas": mouse,
        "mouse pancreas, with symbols in capitals": in_capitals,
        "human pancreas": load_cells("baron_human_donors_top2000"),
        "sorted CD34+ cells": sorted_cells[sorted_cells.obs["cell_type"] == "CD34+"],
    }
    for name, query in queries.items():
        obs = annotated(query, reference)
        unknown = np.nan if obs is None else np.mean(obs["predicted"] == "unknown")
        yield {"data": name, "refused": obs is None, "unknown": unknown}


def one_type():
    """Label each type of each assay alone, and compare with its labels within the whole."""
    for name in spatial_pairs():
        spatial, reference = load_pair(name)
        query = as_query(spatial)
        within_whole = annotated(query, reference)["predicted"].to_numpy(dtype=str)
        for rows in spatial.obs.groupby("cell_type", observed=True).indices.values():
            if len(rows) < MIN_TYPE_SIZE:
                continue
            obs = annotated(query[rows], reference)
            kept = (
                np.nan if obs is None else np.mean(obs["predicted"].to_numpy(dtype=str) == within_whole[rows])
            )
            yield {
                "data": name,
                "types": 1,
                "refused": obs is None,
                "kept": kept >= 0.9,
                "changed": kept < 0.9,
            }


def measure_section(n_cells):
    """Time a section of 500 genes: ``young_kidney_top2000``'s cells, thinned, at random positions."""
    rng = np.random.default_rng(0)
    cells = load_cells("young_kidney_top2000")
    reference = cells[:, np.sort(np.argsort(-cells.X.getnnz(axis=0))[:500])].copy()
    counts = sparse.csr_matrix(reference.X, dtype=np.float32)[rng.integers(cells.n_obs, size=n_cells)]
    for part in np.array_split(counts.data, 100):
        part[:] = rng.binomial(part.astype(int), 0.8)
    counts.eliminate_zeros()
    query = ad.AnnData(counts, var=reference.var[[]], obsm={"spatial": rng.random((n_cells, 2))})
    reset_peak_memory()
    seconds = seconds_of(sg.tl.annotate, query, reference, progress=False)
    genes_per_cell = counts.nnz / n_cells
    return {"seconds": seconds, "peak_mb": peak_megabytes(), "genes_per_cell": genes_per_cell}


def million():
    """Time the first call in a new process. The peak memory includes the query."""
    for n_cells in (100_000, 1_000_000):
        yield {"data": f"{n_cells:,} cells"} | in_new_process(measure_section, n_cells)


PARTS = {"assays": assays, "batches": batches, "foreign": foreign, "one_type": one_type, "million": million}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], PARTS):
        table = save(f"annotate_{part}", PARTS[part]())
        if part in ("assays", "batches"):
            show(set_means(table), part)
        else:
            show(table.groupby("data", sort=False).sum(min_count=1), part)
