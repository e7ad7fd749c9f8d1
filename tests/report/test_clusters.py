"""The picture, the tree and the checks of clusters."""

import html
import re
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import scglean as sg
from scglean._report.layout import lay_out

PICTURE = "The cells by cluster"
TREE = "The tree of the clusters"


@pytest.fixture
def page_of(tmp_path):
    def write(adata, **options):
        sg.report(adata, tmp_path / "report.html", **options)
        return html.unescape((tmp_path / "report.html").read_text("utf-8"))

    return write


def worries(page):
    return re.search(r"(?s)<aside.*</aside>", page)[0]


def test_the_picture_and_the_tree_come_before_the_markers_and_the_genes(clustered, page_of):
    page = page_of(clustered)
    parts = [
        PICTURE,
        TREE,
        "Cells by cluster",
        "best markers, and its gate",
        "selected genes, best",
        "hold up",
    ]
    assert sorted(parts, key=page.index) == parts
    assert "has seen the clusters, so the picture is no evidence" in page
    assert page_of(clustered) == page


def test_the_picture_holds_neither_the_cells_order_nor_their_exact_places(clustered, page_of):
    rng = np.random.default_rng(0)
    clustered.obsm["X_umap"] = rng.integers(0, 11, (300, 2)).astype(float)
    page = page_of(clustered)
    assert "on the UMAP" in page
    clustered.obsm["X_umap"] += rng.uniform(0, 1e-3, (300, 2))
    assert page_of(clustered[::-1]) == page


def test_the_layout_keeps_groups_apart_however_small():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(8), [400, 200, 100, 50, 50, 30, 20, 12])
    places = lay_out(10 * np.eye(8)[groups] + rng.normal(size=(len(groups), 8)), rng)
    found = KNeighborsClassifier(7).fit(places, groups).predict(places)
    assert pd.Series(found == groups).groupby(groups).mean().min() > 0.9
    assert all(np.isfinite(lay_out(np.ones((n_points, 8)), rng)).all() for n_points in (1, 2, 20))


def test_only_checks_that_call_for_action_are_worries(clustered, page_of):
    def page_with(*rows):
        clustered.uns["fssc"]["checks"] = pd.DataFrame(rows, columns=["group", "check", "other"])
        return page_of(clustered)

    borders = [("0", "continuum", "1"), ("1", "continuum", "0")]
    page = page_with(*borders, ("2", "no marker", None))
    assert "<td>continuum with 1</td>" in page
    assert not re.search("continuum|doublets|molecules", worries(page))
    clustered.uns["fssc"]["uncorrected_batches"] = ["sorted"]
    clustered.uns["fssc"]["corrected_batches"] = []
    clustered.uns["fssc"]["params"]["batch_key"] = "run"
    page = page_with(*borders, ("2", "continuum", "0"), ("2", "doublet", "0"), ("1", "depth", "0"))
    for expected in ("arbitrary cuts of a continuum", "doublets of two others: 2.", "molecules: 1."):
        assert expected in worries(page)
    assert re.search("levels of run were left uncorrected.*: sorted", page)


def test_a_cut_and_a_restricted_fit(clustered, page_of):
    sg.tl.cut(clustered, 5)
    page = page_of(clustered, key="fssc_cut")
    assert all(part in page for part in (PICTURE, TREE, "was cut into 5 clusters, without fitting"))
    sg.tl.fssc(clustered, restrict_to=("fssc", ["0", "1"]))
    sg.tl.cut(clustered, 3, key="fssc_R")
    page = page_of(clustered, key=["fssc_R", "fssc_R_cut"])
    assert f"The {(clustered.obs['fssc'] != '2').sum()} cells fall into 2 clusters" in page
    assert page.count(f'alt="{PICTURE}') == page.count(f'alt="{TREE}') == 2
    del clustered.uns["fssc"]
    assert "The tree is left out" in page_of(clustered, key="fssc_cut")


def test_a_result_without_a_tree_has_the_picture(page_of):
    old = ad.read_h5ad(Path(__file__).parents[1] / "stored" / "format_1.h5ad")
    page = page_of(old, key="fssc")
    assert PICTURE in page
    assert TREE not in page
    with pytest.raises(ValueError, match="has no tree"):
        sg.pl.tree(old)
