"""What a release stored opens, whole, in every later one. The files here are never rewritten.

Each file is `simulate(150, 60, n_types=3, informative=0.4, signal=2)` after each function below.
"""

from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import scglean as sg
from scglean._adata.results import read_result

_read_once = cache(ad.read_h5ad)


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format_*.h5ad")), ids=lambda path: path.stem)
def stored(request):
    return _read_once(request.param).copy()


@pytest.mark.parametrize("key", ["fssc", "clearf", "panel"])
def test_rankings_are_read(stored, key):
    selected = stored.var[stored.var[f"{key}_selected"]].sort_values(f"{key}_rank")
    assert sg.get.genes(stored, key) == selected.index.tolist()


def test_models_predict_what_they_stored(stored):
    clusters = sg.FSSC.from_arrays(stored.uns["fssc"]["model"]).predict(stored.X)
    np.testing.assert_array_equal(clusters, stored.obs["fssc"].cat.codes)
    imputed = sg.SDAE.from_arrays(stored.uns["scsdae"]["model"]).transform(stored.X)
    np.testing.assert_allclose(imputed.toarray(), stored.layers["scsdae"].toarray(), atol=1e-4)


def test_a_stored_panel_labels_and_is_refitted(stored):
    sg.tl.annotate(stored, stored, key_added="again")
    assert np.mean(stored.obs["again"].astype(str) == stored.obs["cell_type"].astype(str)) > 0.9
    sg.tl.evaluate(stored, "cell_type", selectors=["panel", "clearf"], n_genes=8, n_folds=2, n_repeats=1)
    assert stored.uns["evaluation"]["scores"]["f1"].min() > 0.8


@pytest.mark.parametrize("key", ["fssc", "clearf", "panel", "scsdae", "predicted"])
def test_reports_and_their_plots_are_made(stored, key, tmp_path):
    sg.report(stored, tmp_path / "report.html", key=key)
    assert "<h1" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_renamed_clusters_are_followed(stored):
    before = sg.get.markers(stored)
    stored.rename_categories("fssc", ["1", "2", "0"])
    assert sg.get.markers(stored) == {"1": before["0"], "2": before["1"], "0": before["2"]}


def test_a_stored_evaluation_is_shown_until_its_selector_runs_again(stored, tmp_path):
    key = stored.uns["evaluation"]["selectors"].query("kind == 'selector'")["selector"].iloc[0]
    sg.report(stored, tmp_path / "report.html", key=key)
    assert "On held-out data" in (tmp_path / "report.html").read_text(encoding="utf-8")
    sg.tl.design_panel(stored, 4, groupby="cell_type", key_added=key)
    sg.report(stored, tmp_path / "report.html", key=key)
    assert "On held-out data" not in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_panel_counts_as_one_for_sequencing(version):
    stored = _read_once(Path(__file__).parent / f"format_{version}.h5ad").copy()
    assert read_result(stored, "panel")["params"]["assay"] == "sequencing"
    sheet = sg.get.order_sheet(stored)
    assert sheet["gene"].tolist() == sg.get.ranking(stored, "panel").query("selected")["symbol"].tolist()
    assert (sheet["probe_share"] == 1).all()


@pytest.fixture
def format_3():
    return _read_once(Path(__file__).parent / "format_3.h5ad").copy()


def test_a_stored_signature_scores_as_it_did(format_3, tmp_path):
    sg.tl.predict(format_3, format_3, key_added="again")
    np.testing.assert_allclose(
        format_3.obsm["again_probabilities"], format_3.obsm["scored_probabilities"], atol=1e-5
    )
    sg.report(format_3, tmp_path / "report.html", key=["signature", "scored"])
    assert "AUC" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_stored_order_and_section_are_shown(format_3, tmp_path):
    order = sg.get.order_sheet(format_3)
    assert len(order) == format_3.var["panel_selected"].sum()
    assert set(sg.get.markers(format_3, "predicted")) == set(format_3.obs["cell_type"])
    sg.report(format_3, tmp_path / "report.html", key="predicted")
    assert "The section, by label" in (tmp_path / "report.html").read_text(encoding="utf-8")
