import numpy as np
import pandas as pd
import pytest

import scglean as sg


def test_bulk_counts_give_the_planted_genes_and_their_fold_change(bulk):
    bulk.X[:, 10] = np.arange(40) % 2  # a perfect marker, but too low to trust
    sg.tl.clearf_pp(bulk, "diagnosis", n_genes=3)
    top = sg.get.ranking(bulk, "clearf").head(3)
    assert set(top.index) == set(bulk.var_names[bulk.var["clearf_selected"]]) == {"g0", "g1", "g2"}
    assert set(top["group"]) == {"tumour"}
    np.testing.assert_allclose(top["log2_fold_change"], 2, atol=0.3)
    np.testing.assert_array_equal(top["score"], bulk.var.loc[top.index, "clearf_score"])
    assert "median-of-ratios" in bulk.uns["clearf"]["preparation"]
    assert bulk.var.loc["g10", ["clearf_rank", "clearf_score", "clearf_cluster"]].isna().all()


def test_bulk_data_may_have_missing_values(bulk):
    bulk.X[np.random.default_rng(0).random(bulk.shape) < 0.05] = np.nan
    bulk.X[:, 20] = np.nan
    sg.tl.clearf_pp(bulk, "diagnosis", n_genes=3)
    assert set(sg.get.genes(bulk, "clearf")) == {"g0", "g1", "g2"}
    assert np.flatnonzero(bulk.var["clearf_score"].isna()).tolist() == [20]


def test_cells_score_as_when_they_come_normalised(cells):
    logged = cells.copy()
    totals = cells.X.toarray().sum(1, keepdims=True)
    logged.X = np.log1p(cells.X.toarray() / totals * np.median(totals))
    for adata in (cells, logged):
        sg.tl.clearf_pp(adata, "type", clustering=None)
    assert "as given" in logged.uns["clearf"]["preparation"]
    np.testing.assert_allclose(logged.var["clearf_score"], cells.var["clearf_score"], atol=0.01)
    assert cells.var["clearf_selected"].sum() == 50
    markers = sg.get.markers(cells, "clearf", 8)
    assert {group: {int(g[1:]) // 5 for g in genes} for group, genes in markers.items()} == {
        group: {k} for k, group in enumerate("abcd")
    }


def test_a_gene_that_one_class_lacks_is_down_in_it(cells):
    counts = cells.X.toarray()
    counts[:, 50] = np.random.default_rng(0).poisson(np.where(cells.obs["type"] == "c", 0.5, 4))
    cells.X = counts
    sg.tl.clearf_pp(cells, "type", clustering=None)
    row = sg.get.ranking(cells, "clearf").loc["g50"]
    assert (row["group"], row["direction"]) == ("c", "down")
    assert row["log2_fold_change"] == pytest.approx(-3, abs=0.7)


def test_the_fold_change_is_against_all_other_cells_or_samples(cells, bulk):
    sg.tl.clearf_pp(cells, "type", clustering=None)
    counts = cells.to_df()
    normalised = counts.div(counts.sum(axis=1), axis=0) * counts.sum(axis=1).median()
    for gene, row in sg.get.ranking(cells, "clearf").head(20).iterrows():
        inside = cells.obs["type"] == row["group"]
        ratio = normalised.loc[inside, gene].mean() / normalised.loc[~inside, gene].mean()
        assert row["log2_fold_change"] == pytest.approx(np.log2(ratio), abs=0.05)

    bulk.X = np.log2(bulk.X + 1)
    bulk.obs["diagnosis"] = np.where(np.arange(40) < 6, "other", bulk.obs["diagnosis"])
    sg.tl.clearf_pp(bulk, "diagnosis", clustering=None, log_base=2)
    logs = bulk.to_df()
    for gene, row in sg.get.ranking(bulk, "clearf").head(20).iterrows():
        inside = bulk.obs["diagnosis"] == row["group"]
        difference = logs.loc[inside, gene].mean() - logs.loc[~inside, gene].mean()
        assert row["log2_fold_change"] == pytest.approx(difference, abs=1e-4)


def test_a_faint_gene_that_a_rare_class_lacks_does_not_rise_in_it(make_cells):
    cells = make_cells(sizes=(150, 150, 150, 5))
    counts = cells.X.toarray()
    counts[:, 50] = (np.arange(455) % 20 == 0) & (cells.obs["type"] != "d")
    cells.X = counts
    sg.tl.clearf_pp(cells, "type", clustering=None)
    row = sg.get.ranking(cells, "clearf").loc["g50"]
    assert (row["group"], row["direction"], row["log2_fold_change"]) == ("d", "down", 0)


def test_a_batch_is_not_mistaken_for_the_class(bulk):
    bulk.obs["site"] = (bulk.obs["diagnosis"] == "tumour") ^ (np.arange(40) < 6)
    bulk.X[:, 30] *= np.where(bulk.obs["site"], 30, 1)
    bulk.X[:, 31] = np.where(bulk.obs["site"], 500, 0)
    for batch_key in (None, "site"):
        sg.tl.clearf_pp(bulk, "diagnosis", batch_key=batch_key, order="score", clustering=None)
        assert ("g30" in sg.get.genes(bulk, "clearf", 5)) == (batch_key is None)


def test_a_rerun_leaves_nothing_stale(cells):
    sg.tl.clearf_pp(cells, "type", clustering="kmeans")
    sg.tl.clearf_pp(cells, "type", n_genes=4, mask_var=np.arange(120) < 10)
    assert cells.var["clearf_rank"].notna().sum() == len(sg.get.ranking(cells, "clearf")) == 10
    assert cells.uns["clearf"]["n_feature_clusters"] == 1


@pytest.mark.parametrize(
    "setting",
    [
        {"clustering": "leiden"},
        {"embedding": "umap"},
        {"order": "best"},
        {"n_components": 0},
        {"gamma": -1},
        {"n_feature_clusters": 500},
        {"n_feature_clusters": "many"},
        {"prepare": "vst"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(cells, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        sg.tl.clearf_pp(cells, "type", **setting)


def test_the_estimator_gives_the_tools_result(bulk):
    sg.tl.clearf_pp(bulk, "diagnosis", n_genes=10)
    model = sg.ClearF(10).fit(bulk.to_df(), bulk.obs["diagnosis"])
    pd.testing.assert_index_equal(
        pd.Index(model.get_feature_names_out().tolist()), bulk.var_names[bulk.var["clearf_selected"]]
    )
