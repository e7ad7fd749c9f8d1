import json
import shlex
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import scglean as sg
from scglean.cli.commands import app

FOLDS = {"n_folds": 2, "n_repeats": 1, "evidence": False, "progress": False}


@pytest.fixture
def designable(tissue):
    """The vendor calls T_0 by a newer symbol, cannot make B_0, and has a mouse gene named as a human one."""
    table = pd.DataFrame({"Ensembl ID": tissue.var["gene_ids"], "Gene symbol": tissue.var_names})
    table = table.drop("B_0").replace("T_0", "NEWER")
    others = {"Ensembl ID": ["ENSMUSG00000000001", "ENSG00000999999"], "Gene symbol": ["M_0", "=NOVEL"]}
    return pd.concat([pd.DataFrame(others), table], ignore_index=True)


def test_the_order_sheet_has_the_vendors_names(tissue, designable, tmp_path):
    include = ["=NOVEL", "T_0", "B_0", "M_0"]
    with pytest.warns(UserWarning, match=r"lacks \['=NOVEL'\] of include"):
        sg.tl.design_panel(tissue, 30, groupby="subtype", include=include, max_load=200)
    tissue.write_h5ad(tmp_path / "panel.h5ad")
    tissue = ad.read_h5ad(tmp_path / "panel.h5ad")
    shares = sg.get.ranking(tissue, "panel").query("selected")["probe_share"]
    assert list(shares.index[:4]) == ["T_0", "B_0", "M_0", "=NOVEL"]
    assert (len(shares), tissue.var["panel_selected"].sum()) == (30, 29)
    ids = tissue.var.loc[["T_0", "B_0", "M_0"], "gene_ids"].tolist()

    plain = sg.get.order_sheet(tissue)
    assert plain["ensembl_id"][:4].tolist() == [*ids, ""]
    assert plain["note"][:4].tolist() == ["", "", "", "not in the reference"]

    with pytest.warns(UserWarning, match=r"match no one gene of designable: \['B_0'\]"):
        xenium = sg.get.order_sheet(tissue, vendor="xenium", designable=designable)
    assert list(xenium.columns) == ["Gene", "Ensembl ID", "Probe sets", "Force"]
    assert xenium["Gene"][:4].tolist() == ["NEWER", "B_0", "M_0", "=NOVEL"]
    assert xenium["Ensembl ID"][:4].tolist() == [*ids, "ENSG00000999999"]
    assert xenium["Probe sets"].tolist() == (8 * shares).tolist()
    assert xenium["Force"].tolist() == ["forced"] * 4 + [""] * 26

    designable.to_csv(tmp_path / "designable.csv.gz", index=False)
    del tissue.var["gene_ids"], tissue.uns["panel"]["inputs"]["other_names"]["gene_ids"]
    by_symbol = sg.get.order_sheet(tissue, designable=tmp_path / "designable.csv.gz")
    assert by_symbol["ensembl_id"][:3].tolist() == ["", "", ids[2]]  # the human M_0, and no guess at T_0
    assert by_symbol["note"][:2].tolist() == ["not designable"] * 2
    with pytest.warns(UserWarning, match="no known Ensembl id"):
        sg.get.order_sheet(tissue, vendor="xenium")
    with pytest.raises(ValueError, match="no column of Ensembl ids or symbols"):
        sg.get.order_sheet(tissue, designable=tissue.obs.reset_index(drop=True))


def test_a_base_can_be_the_vendors_file(tissue, tmp_path):
    ids = tissue.var["gene_ids"]
    rows = "".join(f"{name},{ids[gene]},8,1,x\n" for name, gene in (("NEWER", "T_0"), ("B_0", "B_0")))
    (tmp_path / "base.csv").write_text("Genes,Ensembl_ID,Num_Probesets,Codewords,Annotation\n" + rows)
    kinds = {"T_0": "gene", "B_0": "gene", "M_0": "negative_control"}
    targets = [{"type": {"descriptor": k, "data": {"id": ids[g], "name": g}}} for g, k in kinds.items()]
    (tmp_path / "gene_panel.json").write_text(json.dumps({"payload": {"targets": targets}}))
    for base in (tmp_path / "base.csv", str(tmp_path / "gene_panel.json")):
        sg.tl.design_panel(tissue, 3, groupby="subtype", base=base)
        assert tissue.uns["panel"]["base"] == ["T_0", "B_0"]


def test_evaluate_repeats_the_request_and_holds_the_baselines_to_it(tissue, tmp_path):
    options = {
        "base": ["T_0", "B_0"],
        "include": ["UNHEARD", "FILL0"],
        "prefer": ["FILL5"],
        "exclude": "T8_0",
    }
    sg.tl.design_panel(tissue, 24, groupby=["class", "subtype"], condition_key="health", **options)
    tissue.write_h5ad(tmp_path / "panel.h5ad")
    tissue = ad.read_h5ad(tmp_path / "panel.h5ad")
    sg.tl.evaluate(tissue, "subtype", selectors=["panel", "wilcoxon"], n_genes=[4, 24], **FOLDS)
    result = tissue.uns["evaluation"]
    assert result["scores"]["n_genes"].tolist() == [6, 26, 6, 26]
    assert result["selectors"]["n_lacking"].tolist() == [0, 0]
    chosen = result["genes"].query("frequency > 0").groupby("selector", observed=True)["gene"].agg(set)
    assert {"FILL0", "FILL5"} <= chosen["panel"]
    assert any(gene.startswith("ISG") for gene in chosen["panel"])
    assert "FILL0" in chosen["wilcoxon"]
    assert not chosen["wilcoxon"] & {"MALAT1", "RPL13", "HUGE", "T8_0", "T_0"}

    sg.tl.evaluate(tissue, "subtype", selectors="wilcoxon", n_genes=24, key_added="free", **FOLDS)
    assert {"MALAT1", "HUGE"} <= set(tissue.uns["free"]["genes"].query("frequency > 0")["gene"])


def test_fewer_probes_are_scored_as_fewer_molecules(tissue):
    genes = [f"{name}_0" for name in ("T4", "T8", "B1", "B2")]
    scores = []
    for max_load in (None, 5):
        sg.tl.design_panel(tissue, 4, groupby="subtype", include=genes, max_load=max_load)
        sg.tl.evaluate(tissue, "subtype", selectors="panel", n_genes=4, **FOLDS)
        scores.append(tissue.uns["evaluation"]["scores"]["f1"].iloc[0])
    assert scores[0] > scores[1] + 0.2


def test_the_plot_and_the_report_follow_renamed_types(tissue, tmp_path):
    sg.tl.design_panel(tissue, 12, groupby="subtype", condition_key="health", base="M_0")
    tissue.obs["subtype"] = tissue.obs["subtype"].cat.rename_categories(lambda name: f"${name}$")
    stored = tissue.uns["panel"]["load"]
    axes = sg.pl.load(tissue, show=False)
    np.testing.assert_allclose([bar.get_width() for bar in axes.patches], [*stored["base"], *stored["added"]])
    assert r"\$T8\$, sick" in [label.get_text() for label in axes.get_yticklabels()]
    assert sg.get.order_sheet(tissue)["reason"].str.endswith("$").all()
    sg.report(tissue, tmp_path / "report.html")
    assert "within the budget of 500" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_command_writes_the_order_and_the_evidence(tissue, designable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tissue.write_h5ad("tissue.h5ad")
    designable.to_csv("designable.csv", index=False)
    Path("allowed.txt").write_text("\n".join(tissue.var_names.drop("T8_0")))
    line = (
        "panel tissue.h5ad --groupby class --groupby subtype --n-genes 20 --max-load 300 --vendor xenium "
        "--include =NOVEL --prefer T_0 --base M_0,M_1 --mask-var allowed.txt --designable designable.csv "
        "--condition-key health --n-folds 2 -o out"
    )
    done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    order = pd.read_csv("out/order.csv", keep_default_na=False)
    assert order.iloc[0].tolist() == ["'=NOVEL", "ENSG00000999999", 8, "forced"]
    assert len(order) == 20
    assert "NEWER" in set(order["Gene"])
    assert ad.read_h5ad("out/result.h5ad").var.loc[["B_0", "T8_0"], "panel_rank"].isna().all()
    report = Path("out/report.html").read_text(encoding="utf-8")
    for expected in (
        "budget of 300",
        "genes by types",
        "left out: HUGE",
        "lacks =NOVEL",
        "same base",
        "of 2",
    ):
        assert expected in report


def test_a_slash_in_a_types_name_can_be_saved(tissue, tmp_path):
    tissue.obs["subtype"] = tissue.obs["subtype"].cat.rename_categories({"T4": "CD4+/CD25 T"})
    sg.tl.design_panel(tissue, 8, groupby="subtype")
    sg.tl.markers(tissue, "subtype")
    tissue.write_zarr(tmp_path / "panel.zarr")
    tissue = ad.read_zarr(tmp_path / "panel.zarr")
    for key in ("panel", "markers"):
        axes = sg.pl.heatmap(tissue, key, show=False)
        assert "CD4+/CD25 T" in [label.get_text() for label in axes.get_xticklabels()]


def test_a_gene_of_the_base_is_not_ordered_again_unnoticed(tissue, designable):
    sg.tl.design_panel(tissue, 3, groupby="subtype", base=["M_0", "NEWER"], include="T_0")
    with pytest.warns(UserWarning, match=r"\['NEWER'\] would be ordered twice"):
        sg.get.order_sheet(tissue, designable=designable)


def test_the_vendors_list_is_not_taken_for_a_test_of_the_labels(tissue, tmp_path, monkeypatch):
    """Of the genes that tell nothing, a real list keeps those that are expressed."""
    monkeypatch.chdir(tmp_path)
    tissue = tissue[tissue.obs["subtype"].isin(["T8", "B2"]), :1000].copy()
    tissue.X = tissue.X.multiply(np.arange(1000) < 700).tocsr()
    tissue.write_h5ad("tissue.h5ad")
    Path("designable.txt").write_text("\n".join(tissue.var_names[:700]))
    line = "panel tissue.h5ad --groupby class --n-genes 5 --designable designable.txt --n-folds 2 -o out"
    done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert "evaluation" in ad.read_h5ad("out/result.h5ad").uns
