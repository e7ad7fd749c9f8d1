"""Does imputation invent correlations, differences between random groups, or absent markers?

python -m benchmarks.scsdae_inventions [METHOD ...]      (MAGIC needs magic-impute)
python -m benchmarks.scsdae_inventions lacking           (genes that a donor or condition lacks)
python -m benchmarks.scsdae_inventions cost              (what bounding those does to the scores)
"""

import sys

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import scglean as sg
from benchmarks.harness import CELL_SETS, load_cells, save, yardstick

N_CELLS, N_GENES, N_TYPES = 2000, 1000, 4
#: Mean counts of each type's markers, in that type.
MARKER_LEVELS = np.geomspace(0.2, 20, 10)
N_MARKERS = N_TYPES * len(MARKER_LEVELS)
N_SPLITS = 5
#: Mean counts of the genes that are planted in some donors.
PLANTED_LEVELS = np.array([0.05, 0.2, 1, 5, 20])


def simulate(with_types):
    """Negative binomial counts. With types, the second half of the genes is still independent."""
    rng = np.random.default_rng(0)
    rates = np.tile(rng.lognormal(-2, 1.4, N_GENES), (N_TYPES, 1))
    types = rng.integers(N_TYPES, size=N_CELLS)
    if with_types:
        shape = (N_TYPES, N_GENES // 2)
        rates[:, : N_GENES // 2] *= np.exp(rng.normal(0, 0.8, shape) * (rng.random(shape) < 0.3))
        rates[:, :N_MARKERS] = np.kron(np.eye(N_TYPES), MARKER_LEVELS)
    means = rates[types] * rng.lognormal(0, 0.4, (N_CELLS, 1))
    return rng.poisson(means * rng.gamma(3, 1 / 3, means.shape)), types


def shuffled(name):
    adata = load_cells(name)
    counts = adata.X[:, yardstick.variable_genes(adata)].toarray()
    return np.random.default_rng(0).permuted(counts, axis=0)


def observed(adata):
    return sc.pp.log1p(sc.pp.normalize_total(adata, inplace=False)["X"]).toarray()


def scsdae(**arguments):
    def impute(adata):
        result = sg.pp.scsdae_impute(adata, progress=False, copy=True, **arguments)
        return result.layers["scsdae"].toarray()

    return impute


def magic(adata):
    expressed = np.asarray(adata.X.sum(0)).ravel() > 0
    values = np.zeros(adata.shape)
    values[:, expressed] = yardstick.magic_estimate(adata[:, expressed])
    return np.log1p(values / values.sum(1, keepdims=True) * np.median(np.asarray(adata.X.sum(1))))


METHODS = {
    "input": observed,
    "default": scsdae(),
    "all": scsdae(replace="all"),
    "no_fallback": scsdae(fallback=False),
    "magic": magic,
    "paper": scsdae(schedule="paper"),
}


def correlated_pairs(values):
    """The share of gene pairs with |r| above 0.3."""
    r = np.nan_to_num(np.corrcoef(values.T))
    return np.mean(np.abs(r[np.triu_indices_from(r, 1)]) > 0.3)


def false_calls(values):
    """The share of genes that Wilcoxon calls between random halves at 5% FDR, over several splits."""
    adata, shares = ad.AnnData(values.astype(np.float32)), []
    for seed in range(N_SPLITS):
        adata.obs["half"] = pd.Categorical(np.random.default_rng(seed).choice(["a", "b"], len(values)))
        sc.tl.rank_genes_groups(adata, "half", groups=["a"], method="wilcoxon")
        shares.append(np.mean(adata.uns["rank_genes_groups"]["pvals_adj"]["a"] < 0.05))
    return np.mean(shares)


def marker_leak(values, types):
    """The highest level of a marker in a type that lacks it, as a share of its level in its own."""
    means = np.array([values[types == k, :N_MARKERS].mean(0) for k in range(N_TYPES)])
    own = np.kron(np.eye(N_TYPES), np.ones(len(MARKER_LEVELS)))
    return np.max((means * (1 - own)).max(0) / (means * own).max(0))


def planted(adata, donors, lacking, ambient=0.0):
    """``adata`` with further genes, of which the ``lacking`` cells have only the ``ambient`` share."""
    depth = np.asarray(adata.X.sum(1)) / adata.X.sum() * adata.n_obs
    means = depth * PLANTED_LEVELS * np.where(lacking, ambient, 1)[:, None]
    counts = sparse.hstack([adata.X, np.random.default_rng(0).poisson(means)], format="csr", dtype=np.float32)
    result = ad.AnnData(counts)
    result.obs["donor"] = donors
    return result, lacking, list(result.var_names[adata.n_vars :])


def lacking_cases():
    """Each case's name, and its data, the cells that lack some genes, and those genes."""
    pbmc = load_cells("pbmc3k")
    cells = np.random.default_rng(1).permutation(pbmc.n_obs)
    yield "one of 2 donors", planted(pbmc, cells % 2, cells % 2 == 0)
    yield "the same, 1% ambient", planted(pbmc, cells % 2, cells % 2 == 0, 0.01)
    yield "9 of 10 donors, 1% ambient", planted(pbmc, cells % 10, cells % 10 > 0, 0.01)
    yield "a donor of 5 cells", planted(pbmc, np.where(cells < 5, 2, cells % 2), cells < 5)
    yield "100 of 200 donors", planted(pbmc, cells % 200, cells % 2 == 0)
    yield "500 of 1,000 donors", planted(pbmc, cells % 1000, cells % 2 == 0)
    yield "one of 200 donors", planted(pbmc, cells % 200, cells % 200 == 0)
    onek1k = load_cells("onek1k_donors")
    of_one_sex = (onek1k.obs["sex"] == 1).to_numpy()
    yield "one sex of onek1k_donors", planted(onek1k, onek1k.obs["batch"].to_numpy(), of_one_sex, 0.01)
    kang = load_cells("kang_ifnb")
    for condition in kang.obs["batch"].unique():
        inside = (kang.obs["batch"] == condition).to_numpy()
        own = np.asarray(kang.X[inside].mean(0)).ravel()
        others = np.asarray(kang.X[~inside].mean(0)).ravel()
        genes = list(kang.var_names[(own < 0.015 * others) & (others > 0.02)])
        yield f"kang_ifnb {condition}, {len(genes)} real genes", (kang, inside, genes)


def lacking_genes():
    """A gene's mean in the cells that lack it, as a share of that in the others."""
    rows = []
    for case, (adata, lacking, genes) in lacking_cases():
        methods = {
            "input": observed,
            "no columns": scsdae(include=genes, sample_keys=None),
            "default": scsdae(include=genes),
            "all": scsdae(include=genes, replace="all"),
        }
        for method, impute in methods.items():
            values = impute(adata)[:, adata.var_names.get_indexer(genes)]
            leaks = values[lacking].mean(0) / values[~lacking].mean(0)
            rows.append(
                {"case": case, "method": method, "highest": leaks.max(), "over 5%": (leaks > 0.05).sum()}
            )
            if len(genes) == len(PLANTED_LEVELS):
                rows[-1] |= dict(zip(PLANTED_LEVELS, leaks, strict=True))
            print(rows[-1], file=sys.stderr)
    print(save("scsdae_lacking", rows).round(3).to_string())


def cost_of_bounds():
    """The yardstick's scores on the sets that have batches, without and with that column."""
    rows = []
    for name in CELL_SETS:
        if "batch" not in (adata := load_cells(name)).obs:
            continue
        seen, hidden = yardstick.split_molecules(adata)
        for method, impute in {"no columns": scsdae(sample_keys=None), "default": scsdae()}.items():
            scores = yardstick.imputation_scores(seen, hidden, np.expm1(impute(yardstick.unlabelled(seen))))
            rows.append({"data": name, "method": method, **scores})
    table = save("scsdae_bounds", rows)
    print(table.round(4).to_string())
    print(table.groupby("method")[["gain", "corr", "knn"]].mean().round(4).to_string())


def inventions(methods):
    rows = []
    typed, types = simulate(with_types=True)
    data = {"independent": simulate(with_types=False)[0], "shuffled": shuffled("pbmc3k"), "types": typed}
    for name, counts in data.items():
        for method in methods:
            values = METHODS[method](ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32)))
            null = values[:, N_GENES // 2 :] if name == "types" else values
            row = {
                "data": name,
                "method": method,
                "pairs": correlated_pairs(null),
                "calls": false_calls(null),
            }
            rows.append(row | {"leak": marker_leak(values, types) if name == "types" else np.nan})
            print(rows[-1], file=sys.stderr)
    print(save("scsdae_inventions", rows).round(5).to_string())


if __name__ == "__main__":
    if sys.argv[1:] == ["lacking"]:
        lacking_genes()
    elif sys.argv[1:] == ["cost"]:
        cost_of_bounds()
    else:
        inventions(sys.argv[1:] or list(METHODS))
