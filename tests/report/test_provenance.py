"""A result knows what it came from, so nothing that is done afterwards makes what is shown untrue."""

import html
import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_predict

import scglean as sg

QUICK = {"n_genes": 3, "n_folds": 3, "n_repeats": 1, "evidence": False}


@pytest.fixture
def said(tmp_path):
    def text(adata, **options):
        sg.report(adata, tmp_path / "report.html", **options)
        page = re.sub(r"(?s)<(style|script).*?</\1>", "", (tmp_path / "report.html").read_text("utf-8"))
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())

    return text


@pytest.fixture
def samples():
    """Genes 0 to 2 tell ``state``, and genes 30 to 32 tell ``site``."""
    rng = np.random.default_rng(0)
    state, site = np.arange(48) % 2, np.arange(48) // 24
    values = rng.normal(size=(48, 60))
    values[:, :3] += 4 * state[:, None]
    values[:, 30:33] += 4 * site[:, None]
    obs = pd.DataFrame({"state": np.array(["well", "sick"])[state], "site": site}).rename(index=str)
    return ad.AnnData(
        values, obs=obs.astype("category"), var=pd.DataFrame(index=[f"g{i}" for i in range(60)])
    )


def select(adata, groupby="state", **options):
    sg.tl.clearf_pp(adata, groupby, n_genes=3, clustering=None, **options)


def refitted(adata, groupby="state", key="clearf"):
    """The genes that every fold chose."""
    sg.tl.evaluate(adata, groupby, selectors=[key], **QUICK)
    return set(adata.uns["evaluation"]["genes"].query("frequency == 1")["gene"])


def shuffle_state(adata):
    adata.obs["state"] = adata.obs["state"].to_numpy()[np.random.default_rng(0).permutation(48)]


@pytest.mark.parametrize(
    "change",
    [
        lambda adata: select(adata, "site"),
        lambda adata: select(adata, exclude=["g0", "g1"]),
        shuffle_state,
        lambda adata: (shuffle_state(adata), select(adata)),
        lambda adata: refitted(adata, "site"),
    ],
    ids=["other column", "other genes", "other labels", "both", "scored on other labels"],
)
def test_an_evaluation_of_another_run_is_never_shown(samples, said, change):
    select(samples)
    refitted(samples)
    assert "3 genes of clearf predict state" in said(samples, key="clearf")
    change(samples)
    for key in ("clearf", None):
        text = said(samples, key=key)
        assert "were not cross-validated" in text
        assert "AUC" not in text
    assert "Scores in evaluation are left out" in text


def test_only_the_selector_that_ran_again_is_left_out(samples, said):
    select(samples)
    select(samples, key_added="second", exclude="g0")
    sg.tl.evaluate(samples, "state", selectors={"old": "clearf", "kept": "second", "F": "anova"}, **QUICK)
    select(samples, order="score")
    text = said(samples, key="second")
    assert "3 genes of kept predict state" in text
    assert " old " not in text
    shuffle_state(samples)
    with pytest.raises(ValueError, match="out of date: the labels in state have changed"):
        said(samples, key="evaluation")


def test_an_evaluation_outlasts_renaming_and_subsetting(samples, said):
    select(samples)
    refitted(samples)
    select(samples)  # the same run
    samples.obs = samples.obs.rename(columns={"state": "site", "site": "state"})
    samples.obs["site"] = samples.obs["site"].cat.rename_categories({"sick": "well", "well": "ill"})
    part = samples[::-3, 1:].copy()
    part.obs_names = [f"new{i}" for i in range(16)]
    text = said(part)
    assert "3 genes of clearf predict site" in text
    assert "computed on 48 cells or samples. The data now hold 16" in text
    assert sg.get.markers(part, "clearf").keys() == {"well"}
    labels = sg.pl.confusion(part, show=False).get_yticklabels()
    assert [label.get_text() for label in labels] == ["well", "ill"]


@pytest.mark.parametrize("as_given", ["column", "series", "array"])
def test_the_mask_labels_and_exclusions_are_refitted_as_they_were(samples, as_given, tmp_path):
    samples.var["keep"] = np.arange(60) != 1
    mask = {"column": "keep", "series": samples.var["keep"][::-1], "array": samples.var["keep"].to_numpy()}
    select(samples, mask_var=mask[as_given], exclude="g2")
    samples.write_h5ad(tmp_path / "samples.h5ad")
    later = ad.read_h5ad(tmp_path / "samples.h5ad")[:, 55::-1].copy()
    later.var["keep"] = ~later.var["keep"]
    later.var_names = later.var_names.str.upper()
    later.obs["diagnosis"] = later.obs.pop("state")
    later.obs["state"] = later.obs["site"]
    assert refitted(later, "diagnosis") & {"G0", "G1", "G2", "G30"} == {"G0"}


def test_the_variable_genes_and_counts_of_the_time_are_refitted(three_types, said):
    three_types.var["highly_variable"] = np.arange(120) < 60
    sg.tl.fssc(three_types, n_genes=3)
    three_types.var["highly_variable"] = np.arange(120) >= 60
    counts = three_types.X.copy()
    sc.pp.log1p(three_types)
    with pytest.raises(ValueError, match=r"it read counts, and adata\.X no longer holds"):
        refitted(three_types, "cell_type", "fssc")
    three_types.layers["counts"] = counts
    sg.tl.evaluate(three_types, "cell_type", selectors="fssc", layer="counts", **QUICK | {"n_folds": 2})
    assert set(three_types.uns["evaluation"]["genes"]["gene"]) <= set(three_types.var_names[:60])


@pytest.mark.parametrize("names", [["1", "2", "0"], [1, 2, 3], ["T", "B", "T"]], ids=str)
def test_renamed_clusters_show_under_their_new_names(clustered, said, names):
    before = sg.get.markers(clustered)
    clustered.obs["fssc"] = pd.Categorical(np.array(names)[clustered.obs["fssc"].cat.codes])
    expected = {}
    for name in names:  # clusters that share a name take turns, and a gene of both is listed once
        lists = [genes for old, genes in before.items() if names[int(old)] == name]
        expected[str(name)] = list(dict.fromkeys(gene for turn in zip(*lists, strict=True) for gene in turn))
    assert sg.get.markers(clustered) == expected
    labels = sg.pl.heatmap(clustered, show=False).get_xticklabels()
    assert [label.get_text() for label in labels] == list(dict.fromkeys(map(str, names)))
    assert f"fall into {len(set(names))} clusters" in said(clustered)


def test_merged_clusters_lose_the_figures_that_compared_them(clustered):
    before = sg.get.ranking(clustered)
    clustered.obs["fssc"] = clustered.obs["fssc"].map({"0": "T", "1": "T", "2": "NK"}).astype("category")
    after = sg.get.ranking(clustered)
    merged = before["group"] != "2"
    assert after.loc[merged, "log2_fold_change"].isna().all()
    assert after.loc[~merged, "log2_fold_change"].equals(before.loc[~merged, "log2_fold_change"])


def test_an_evaluation_is_not_shown_once_the_record_of_its_labels_is_gone(samples, said):
    select(samples)
    refitted(samples)
    shuffle_state(samples)
    samples.obsm.clear()
    assert "AUC" not in said(samples, key="clearf")


def test_a_cluster_that_is_gone_does_not_pass_for_the_one_that_has_its_name(clustered):
    before = sg.get.markers(clustered)
    clustered.rename_categories("fssc", ["1", "2", "3"])
    after = sg.get.markers(clustered[clustered.obs["fssc"] != "2"])
    assert (after["1"], after["1 (former)"], after["3"]) == (before["0"], before["1"], before["2"])


def test_a_panel_and_its_transfer_follow_renamed_types(three_types):
    sg.tl.design_panel(three_types, 6, groupby="cell_type")
    before = sg.get.ranking(three_types, "panel")["reason"]
    query = three_types.copy()
    three_types.obs["kind"] = three_types.obs.pop("cell_type").cat.rename_categories(
        lambda name: name.upper()
    )
    after = sg.get.ranking(three_types, "panel")["reason"]
    assert after.tolist() == before.str.replace("type", "TYPE").tolist()
    sg.tl.annotate(query, three_types)
    assert np.mean(query.obs["predicted"].astype(str) == three_types.obs["kind"].astype(str)) > 0.9


@pytest.mark.parametrize("rename", [str, str.upper], ids=["same names", "renamed"])
def test_raw_brings_back_no_earlier_run(samples, rename):
    select(samples, "site")
    samples.raw = samples.copy()
    select(samples)
    from_raw = samples.raw.to_adata()
    from_raw.var_names = from_raw.var_names.map(rename)
    assert {gene.lower() for gene in sg.get.genes(from_raw, "clearf")} == {"g0", "g1", "g2"}


def test_a_result_from_raw_is_refitted_in_raws_own_object(samples):
    samples.raw = samples.copy()
    part = samples[:, 10:].copy()
    select(part, use_raw=True)
    assert refitted(part.raw.to_adata()) == {"g0", "g1", "g2"}
    with pytest.raises(ValueError, match="only raw has"):
        refitted(part)


@pytest.mark.parametrize("name", ["all.zarr", "all.h5ad"])
def test_a_lazy_store_shows_what_one_in_memory_does(clustered, said, tmp_path, name):
    pytest.importorskip("dask.array")
    clustered.raw = clustered.copy()
    clustered.rename_categories("fssc", list("xyz"))
    sg.tl.design_panel(clustered, 4, groupby="fssc", base=["gene3"])
    sg.tl.evaluate(clustered, "fssc", selectors="panel", **QUICK)
    sg.tl.annotate(clustered, clustered)
    sg.write(clustered, tmp_path / name)
    lazy = ad.experimental.read_lazy(tmp_path / name)
    assert sg.get.markers(lazy) == sg.get.markers(clustered)
    assert isinstance(lazy.uns["fssc"]["ranking"], pd.DataFrame)  # it is not read again
    assert said(lazy) == said(clustered)
    sg.tl.evaluate(lazy, "fssc", selectors="panel", **QUICK)
    pd.testing.assert_frame_equal(lazy.uns["evaluation"]["scores"], clustered.uns["evaluation"]["scores"])
    sg.tl.design_panel(lazy, 4, groupby="cell_type", key_added="fssc")
    assert "fssc_confidence" not in lazy.obs.columns


def test_the_agreement_of_the_genes_is_measured_in_held_out_cells(said):
    adata = sg.datasets.simulate(600, 150, n_types=4, informative=0.3, signal=0.9, depth=2)
    sg.tl.fssc(adata, 4)
    features = np.log1p(adata[:, sg.get.genes(adata)].X.toarray())
    predicted = cross_val_predict(LogisticRegression(max_iter=1000), features, adata.obs["fssc"], cv=3)
    agreement = adata.uns["fssc"]["agreement"]
    assert agreement == pytest.approx(adjusted_rand_score(adata.obs["fssc"], predicted), abs=0.06)
    assert agreement < 0.99
    assert f"with an ARI of {agreement:.2f}" in said(adata)
    assert "reproduce the clusters" not in said(sg.tl.fssc(adata[:60], 1, copy=True))


def test_the_methods_name_what_made_the_order(samples, clustered, said):
    assert "ordered by a greedy search" in said(clustered)
    select(samples)
    assert "ordered by a greedy search" in said(samples)
    select(samples, order="score")
    assert "ranked by that score" in (text := said(samples))
    assert "greedy" not in text
