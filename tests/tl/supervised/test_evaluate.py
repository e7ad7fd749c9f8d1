import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import scglean as sg

QUICK = {"n_folds": 3, "n_repeats": 1, "evidence": False}


def noise(n_samples=60, n_genes=5000):
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"label": rng.permutation(np.arange(n_samples) % 2)}).rename(index=str)
    return ad.AnnData(rng.normal(size=(n_samples, n_genes)), obs=obs)


def table(adata, name="scores", index="selector"):
    return adata.uns["evaluation"][name].set_index(index)


def test_shuffled_labels_get_chance_where_a_leak_gets_nearly_one():
    adata = noise()
    sg.tl.clearf_pp(adata, "label", n_genes=30)
    panels = dict.fromkeys(["refitted", "leaked"], sg.get.genes(adata, "clearf"))
    with pytest.warns(UserWarning, match="'refitted' is the top of 'clearf'"):
        sg.tl.evaluate(
            adata, "label", selectors=["anova"], panels=panels, independent="leaked", n_genes=30, n_repeats=2
        )
    scores = table(adata)
    assert scores.loc["leaked", "auc"] > 0.95
    for name in ("refitted", "anova"):
        assert scores.loc[name, "auc_low"] < 0.5 < scores.loc[name, "auc_high"]
        assert abs(scores.loc[name, "auc"] - 0.5) < 0.15


def test_lists_and_masks_that_came_from_the_labels_are_refused(cells):
    sg.tl.clearf_pp(cells, "type", n_genes=10, clustering=None)
    cells.obs["coarse"] = cells.obs["type"] == "a"
    edited = [*sg.get.genes(cells, "clearf")[1:], "g119"]
    for groupby in ("type", "coarse"):
        with pytest.raises(ValueError, match=r"seems to come from uns\['clearf'\]"):
            sg.tl.evaluate(cells, groupby, panels={"edited": edited})
    sg.tl.clearf_pp(cells, "type", n_genes=5, mask_var="clearf_selected", key_added="second")
    with pytest.raises(ValueError, match="mask_var of 'second' is the top of 'clearf'"):
        sg.tl.evaluate(cells, "type", selectors="second")
    assert "evaluation" not in cells.uns


def test_scanpys_markers_are_refused_too():
    adata = noise(n_genes=300)
    adata.obs["label"] = adata.obs["label"].astype(str).astype("category")
    adata.X -= adata.X.min()
    sc.tl.rank_genes_groups(adata, "label", method="t-test")
    with pytest.raises(ValueError, match="rank_genes_groups"):
        sg.tl.evaluate(adata, "label", panels={"top": adata.uns["rank_genes_groups"]["names"]["1"][:10]})


def test_a_callable_sees_whole_patients_and_no_earlier_result(bulk):
    sg.tl.clearf_pp(bulk, "diagnosis", clustering=None)
    seen = []

    def first_genes(train, n_genes):
        assert not train.uns
        assert train.var.columns.empty
        assert (train.obs["patient"].value_counts() == 2).all()
        seen.append(set(range(20)) - set(train.obs["patient"]))
        return train.var_names

    sg.tl.evaluate(bulk, "diagnosis", selectors=first_genes, split_by="patient", n_genes=[2, 5], n_repeats=1)
    assert sorted(patient for held_out in seen for patient in held_out) == list(range(20))
    genes = table(bulk, "genes", "gene")
    assert genes.loc[["g0", "g4", "g5"], ["frequency", "rank_score"]].to_numpy().tolist() == [
        [1, 100],
        [1, 96],
        [0, 95],
    ]
    assert (table(bulk).loc["first_genes", "auc"] > 0.99).all()


def test_split_by_removes_what_replicates_give_away():
    patients = noise(30, 200)
    adata = patients[np.arange(120) // 4].copy()
    adata.obs["patient"], adata.X = adata.obs_names, adata.X + 0.1 * noise(120, 200).X
    aucs = []
    for split_by in (None, "patient"):
        options = {"split_by": split_by, "auto_split": False, "evidence": False}
        sg.tl.evaluate(adata, "label", selectors="anova", n_genes=30, **options)
        aucs.append(table(adata).loc["anova"])
    assert aucs[0]["auc"] > 0.95
    assert aucs[1]["auc_low"] < 0.5


def test_a_signal_beats_the_baselines_by_a_paired_interval(bulk):
    selectors = {
        "mine": "clearf",
        "chance": "random",
        "F": "anova",
        "ranks": "wilcoxon",
        "spread": "variable",
    }
    sg.tl.evaluate(bulk, "diagnosis", selectors=selectors, n_genes=3, n_folds=4, n_repeats=1)
    scores, differences = table(bulk), table(bulk, "differences", "baseline").query("selector == 'mine'")
    assert (scores.loc[["mine", "F", "ranks", "spread"], "auc"] > 0.99).all()
    assert scores.loc["mine", "auc_low"] < 0.95
    assert differences.loc["chance", "auc"] == pytest.approx(
        scores.loc["mine", "auc"] - scores.loc["chance", "auc"]
    )
    assert differences.loc["chance", "auc_low"] > 0
    assert "depth" not in bulk.uns["evaluation"]


@pytest.mark.parametrize("classifier", ["network", LinearSVC(), KNeighborsClassifier()], ids=str)
def test_other_classifiers(bulk, classifier):
    sg.tl.evaluate(bulk, "diagnosis", panels=["g0", "g1"], selectors=[], classifier=classifier, **QUICK)
    assert table(bulk).loc["list", "auc"] > 0.97


def test_the_evidence_finds_what_a_panel_lacks(cells, round_trip):
    panels = {"a/$b$": ["S0", "S1", "S2", "S3", "S5", "gone"], "full": [f"S{i}" for i in range(20)]}
    with pytest.warns(UserWarning, match=r"lacks 1 of the 6 genes of panel 'a/\$b\$': \['gone'\]"):
        sg.tl.evaluate(cells, "type", panels=panels, selectors=[], gene_symbols="symbol", split_by="donor")
    result = round_trip(cells).uns["evaluation"]
    poor = {
        name: rows[rows["selector"] == "a/$b$"] for name, rows in result.items() if hasattr(rows, "columns")
    }
    assert poor["pairs"].query("not separable")[["group", "other"]].to_numpy().tolist() == [["c", "d"]]
    assert poor["confusion"].groupby("group", observed=True)["share"].sum().tolist() == pytest.approx([1] * 4)
    assert poor["recall"].set_index("group")["recall"]["a"] > 0.97
    assert poor["failures"].iloc[0]["gene"] == "S5"
    assert poor["failures"].iloc[1]["f1_loss"] < 0.2 * poor["failures"].iloc[0]["f1_loss"]
    depth = result["depth"].query("selector == 'full'")
    assert depth["f1"].is_monotonic_decreasing
    np.testing.assert_allclose(
        depth["counts_per_cell"], depth["depth"] * depth["counts_per_cell"].max(), atol=1
    )
    assert result["scores"]["neighbours_kept"].is_monotonic_increasing
    assert (result["params"]["n_folds"], result["params"]["n_repeats"]) == (3, 1)


def test_defaults_take_every_result_and_say_how_many_genes_are_enough(cells):
    sg.tl.clearf_pp(cells, "type", n_genes=12, clustering=None)
    sg.tl.evaluate(cells, "type", **QUICK)
    selectors = table(cells, "selectors")
    assert list(selectors.index) == ["clearf", "anova", "wilcoxon", "variable", "random"]
    assert set(selectors["n_genes"]) == {12}
    assert selectors.loc["clearf", "enough"] <= 12 < selectors.loc["random", "enough"]


def test_a_sample_of_the_cells_is_weighted_back(make_cells):
    cells, scores = make_cells((2000, 2000, 60)), []
    for max_cells in (600, 5000):
        sg.tl.evaluate(cells, "type", panels=["g0", "g5"], selectors=[], max_cells=max_cells, **QUICK)
        scores.append(table(cells).loc["list", "f1"])
    assert scores[0] == pytest.approx(scores[1], abs=0.04)


def test_storage_gene_order_views_and_copies_change_nothing(cells, tmp_path):
    options = {"selectors": ["clearf", "random", "wilcoxon"], "n_genes": 6, **QUICK}
    cells.raw = cells.copy()
    cells.write_h5ad(tmp_path / "cells.h5ad")
    expected = table(sg.tl.evaluate(cells, "type", copy=True, **options))
    assert not cells.uns
    dense = ad.AnnData(cells.X.toarray(), obs=cells.obs, var=cells.var)
    for other, use_raw in (
        (dense[:, ::-1], False),
        (ad.read_h5ad(tmp_path / "cells.h5ad", backed="r"), True),
    ):
        sg.tl.evaluate(other, "type", use_raw=use_raw, **options)
        pd.testing.assert_frame_equal(table(other), expected)


def test_missing_values_labels_and_a_type_of_one_donor(bulk, cells):
    bulk.X[::7, ::3], bulk.obs.loc["sample0", "diagnosis"] = np.nan, None
    sg.tl.evaluate(bulk, "diagnosis", selectors="anova", n_genes=3)
    assert table(bulk).loc["anova", "auc"] > 0.99
    assert bulk.uns["evaluation"]["n_samples"] == 39
    cells.obs.loc[cells.obs["type"] == "d", "donor"] = "x"
    with pytest.warns(UserWarning, match=r"\['d'\] of groupby are set aside"):
        sg.tl.evaluate(cells, "type", selectors="anova", split_by="donor", **QUICK)
    assert set(table(cells, "recall")["group"]) == set("abc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selectors": ["annova"]}, "Nearest: 'anova'"),
        ({"selectors": ["anova", "anova"]}, "a name of its own"),
        ({"selectors": []}, "at least one"),
        ({"selectors": lambda train, n: ["g1", "g1"]}, "asked for 5 genes and gave 1"),
        ({"panels": {"p": ["G1"]}}, "no gene of panel 'p'"),
        ({"panels": {"p": []}}, "has no genes"),
        ({"n_genes": 500}, "more than the 120"),
        ({"n_folds": 1}, "at least 2"),
        ({"split_by": "type"}, "one group of split_by"),
        ({"split_by": "gaps"}, "straddle"),
        ({"classifier": "forest"}, "scikit-learn classifier"),
        ({"depths": [20]}, "between 0 and 1"),
        ({"max_cells": 0}, "max_cells"),
    ],
)
def test_bad_arguments_leave_adata_alone(cells, options, message):
    cells.obs["gaps"] = [None] + ["x"] * 399
    with pytest.raises(ValueError, match=message):
        sg.tl.evaluate(cells, "type", **options)
    assert not cells.uns
