"""Does imputation invent correlations, differences between random groups, or absent markers?

python -m benchmarks.scsdae_inventions [METHOD ...]      (MAGIC needs magic-impute)
python -m benchmarks.scsdae_inventions lacking           (genes that a donor or condition lacks)
python -m benchmarks.scsdae_inventions cost              (what bounding those does to the scores)

A method takes an AnnData of counts, and gives dense log-normalised values of the same shape.
"""

import sys
from functools import partial

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import scglean as sg
from benchmarks.data import cell_sets, load_cells
from benchmarks.harness import chosen_parts, save, show, show_set_means
from benchmarks.scoring.cells import log_normalised, total_counts, unlabelled, variable_genes
from benchmarks.scoring.imputation import imputation_scores, magic_estimate, split_molecules

N_CELLS = 2000
N_GENES = 1000
N_TYPES = 4
#: Only the first genes may differ between the simulated types. The others stay independent.
N_TYPED_GENES = N_GENES // 2
#: The mean counts of each type's markers, in that type. The markers are the very first genes.
MARKER_LEVELS = np.geomspace(0.2, 20, 10)
N_MARKERS = N_TYPES * len(MARKER_LEVELS)
N_SPLITS = 5
#: The mean counts of the genes that are planted in some donors.
PLANTED_LEVELS = np.array([0.05, 0.2, 1, 5, 20])


def not_imputed(adata):
    return log_normalised(adata).X.toarray()


def scsdae(adata, **arguments):
    result = sg.pp.scsdae_impute(adata, progress=False, copy=True, **arguments)
    return result.layers["scsdae"].toarray()


def magic(adata):
    is_expressed = total_counts(adata.X, axis=0) > 0
    values = np.zeros(adata.shape)
    values[:, is_expressed] = magic_estimate(adata[:, is_expressed])
    median_depth = np.median(total_counts(adata.X, axis=1))
    return np.log1p(values / values.sum(axis=1, keepdims=True) * median_depth)


METHODS = {
    "input": not_imputed,
    "default": scsdae,
    "all": partial(scsdae, replace="all"),
    "no_fallback": partial(scsdae, fallback=False),
    "magic": magic,
    "paper": partial(scsdae, schedule="paper"),
}


def simulate(with_types):
    """Give negative binomial counts, and each cell's type, which has no effect unless ``with_types``."""
    rng = np.random.default_rng(0)
    rates = np.tile(rng.lognormal(-2, 1.4, N_GENES), (N_TYPES, 1))
    cell_types = rng.integers(N_TYPES, size=N_CELLS)
    if with_types:
        log_fold_changes = rng.normal(0, 0.8, (N_TYPES, N_TYPED_GENES))
        is_changed = rng.random((N_TYPES, N_TYPED_GENES)) < 0.3
        rates[:, :N_TYPED_GENES] *= np.exp(log_fold_changes * is_changed)
        rates[:, :N_MARKERS] = np.kron(np.eye(N_TYPES), MARKER_LEVELS)
    size_factors = rng.lognormal(0, 0.4, (N_CELLS, 1))
    means = rates[cell_types] * size_factors
    overdispersion = rng.gamma(3, 1 / 3, means.shape)
    return rng.poisson(means * overdispersion), cell_types


def shuffled(name):
    """Give a real set's variable genes, each shuffled over the cells by itself."""
    adata = load_cells(name)
    counts = adata.X[:, variable_genes(adata)].toarray()
    return np.random.default_rng(0).permuted(counts, axis=0)


def correlated_pairs(values):
    """Give the share of gene pairs with |r| above 0.3."""
    correlations = np.nan_to_num(np.corrcoef(values.T))
    pairs = np.triu_indices_from(correlations, 1)
    return np.mean(np.abs(correlations[pairs]) > 0.3)


def false_calls(values):
    """Give the share of genes that Wilcoxon calls between random halves at 5% FDR, over several splits."""
    adata = ad.AnnData(values.astype(np.float32))
    shares = []
    for seed in range(N_SPLITS):
        halves = np.random.default_rng(seed).choice(["a", "b"], len(values))
        adata.obs["half"] = pd.Categorical(halves)
        sc.tl.rank_genes_groups(adata, "half", groups=["a"], method="wilcoxon")
        adjusted_p_values = adata.uns["rank_genes_groups"]["pvals_adj"]["a"]
        shares.append(np.mean(adjusted_p_values < 0.05))
    return np.mean(shares)


def marker_leak(values, cell_types):
    """Give the highest level of a marker in a type that lacks it, as a share of its level in its own."""
    means = pd.DataFrame(values[:, :N_MARKERS]).groupby(cell_types).mean().to_numpy()
    is_own = np.kron(np.eye(N_TYPES), np.ones(len(MARKER_LEVELS)))
    in_own_type = (means * is_own).max(axis=0)
    in_other_types = (means * (1 - is_own)).max(axis=0)
    return np.max(in_other_types / in_own_type)


def inventions(methods):
    """Look for structure in imputed genes that have none."""
    independent, _ = simulate(with_types=False)
    typed, cell_types = simulate(with_types=True)
    data = {"independent": independent, "shuffled": shuffled("pbmc3k"), "types": typed}
    for name, counts in data.items():
        for method in methods:
            adata = ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32))
            values = METHODS[method](adata)
            leak = np.nan
            if name == "types":
                leak = marker_leak(values, cell_types)
                values = values[:, N_TYPED_GENES:]
            pairs = correlated_pairs(values)
            yield {"data": name, "method": method, "pairs": pairs, "calls": false_calls(values), "leak": leak}


def planted(adata, donors, is_lacking, ambient=0.0):
    """Make a case by adding genes, of which the ``is_lacking`` cells have only the ``ambient`` share."""
    size_factors = total_counts(adata.X, axis=1) / adata.X.sum() * adata.n_obs
    shares = np.where(is_lacking, ambient, 1)
    means = size_factors[:, None] * PLANTED_LEVELS * shares[:, None]
    new_counts = np.random.default_rng(0).poisson(means)
    result = ad.AnnData(sparse.hstack([adata.X, new_counts], format="csr", dtype=np.float32))
    result.obs["donor"] = donors
    return result, is_lacking, list(result.var_names[adata.n_vars :])


def lacking_cases():
    """Yield each case's name, with its data, the cells that lack some genes, and those genes."""
    pbmc = load_cells("pbmc3k")
    cells = np.random.default_rng(1).permutation(pbmc.n_obs)
    yield "one of 2 donors", planted(pbmc, cells % 2, cells % 2 == 0)
    yield "the same, 1% ambient", planted(pbmc, cells % 2, cells % 2 == 0, ambient=0.01)
    yield "9 of 10 donors, 1% ambient", planted(pbmc, cells % 10, cells % 10 > 0, ambient=0.01)
    yield "a donor of 5 cells", planted(pbmc, np.where(cells < 5, 2, cells % 2), cells < 5)
    yield "100 of 200 donors", planted(pbmc, cells % 200, cells % 2 == 0)
    yield "500 of 1,000 donors", planted(pbmc, cells % 1000, cells % 2 == 0)
    yield "one of 200 donors", planted(pbmc, cells % 200, cells % 200 == 0)

    onek1k = load_cells("onek1k_donors")
    donors = onek1k.obs["batch"].to_numpy()
    of_one_sex = (onek1k.obs["sex"] == 1).to_numpy()
    yield "one sex of onek1k_donors", planted(onek1k, donors, of_one_sex, ambient=0.01)

    kang = load_cells("kang_ifnb")
    for condition in kang.obs["batch"].unique():
        is_lacking = (kang.obs["batch"] == condition).to_numpy()
        own_means = np.asarray(kang.X[is_lacking].mean(axis=0)).ravel()
        other_means = np.asarray(kang.X[~is_lacking].mean(axis=0)).ravel()
        genes = list(kang.var_names[(own_means < 0.015 * other_means) & (other_means > 0.02)])
        yield f"kang_ifnb {condition}, {len(genes)} real genes", (kang, is_lacking, genes)


def lacking_genes():
    """Measure each gene's mean in the cells that lack it, as a share of its mean in the others."""
    for case, (adata, is_lacking, genes) in lacking_cases():
        methods = {
            "input": not_imputed,
            "no columns": partial(scsdae, include=genes, sample_keys=None),
            "default": partial(scsdae, include=genes),
            "all": partial(scsdae, include=genes, replace="all"),
        }
        for method, impute in methods.items():
            values = impute(adata)[:, adata.var_names.get_indexer(genes)]
            leaks = values[is_lacking].mean(axis=0) / values[~is_lacking].mean(axis=0)
            row = {"case": case, "method": method, "highest": leaks.max(), "over 5%": (leaks > 0.05).sum()}
            if len(genes) == len(PLANTED_LEVELS):
                row |= dict(zip(PLANTED_LEVELS, leaks, strict=True))
            yield row


def cost_of_bounds():
    """Give the imputation scores of the sets that have batches, without and with that column."""
    methods = {"no columns": partial(scsdae, sample_keys=None), "default": scsdae}
    for name in cell_sets():
        adata = load_cells(name)
        if "batch" not in adata.obs:
            continue
        seen, hidden = split_molecules(adata)
        for method, impute in methods.items():
            estimate = np.expm1(impute(unlabelled(seen)))
            yield {"data": name, "method": method, **imputation_scores(seen, hidden, estimate)}


if __name__ == "__main__":
    if sys.argv[1:] == ["lacking"]:
        show(save("scsdae_lacking", lacking_genes()))
    elif sys.argv[1:] == ["cost"]:
        show_set_means(save("scsdae_bounds", cost_of_bounds()), by="method", decimals=4)
    else:
        methods = chosen_parts(sys.argv[1:], METHODS)
        show(save("scsdae_inventions", inventions(methods)), decimals=5)
