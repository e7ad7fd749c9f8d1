"""Each command gives what its library call gives."""

import subprocess
import sys
from inspect import signature
from pathlib import Path

import anndata as ad
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scglean as sg
from scglean._io.tables import read_genes
from scglean.cli import commands
from scglean.cli.job import Job

EVERYTHING = ["genes.csv", "genes.xlsx", "report.html", "result.h5ad"]
MARKER_SHEETS = ["gates.csv", "gates.xlsx", "markers.csv", "markers.xlsx"]


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def report(folder):
    return Path(folder, "report.html").read_text(encoding="utf-8")


def test_cluster_takes_several_inputs_as_batches(run, cells):
    cells[:80].copy().write_h5ad("first.h5ad")
    cells[80:, ::-1].copy().write_zarr("second.zarr")
    run("cluster first.h5ad second.zarr --n-genes 9 --n-clusters 3 --include gene0,gene1 -o out/here")
    result = ad.read_h5ad("out/here/result.h5ad")
    assert names("out/here") == sorted([*EVERYTHING, *MARKER_SHEETS, "tree.csv", "tree.xlsx"])
    assert_array_equal(
        pd.read_csv("out/here/markers.csv")["gene"], sg.get.marker_table(result, "fssc")["gene"]
    )
    assert result.obs[result.uns["fssc"]["params"]["batch_key"]].tolist() == ["first"] * 80 + ["second"] * 70
    assert pd.crosstab(result.obs["fssc"], result.obs["cell_type"]).max(axis=1).sum() > 140
    genes = pd.read_csv("out/here/genes.csv").iloc[:, 0].tolist()
    assert (genes, len(genes), set(genes[:2])) == (sg.get.genes(result), 9, {"gene0", "gene1"})
    assert "150 cells fall into 3 clusters" in report("out/here")


def test_a_tree_is_written_cut_again_and_refined(run, cells):
    cells.var_names = ["=" + name for name in cells.var_names]
    cells.layers["counts"] = cells.X
    cells.X = -cells.X
    cells.write_h5ad("cells.h5ad")
    run("cluster cells.h5ad --layer counts -o out")
    result = ad.read_h5ad("out/result.h5ad")
    nodes = sg.get.tree(result)
    sheet = pd.read_csv("out/tree.csv", index_col="node")
    assert_array_equal(sheet["n_cells"], nodes["n_cells"])
    assert_array_equal(sheet["genes"][1:5], "'" + nodes["genes"][1:5].map(", ".join))

    run("cut out/result.h5ad --n-clusters 2 -o two")
    sg.tl.cut(result, 2)
    sg.tl.markers(result, "fssc_cut", layer="counts")
    assert names("two") == [*MARKER_SHEETS, "report.html", "result.h5ad"]
    assert_array_equal(ad.read_h5ad("two/result.h5ad").obs["fssc_cut"], result.obs["fssc_cut"])
    assert_array_equal(pd.read_csv("two/markers.csv")["gene"], "'" + sg.get.marker_table(result)["gene"])
    assert "150 cells fall into 2 clusters" in report("two")
    run("cut out/result.h5ad --n-clusters 1 -o one")
    assert "--n-clusters or --resolution" in run(
        "cut out/result.h5ad --n-clusters 2 --resolution 2 -o no", status=1
    )

    run("cluster out/result.h5ad --layer counts --restrict-to fssc=0,1 -o part")
    assert set(ad.read_h5ad("part/result.h5ad").obs["fssc_R"]) == {"2", "0-1,0", "0-1,1"}
    assert "such as fssc=0,3" in run("cluster out/result.h5ad --restrict-to fssc -o no", status=1)


def test_markers_are_written_as_tables_and_reported(run, cells):
    cells.var_names = ["=" + name for name in cells.var_names]
    cells.write_h5ad("cells.h5ad")
    run("markers cells.h5ad --groupby cell_type --n-genes 3 -o out")
    assert names("out") == [*MARKER_SHEETS, "report.html", "result.h5ad"]
    sg.tl.markers(cells, "cell_type", n_genes=3)
    assert_array_equal(pd.read_csv("out/markers.csv")["gene"], "'" + sg.get.marker_table(cells)["gene"])
    assert_array_equal(pd.read_csv("out/gates.csv")["gate"], "'" + sg.get.gates(cells)["gate"])
    assert "3 groups of cell_type" in report("out")
    assert "--groupby" in run("markers cells.h5ad --groupby lost -o other", status=1)


def test_a_panel_from_a_sorted_reference_is_scored_with_a_caution(run, cells):
    cells.obs["sample"] = cells.obs["cell_type"].cat.codes
    cells.write_h5ad("sorted.h5ad")
    line = "panel sorted.h5ad --groupby cell_type --n-genes 5 --n-folds 2"
    run(f"{line} -o default")
    assert "3 of 3 types each come from a single sample" in report("default")
    assert "single sample" not in run(f"{line} --no-auto-split -o asked")


def test_a_panel_and_the_cells_that_it_measures(run, cells):
    Path("vendor.csv").write_text("Type,Gene\nT,gene3\nB,gene4\nB,UNHEARD\n")
    output = run("panel cells.h5ad --groupby cell_type --n-genes 8 --base vendor.csv --n-folds 2 -o panel")
    assert output.count("UNHEARD") == 1
    sg.tl.design_panel(cells, 8, groupby="cell_type", base=["gene3", "gene4"])
    assert read_genes("panel/genes.csv") == sg.get.genes(cells, "panel")
    for expected in ("10 genes of panel predict cell_type", "base alone", "wilcoxon", "UNHEARD"):
        assert expected in report("panel")

    ad.AnnData(cells.X, var=cells.var[[]])[:, sg.get.genes(cells, "panel")].copy().write_h5ad("query.h5ad")
    run("annotate query.h5ad --reference panel/result.h5ad -o labelled")
    labels = ad.read_h5ad("labelled/result.h5ad").obs["predicted"].to_numpy(dtype=str)
    assert (labels == cells.obs["cell_type"]).mean() > 0.85
    assert names("labelled") == sorted([*EVERYTHING[2:], *MARKER_SHEETS, "labels.csv", "cell_groups.csv"])
    assert "The query lacks 2 genes of the panel" in report("labelled")


def test_biomarkers_from_a_table_whose_names_stay_text(run, monkeypatch):
    Path("sheet.csv").write_text(Path("sheet.csv").read_text() + "Withdrawn77,1,99,50\n")
    options = "--groupby sick/well --split-by patient --n-genes 3 --n-folds 2 --n-repeats 1"
    assert "Withdrawn77" in run(f"biomarkers counts.tsv --samples sheet.csv {options} -o out")
    result = ad.read_h5ad("out/result.h5ad")
    genes = sg.get.genes(result, "clearf")
    assert sorted(genes) == ["=A1", "NA", "SEPT2"]
    assert read_genes("out/genes.csv") == read_genes("out/genes.xlsx") == genes
    assert "\n'=A1," in Path("out/genes.csv").read_text()
    assert {cell.data_type for cell in openpyxl.load_workbook("out/genes.xlsx").active["A"]} == {"s"}
    assert result.uns["evaluation"]["params"]["split_by"] == "patient"
    assert "an AUC of 1.00" in report("out")
    assert "lacks 1 of the sample sheet" in report("out")
    assert "Withdrawn77" not in report("out")
    assert "not clearly better than anova" not in report("out")
    scores = pd.read_csv("out/scores.csv")
    assert_allclose(scores.iloc[:, 2:], result.obsm["clearf_probabilities"], rtol=1e-5)

    for number, model in enumerate(["model.json", "result.h5ad"]):
        run(f"predict counts.tsv --samples sheet.csv --model out/{model} --groupby sick/well -o new{number}")
        scores = pd.read_csv(f"new{number}/scores.csv")
        assert scores["predicted"].equals(scores["label"])
        assert "External validation" in report(f"new{number}")
        assert pd.read_excel(f"new{number}/scores.xlsx")["predicted"].equals(scores["predicted"])

    monkeypatch.setattr("scglean._io.score_sheets._MAX_WORKBOOK_SAMPLES", len(scores) - 1)
    run("predict counts.tsv --samples sheet.csv --model out/model.json -o new0 --force")
    assert [path.name for path in Path("new0").glob("scores.*")] == ["scores.csv"]


def test_impute(run, cells):
    assert run("impute cells.h5ad --random-state 3 --replace all -q -o out").count("Running") == 0
    result = ad.read_h5ad("out/result.h5ad")
    assert_array_equal(result.X.toarray(), cells.X.toarray())
    assert result.layers["scsdae"].shape == cells.shape
    assert [result.uns["scsdae"]["params"][name] for name in ("random_state", "replace")] == [3, "all"]
    assert f"gaining {result.uns['scsdae']['self_check']['gain']['network']:.3f} nats" in report("out")


@pytest.mark.parametrize(
    ("command", "functions"),
    [
        (commands.cluster, [sg.tl.fssc]),
        (commands.cut, [sg.tl.cut]),
        (commands.panel, [sg.tl.design_panel, sg.get.order_sheet, sg.tl.evaluate]),
        (commands.biomarkers, [sg.tl.signature, sg.tl.evaluate]),
        (commands.predict, [sg.tl.predict]),
        (commands.impute, [sg.pp.scsdae_impute]),
        (commands.annotate, [sg.tl.annotate]),
    ],
)
def test_every_option_is_an_argument_of_the_library_with_its_default(command, functions):
    library = {name: p for function in functions[::-1] for name, p in signature(function).parameters.items()}
    for name, option in signature(command).parameters.items():
        if name not in (*signature(Job).parameters, "evaluate", "ignore_batches"):
            assert name in library
            assert option.default in (None, library[name].default) or name == "n_folds"


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "scglean", "panel", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "--n-genes" in done.stdout, "typer" in imported) == (0, True, True)
    assert not imported & {"numpy", "pandas", "anndata", "rich", "jinja2", "matplotlib"}
