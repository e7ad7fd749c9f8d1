"""The tree is the result: it can be cut again, refined, and read as a key to the types."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import scglean as sg

#: Two lineages with two types each. A lineage has 30 genes, and a type 5 more.
TYPES = np.repeat(["A1", "A2", "B1", "B2"], [260, 200, 140, 100])


@pytest.fixture(scope="module")
def fitted_lineages():
    rng = np.random.default_rng(0)
    means = np.tile(rng.lognormal(-0.3, 0.5, 200), (len(TYPES), 1))
    names = np.array([f"g{i}" for i in range(200)], dtype=object)
    for group, genes in {"A": (0, 30), "B": (30, 60), "A1": (60, 65), "A2": (65, 70), "B1": (70, 75)}.items():
        means[np.char.startswith(TYPES, group), slice(*genes)] *= 10
        names[slice(*genes)] = [f"{group}_{i}" for i in range(genes[1] - genes[0])]
    counts = sparse.csr_matrix(rng.poisson(means * rng.lognormal(0, 0.2, (len(TYPES), 1))), dtype=np.float32)
    adata = ad.AnnData(counts, obs=pd.DataFrame({"type": pd.Categorical(TYPES)}).rename(index=str))
    adata.var_names = names
    sg.tl.fssc(adata, 2)
    return adata


@pytest.fixture
def lineages(fitted_lineages):
    return fitted_lineages.copy()


def cut(adata, *args, **kwargs):
    sg.tl.cut(adata, *args, **kwargs)
    return adata.obs["fssc_cut"]


def test_every_cut_has_its_number_and_lies_within_the_one_before(lineages):
    n_leaves = sg.get.tree(lineages)["is_leaf"].sum()
    before = cut(lineages, 1)
    for n_clusters in [*range(2, 12), n_leaves]:
        labels = cut(lineages, n_clusters)
        assert labels.cat.categories.tolist() == [str(i) for i in range(n_clusters)]
        assert labels.value_counts(sort=False).is_monotonic_decreasing
        assert (before.groupby(labels, observed=True).nunique() == 1).all()
        before = labels
    with pytest.raises(ValueError, match=f"more than the {n_leaves} leaves"):
        cut(lineages, n_leaves + 1)


def test_the_fits_own_cut_is_its_labels_and_a_finer_one_finds_the_types(lineages):
    assert cut(lineages, 2).equals(lineages.obs["fssc"])
    assert adjusted_rand_score(TYPES, cut(lineages, 4)) > 0.95
    resolution = lineages.uns["fssc"]["cluster_evidence"].loc["4", "resolution"]
    assert cut(lineages, resolution=resolution).nunique() == 4


def test_the_tree_reads_as_a_key_to_the_types(lineages):
    tree = sg.get.tree(lineages)
    top = tree[tree["from_n_clusters"].between(2, 4)]
    groups = {
        len_: {gene.split("_")[0] for gene in genes}
        for len_, genes in top.set_index("n_cells")["genes"].items()
    }
    for size, group in {460: "A", 240: "B", 260: "A1", 200: "A2", 140: "B1"}.items():
        assert groups[min(groups, key=lambda n, size=size: abs(n - size))] == {group}
    assert (tree.loc[top["parent"], "evidence"] > 5).all()
    assert tree["evidence"].drop(top["parent"]).median() < 1
    assert tree.query("is_cluster").set_index("cluster")["n_cells"].to_dict() == {"0": 460, "1": 240}
    children = tree.groupby("parent")["n_cells"].sum().drop(-1)
    assert children.equals(tree.loc[children.index, "n_cells"].rename_axis("parent"))


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
def test_the_tree_outlasts_renaming_subsetting_and_a_file(lineages, tmp_path, name):
    wanted = cut(lineages, 4).astype(str)
    lineages.rename_categories("fssc", ["A", "B"])
    lineages.var_names = lineages.var_names.str.upper() + "x"
    sg.write(lineages[300:].copy(), tmp_path / name)
    part = ad.read_h5ad(tmp_path / name) if name.endswith("h5ad") else ad.read_zarr(tmp_path / name)
    assert cut(part, 4).astype(str).equals(wanted[300:])
    assert cut(part).astype(str).equals(part.obs["fssc"].astype(str))
    clusters = sg.get.tree(part).query("is_cluster").set_index("cluster")
    assert clusters["n_cells"].to_dict() == {"A": 160, "B": 240}
    assert set(clusters.loc["A", "genes"]) <= set(part.var_names[:30])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_clusters": 3, "resolution": 2}, "not both"),
        ({"n_clusters": 0}, "n_clusters=0"),
        ({"resolution": -1}, "above 0"),
        ({"key_added": "fssc"}, "overwrite the fit"),
        ({"key_added": "fssc_leaf"}, "overwrite the fit"),
    ],
)
def test_a_cut_that_cannot_be_made_is_refused(lineages, arguments, message):
    with pytest.raises(ValueError, match=message):
        sg.tl.cut(lineages, **arguments)


def test_the_leaves_of_another_run_are_not_taken_for_this_ones(lineages):
    other = sg.tl.fssc(lineages[::3], 3, copy=True)
    other.uns = lineages.uns
    with pytest.raises(ValueError, match="not known to be those"):
        sg.tl.cut(other, 3)


def test_the_lasso_alone_orders_the_genes_of_a_path(lineages, tmp_path):
    assert lineages.uns["fssc"]["greedy_genes"] >= 10
    sg.tl.fssc(lineages, 2, order="path")
    assert lineages.uns["fssc"]["greedy_genes"] == 0
    assert {gene[0] for gene in sg.get.genes(lineages, n_genes=10)} <= {"A", "B"}
    sg.report(lineages, tmp_path / "report.html")
    assert "ordered by a greedy search" not in (tmp_path / "report.html").read_text("utf-8")


def test_restrict_to_divides_some_clusters_and_leaves_the_others(lineages, tmp_path):
    sg.tl.fssc(lineages, restrict_to=("fssc", ["0"]))
    labels = lineages.obs["fssc_R"]
    assert set(labels) == {"0,0", "0,1", "1"}
    assert adjusted_rand_score(np.where(TYPES < "B", TYPES, "B"), labels) > 0.95
    assert lineages.obs["fssc_R_confidence"].isna().equals(labels == "1")
    markers = sg.get.markers(lineages, "fssc_R", n_genes=3)
    assert {group: genes[0][:2] for group, genes in markers.items()} == {"0,0": "A1", "0,1": "A2"}
    sg.tl.cut(lineages, 1, key="fssc_R")
    assert set(lineages.obs["fssc_R_cut"]) == {"0,0", "1"}
    sg.report(lineages, tmp_path / "report.html")

    sg.tl.evaluate(lineages, "type", selectors="fssc_R", n_genes=2, n_folds=2, n_repeats=1, evidence=False)
    assert lineages.uns["evaluation"]["genes"]["gene"][:5].str.match("A[12]").all()

    sg.write(lineages, tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    sg.tl.fssc(backed, restrict_to=("fssc", ["0"]))
    assert backed.obs["fssc_R"].equals(labels)


@pytest.mark.parametrize(
    ("restrict_to", "message"),
    [
        ("fssc", "a column and its groups"),
        (("fssc", ["7"]), "no cell has"),
        (("kind", ["0"]), "not a column"),
    ],
)
def test_a_restriction_that_names_nothing_is_refused(lineages, restrict_to, message):
    with pytest.raises(ValueError, match=message):
        sg.tl.fssc(lineages, restrict_to=restrict_to)


def test_a_gradient_is_one_cluster_or_its_cuts_are_doubted():
    rng = np.random.default_rng(0)
    slopes = (rng.uniform(size=300) < 0.2) * rng.normal(0, 3, 300)
    means = rng.lognormal(-0.5, 1, 300) * np.exp(rng.uniform(-0.5, 0.5, (800, 1)) * slopes)
    adata = ad.AnnData(rng.poisson(rng.gamma(5, means / 5)).astype(np.float32))
    with pytest.warns(UserWarning, match="continuum"):
        sg.tl.fssc(adata, 4)
    assert adata.obs["fssc_confidence"].median() < 0.9
    assert sg.get.tree(adata).query("is_cluster")["checks"].str.contains("continuum with").all()


def test_one_population_with_a_gradient_of_depth_is_one_cluster():
    rng = np.random.default_rng(0)
    means = rng.lognormal(0, 1.5, 400) * rng.lognormal(0, 1, (800, 1))
    adata = ad.AnnData(rng.poisson(rng.gamma(5, means / 5)).astype(np.float32))
    with pytest.warns(UserWarning, match="one population"):
        sg.tl.fssc(adata)
    assert adata.obs["fssc"].nunique() == 1
    assert cut(adata, 3).nunique() == 3


def test_a_hundred_distinct_types_are_all_found():
    rng = np.random.default_rng(0)
    types = np.arange(3000) % 100
    means = rng.lognormal(0, 1, 500) * np.exp(
        (rng.uniform(size=(100, 500)) < 0.15) * rng.normal(0, 2, (100, 500))
    )
    counts = rng.poisson(1500 * (means / means.sum(1, keepdims=True))[types])
    assert adjusted_rand_score(types, sg.FSSC().fit(counts).labels_) > 0.95
