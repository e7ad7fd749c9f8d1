"""A wrong argument is refused before any work, and the caller's state changes no result."""

from contextlib import contextmanager
from inspect import signature

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import torch

import scglean as sg

BATCHED = pytest.mark.parametrize(
    "tool", ["fssc", "clearf_pp", "design_panel", "markers", "scsdae_impute"], indirect=True
)
#: These take a list of names.
LISTS = {"include", "exclude", "base", "panels", "selectors", "independent", "sample_keys"}


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr("torch.autograd.grad", lambda *a, **k: pytest.fail("Training began."))


@pytest.mark.parametrize(
    "tool",
    ["fssc", "clearf_pp", "design_panel", "markers", "scsdae_impute", "evaluate", "annotate"],
    indirect=True,
)
def test_no_argument_takes_a_list_of_columns_unless_it_says_so(tool, cells, no_training):
    function = getattr(sg.pp if tool.name == "scsdae_impute" else sg.tl, tool.name)
    for name in set(signature(function).parameters) - LISTS - {"adata", "query", "reference"}:
        with pytest.raises(ValueError, match=name):
            tool(cells, **{name: ["type", "type"]})
    assert not cells.uns


def test_results_are_read_with_the_same_checks(clustered, tmp_path):
    for function in (sg.get.genes, sg.get.ranking, sg.get.markers, sg.pl.heatmap, sg.pl.path):
        with pytest.raises(ValueError, match=r"key=.* must be one name"):
            function(clustered, ["fssc"])
    with pytest.raises(ValueError, match="resolution"):
        sg.FSSC(resolution="1").fit(clustered.X)


@BATCHED
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("percent_mito", np.arange(105) % 20 / 7),
        ("age", 20 + np.arange(105) % 30),
        ("n_genes", np.arange(105)),
    ],
)
def test_a_measurement_is_no_batch(tool, cells, name, values, no_training):
    cells.obs[name] = values
    with pytest.raises(ValueError, match=r"looks continuous|does not group"):
        tool(cells, batch_key=name)


@pytest.mark.parametrize(("name", "first"), [("lot", 1), ("donor_id", 1015)])
def test_numbered_batches_are_batches(cells, name, first):
    cells.obs[name] = first + np.arange(105) % 12
    cells.obs["text"] = cells.obs[name].astype(str)
    rankings = [
        sg.tl.design_panel(cells, 5, groupby="type", batch_key=key, copy=True).var for key in (name, "text")
    ]
    pd.testing.assert_frame_equal(*rankings)


def test_a_view_of_a_backed_file_is_refused_at_once_or_copied(tool, cells, tmp_path, result_of):
    ad.concat([cells, cells[:9]], index_unique="-").write_h5ad(tmp_path / "cells.h5ad")
    view = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")[:105]
    if tool.name == "reference":
        sg.tl.annotate(cells, view, key=None, groupby="type")
        assert np.mean(cells.obs["predicted"].astype(str) == cells.obs["type"].astype(str)) > 0.9
        return
    with pytest.raises(ValueError, match="view of a backed file"):
        tool(view)
    found, expected = tool.outcome(tool(view, copy=True)), tool.outcome(result_of(tool))
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected.reset_index(drop=True))


@contextmanager
def callers_state():
    torch.set_default_device("meta")  # it stands in for a GPU, and holds no values
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            yield
            assert torch.is_inference_mode_enabled() and torch.is_autocast_enabled("cpu")
            assert torch.empty(0).device.type == "meta"
    finally:
        torch.set_default_device(None)


def test_the_callers_torch_state_changes_nothing(tool, cells, result_of):
    expected = tool.outcome(result_of(tool))
    with callers_state():
        tool(cells)
    pd.testing.assert_frame_equal(tool.outcome(cells), expected, check_exact=True)


def test_nor_does_it_change_a_stored_model(cells, tools, result_of):
    clustered, imputed = result_of(tools["fssc"]), result_of(tools["scsdae_impute"])
    with callers_state():
        latent = sg.FSSC.from_arrays(clustered.uns["k"]["model"]).transform(cells.X)
        values = sg.SDAE.from_arrays(imputed.uns["k"]["model"]).transform(cells.X)
    np.testing.assert_array_equal(latent, clustered.obsm["X_k"])
    np.testing.assert_array_equal(values.toarray(), imputed.layers["k"].toarray())


def test_a_seed_that_is_no_number_is_stored_as_one(cells, tmp_path):
    sg.tl.design_panel(cells, 5, groupby="type", random_state=np.random.RandomState(1))
    cells.write_h5ad(tmp_path / "cells.h5ad")
    assert ad.read_h5ad(tmp_path / "cells.h5ad").uns["panel"]["params"]["random_state"] >= 0
