"""``tl.markers``, and what ``get``, ``pl`` and the report make of any result with a marker table."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import scglean as sg
from scglean._adata.markers import marker_entries
from scglean._adata.results import write_selection
from scglean._adata.source import read_source
from scglean.estimators.markers import find_markers


@pytest.fixture
def marked(three_types):
    three_types.obs["type"] = pd.Categorical.from_codes(three_types.obs["cell_type"].cat.codes, list("abc"))
    sg.tl.markers(three_types, "type", n_genes=6)
    return three_types


def rows_of(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def page(adata, tmp_path):
    sg.report(adata, tmp_path / "report.html")
    return (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("target_sum", "base"), [(None, np.e), (1e4, 2), (1e6, None)])
def test_normalised_values_give_the_answer_of_their_counts(marked, target_sum, base):
    other = ad.AnnData(marked.X.astype(np.float32), marked.obs, marked.var[[]])
    sc.pp.normalize_total(other, target_sum=target_sum)
    if base:
        sc.pp.log1p(other, base=base)
    sg.tl.markers(other, "type", n_genes=6)
    for read in (sg.get.marker_table, sg.get.gates):
        pd.testing.assert_frame_equal(read(other), read(marked))


def test_scaled_values_point_to_the_logged_ones(marked):
    sc.pp.normalize_total(marked)
    sc.pp.log1p(marked)
    marked.raw = marked.copy()
    sc.pp.scale(marked)
    with pytest.raises(ValueError, match=r"looks scaled.*log-normalised values: pass use_raw=True"):
        sg.tl.markers(marked, "type")
    del marked.raw
    with pytest.raises(ValueError, match="before scaling"):
        sg.tl.markers(marked, "type")


def test_a_sample_of_the_cells_gives_the_precision_of_all(monkeypatch):
    rng = np.random.default_rng(0)
    is_rare = np.arange(6000) < 150
    adata = ad.AnnData(rng.poisson(1 + 3 * np.outer(is_rare, np.arange(40) < 10)), {"rare": is_rare})
    whole = sg.get.marker_table(sg.tl.markers(adata, "rare", copy=True))
    monkeypatch.setattr("scglean.estimators.markers.ranking.MAX_CELLS", 1500)
    sampled = sg.get.marker_table(sg.tl.markers(adata, "rare", copy=True))
    assert not sampled.equals(whole)
    assert sampled["precision"][10:].mean() == pytest.approx(whole["precision"][10:].mean(), abs=0.03)


def test_excluded_and_masked_genes_are_in_no_table(marked):
    first, second = sg.get.markers(marked, "markers")["a"][:2]
    sg.tl.markers(marked, "type", exclude=first, mask_var=marked.var_names != second)
    assert marked.var["markers_marker_rank"][[first, second]].isna().all()
    with pytest.raises(ValueError, match="leave no gene"):
        sg.tl.markers(marked, "type", mask_var=np.zeros(marked.n_vars, dtype=bool))


def test_markers_follow_renamed_groups_and_genes(marked):
    before = sg.get.marker_table(marked)
    gates = sg.get.gates(marked)
    marked.obs["type"] = marked.obs["type"].cat.rename_categories(str.upper)
    marked.var_names = "new_" + marked.var_names
    marked = marked[::2, ::-1].copy()
    after = sg.get.marker_table(marked)
    assert after["gene"].tolist() == ("new_" + before["gene"]).tolist()
    for heading in ("group", "nearest"):
        assert after[heading].tolist() == before[heading].str.upper().tolist()
    assert sg.get.gates(marked)["gate"]["A"] == gates["gate"]["a"].replace("gene", "new_gene")
    marked.var["nickname"] = marked.var_names.str.upper()
    nicknames = sg.get.markers(marked, "markers", 2, gene_symbols="nickname")
    assert nicknames["A"] == after["gene"][:2].str.upper().tolist()


def test_merged_groups_take_turns_and_lose_their_figures(marked, tmp_path):
    before = sg.get.markers(marked, "markers")
    marked.obs["type"] = marked.obs["type"].map({"a": "ab", "b": "ab", "c": "c"})
    assert sg.get.markers(marked, "markers", 2) == {
        "ab": [before["a"][0], before["b"][0]],
        "c": before["c"][:2],
    }
    table = sg.get.marker_table(marked)
    assert table["precision"].isna().tolist() == (table["group"] == "ab").tolist()
    assert table["nearest_auc"].isna().all()
    assert sg.get.gates(marked).index.tolist() == ["c"]
    assert "have changed since the markers" in page(marked, tmp_path)


def test_markers_are_not_scored_on_the_labels_that_chose_them(marked):
    genes = sg.get.marker_table(marked, n_genes=3)["gene"].tolist()
    with pytest.raises(ValueError, match=r"seems to come from uns\['markers'\]"):
        sg.tl.evaluate(marked, "type", panels=genes)


def test_a_wrong_key_is_told_the_right_one(marked):
    with pytest.raises(KeyError, match=r"Pass one of \['markers'\]"):
        sg.get.markers(marked)


def test_the_report_keeps_names_as_text(marked, tmp_path):
    marked.obs["type"] = marked.obs["type"].cat.rename_categories(["<b>T</b>", "$x^$", "{0}"])
    text = page(marked, tmp_path)
    assert "&lt;b&gt;T&lt;/b&gt;" in text and "<b>" not in text
    assert sg.get.gates(marked)["gate"]["{0}"].replace(">", "&gt;") in text


def test_cells_that_are_all_alike_have_no_markers(tmp_path):
    adata = ad.AnnData(np.tile(np.arange(20.0), (12, 1)), {"type": list("ab") * 6})
    sg.tl.markers(adata, "type")
    adata.write_h5ad(tmp_path / "alike.h5ad")
    adata = ad.read_h5ad(tmp_path / "alike.h5ad")
    assert sg.get.markers(adata, "markers") == {} and sg.get.gates(adata).empty
    assert "Groups without a marker: a and b" in page(adata, tmp_path)


def test_any_selector_can_store_markers_beside_its_ranking(three_types, tmp_path):
    source = read_source(three_types, layer=None, use_raw=False, gene_symbols=None)
    clusters = pd.Categorical.from_codes(three_types.obs["cell_type"].cat.codes, list("012"))
    found = find_markers(source.matrix.take(), clusters.codes, list("012"))
    uns, var = marker_entries(source, "new", found)
    ranking = {"ranking": np.arange(4), "n_selected": 2, "details": pd.DataFrame({"score": np.ones(4)})}
    write_selection(
        three_types,
        source,
        "new",
        method="new",
        params={},
        **ranking,
        uns=uns,
        var=var,
        obs={"new": clusters},
    )
    three_types.obs["new"] = three_types.obs["new"].cat.rename_categories(list("TBM"))
    markers = sg.get.markers(three_types, "new", 2)
    assert markers["T"] == three_types.var_names[found.table["gene"][:2]].tolist()
    assert sg.get.genes(three_types, "new") == three_types.var_names[:2].tolist()
    axes = sg.pl.heatmap(three_types, "new", 2, show=False)
    assert rows_of(axes) == [*markers["T"], *markers["B"], *markers["M"]]
    assert axes.images[0].get_array().argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2]
    assert "its gate" in page(three_types, tmp_path)
