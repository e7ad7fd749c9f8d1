"""What the report says, and what it keeps to itself."""

import base64
import html
import re
from importlib.metadata import version

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import scglean as sg
from scglean._adata.results import write_result, write_selection
from scglean._adata.source import read_source


def text_of(path):
    return html.unescape(re.sub(r"<[^>]*>", " ", path.read_text(encoding="utf-8")))


def plots_of(path):
    encoded = re.findall(r'base64,([^"]*)"', path.read_text(encoding="utf-8"))
    return html.unescape("".join(base64.b64decode(plot).decode() for plot in encoded))


@pytest.fixture
def reported(tmp_path):
    def write(adata, **options):
        sg.report(adata, tmp_path / "report.html", **options)
        return text_of(tmp_path / "report.html")

    return write


def test_the_finding_is_the_stored_one(page, study):
    scores = study.uns["evaluation"]["scores"].query("n_genes == 12").set_index("selector")
    own, text = scores.loc["clearf"], text_of(page)
    assert "12 genes of 58 candidates were selected to tell the classes of state apart" in text
    assert f"an AUC of {own.auc:.2f} (95% interval {own.auc_low:.2f} to {own.auc_high:.2f})" in text
    assert f"the best baseline, random, reaches {scores.auc['random']:.2f}" in text


def test_worries_and_methods(page):
    text = text_of(page)
    for expected in (
        "handling or donor (sex: XIST)",
        "Split the folds by patient",
        "3 folds, 1 repeat",
        "mask_var=58 of 60 genes",
        f"anndata {version('anndata')}",
        "doi:10.3390/bioengineering10070824",
    ):
        assert expected in text
    assert "no better than chance" not in text


def test_it_holds_no_sample_no_path_and_no_gene_that_it_does_not_show(page, study):
    everything = page.read_text(encoding="utf-8") + plots_of(page)
    assert "Secret" not in everything
    assert str(page.parent) not in everything
    assert set(re.findall(r"gene\d+", text_of(page))) <= set(sg.get.genes(study, "clearf"))


def test_markup_stays_text_in_the_plots(page, awkward):
    assert all(f">{name}</text>" in plots_of(page) for name in [*awkward, "$well$", "<i>sick</i>"])


@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_a_file_gives_the_same_page_and_no_figure_stays_open(page, study, tmp_path, form):
    getattr(study.copy(), f"write_{form}")(tmp_path / f"study.{form}")
    back, figures = getattr(ad, f"read_{form}")(tmp_path / f"study.{form}"), plt.get_fignums()
    sg.report(back, tmp_path / "again.html", key="clearf", title="<u>Ours</u>")
    assert (tmp_path / "again.html").read_text(encoding="utf-8") == page.read_text(encoding="utf-8")
    assert plt.get_fignums() == figures


def test_noise_is_called_noise(study, reported):
    noise = study[:24, 5:].copy()
    noise.uns.clear()
    sg.tl.clearf_pp(noise, "state", n_genes=4, clustering=None)
    assert "were not cross-validated" in reported(noise)
    sg.tl.evaluate(noise, "state", selectors=["clearf", "random"], n_genes=3, n_repeats=1, evidence=False)
    text = reported(noise, worries="Our own doubt.")
    for expected in (
        "no better than chance",
        "not clearly better than random",
        "only 24 samples",
        "own doubt",
    ):
        assert expected in text
    assert "The accuracy is that of 3 genes, but clearf has 4" in text
    assert "were not cross-validated" not in text


def test_a_fourth_selector_needs_no_change(study, reported):
    adata = study.copy()
    adata.var["symbol"] = [f"S{i}" for i in range(60)]
    source = read_source(adata, layer=None, use_raw=False, gene_symbols=None)
    result = {"ranking": np.array([9, 7, 8]), "details": pd.DataFrame({"pull": [0.125, 0.5, 3]}), "uns": {}}
    write_selection(adata, source, "new", method="magnet", params={"poles": 2}, n_selected=2, **result)
    text = reported(adata[:10, :9], key="new", gene_symbols="symbol")
    for expected in ("led by gene9 and S7", "pull", "0.125", "made by magnet", "poles=2"):
        assert expected in text
    assert "clearf" not in text


@pytest.mark.parametrize(
    ("uns", "expected"),
    [
        ({"has_structure": False}, ["look like one population", "No structure was found"]),
        ({}, ["fall into 2 clusters", "from one state: a", "more likely wrong than right"]),
        ({"groups": ["a", "b"], "missing": ["CD4"]}, ["20 of 40 cells", "50% of the cells are empty", "CD4"]),
    ],
)
def test_doubtful_labels_are_told(study, reported, uns, expected):
    adata = study.copy()
    obs = {"k": pd.Categorical(["a", "unknown"] * 20), "k_confidence": np.full(40, 0.3)}
    source = read_source(adata, layer=None, use_raw=False, gene_symbols=None)
    write_result(
        adata, "k", method="labeller", params={"batch_key": "state"}, uns=uns, source=source, obs=obs
    )
    text = reported(adata, key="k")
    assert [phrase for phrase in expected if phrase not in text] == []


def test_a_mistake_leaves_the_old_file(study, tmp_path):
    (old := tmp_path / "old.html").write_text("old")
    with pytest.raises(KeyError, match="Pass one of"):
        sg.report(study, old, key="fssc")
    with pytest.raises(ValueError, match="no result to report"):
        sg.report(ad.AnnData(study.X), old)
    with pytest.raises(ValueError, match=r"must end in \.html"):
        sg.report(study, tmp_path / "data.h5ad")
    with pytest.raises(FileNotFoundError, match="Create it first"):
        sg.report(study, tmp_path / "missing" / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
