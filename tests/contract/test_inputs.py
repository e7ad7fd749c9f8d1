"""What users bring, through every public function that it can reach.

Every refusal is here, for all of them. What must work is here for ``evaluate`` and for both sides
of ``annotate``; the selectors and the imputation have those rows among their own tests.
"""

from inspect import signature

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

import scglean as sg

pytestmark = pytest.mark.filterwarnings("ignore:.* names are not unique")

COUNTS_ONLY = ("fssc", "design_panel", "annotate", "reference")
LABELLED = ("clearf_pp", "design_panel", "markers", "evaluate", "reference")
BATCHED = ("fssc", "clearf_pp", "design_panel", "markers", "scsdae_impute")
SCORED = ("evaluate", "annotate", "reference")


def through(*names):
    return pytest.mark.parametrize("tool", names, indirect=True)


@pytest.fixture
def refuses(tool, snapshot, monkeypatch):
    """The error comes before any training, and leaves the data as they were."""

    def check(adata, message, **options):
        monkeypatch.setattr("torch.Tensor.backward", lambda *a, **k: pytest.fail("Training began."))
        before = snapshot(adata)
        with pytest.raises(ValueError, match=message):
            tool(adata, **options)
        assert snapshot(adata) == before

    return check


def test_every_function_that_reads_a_matrix_is_under_contract(tools):
    public = {name: getattr(module, name) for module in (sg.tl, sg.pp) for name in module.__all__}
    readers = {name for name, function in public.items() if "layer" in signature(function).parameters}
    assert readers == set(tools) - {"reference"}
    for name in readers:
        shared = {"use_raw", "gene_symbols", "key_added", "copy"}
        if name != "predict":  # a score depends on the sample and the model alone
            shared.add("random_state")
        assert shared <= set(signature(public[name]).parameters)


@pytest.mark.parametrize("value", [np.nan, np.inf, -2])
def test_a_bad_value_is_placed(refuses, cells, value):
    cells.X = cells.X.toarray()
    cells.X[7, 11] = value
    refuses(cells, "cell 'c7', gene 'g11'")


def test_empty_droplets(refuses, cells):
    empty = cells[np.arange(600) % 100].copy()
    empty.X = sparse.random(600, 40, density=0.01, format="csr", rng=0).ceil()
    refuses(ad.concat([cells, empty], index_unique="-"), "Filter the cells")


def test_only_zeros(refuses, cells):
    cells.X = sparse.csr_matrix(cells.shape, dtype=np.float32)
    refuses(cells, "only zeros")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": "lost"}, "'lost' is not in adata.layers"),
        ({"use_raw": True}, "raw is not set"),
        ({"gene_symbols": "lost"}, "'lost' is not a column"),
        ({"key_added": "a/b"}, "key_added"),
    ],
)
def test_a_shared_argument_that_names_nothing(refuses, cells, options, message):
    refuses(cells, message, **options)


@through(*COUNTS_ONLY)
@pytest.mark.parametrize("transform", ["log", "cpm", "scaled"])
def test_transformed_values_point_to_the_counts(refuses, cells, transform):
    cells.layers["counts"], cpm = (
        cells.X,
        sc.pp.normalize_total(cells, target_sum=1e6, inplace=False)["X"].toarray(),
    )
    cells.X = {"cpm": cpm, "log": np.log1p(cpm / 100), "scaled": sc.pp.scale(np.log1p(cpm / 100))}[transform]
    refuses(cells, r'looks \S*(normalised|scaled).*layer="counts"')


@through(*COUNTS_ONLY, "scsdae_impute", "markers")
def test_counts_in_raw_are_never_read_unasked(refuses, cells):
    cells.raw = cells.copy()
    cells = cells[:, 5:].copy()
    cells.X = sc.pp.scale(cells.X.toarray())
    refuses(cells, "use_raw=True")


@through(*LABELLED)
@pytest.mark.parametrize(
    ("labels", "message"),
    [(np.linspace(0, 1, 105), "looks continuous"), ("one", "one class only"), (None, "not one class")],
    ids=["continuous", "one class", "no labels"],
)
def test_labels_that_are_not_classes(refuses, cells, labels, message):
    cells.obs["type"] = labels
    refuses(cells, message)


@through(*BATCHED)
def test_a_missing_batch(refuses, cells):
    cells.obs["run"] = [None, *"xy" * 52]
    refuses(cells, "missing for 1 cells, first 'c0'", batch_key="run")


@through("fssc", "clearf_pp", "design_panel", "evaluate")
@pytest.mark.parametrize("n_genes", [41, 0, 2.5])
def test_an_impossible_number_of_genes(refuses, cells, n_genes):
    refuses(cells, f"n_genes={n_genes}", n_genes=n_genes)


@through("fssc", "design_panel")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": ["G12"]}, "Nearest: 'g12'"),
        ({"include": "g1", "exclude": "g1"}, "both include and exclude"),
    ],
)
def test_wishes_that_cannot_be_met(refuses, cells, options, message):
    refuses(cells, message, **options)


def test_an_interruption_leaves_the_data_alone(tool, cells, snapshot, monkeypatch):
    def interrupted(*args, **kwargs):
        raise KeyboardInterrupt

    before = snapshot(cells)
    monkeypatch.setattr(sparse.csr_array, "toarray", interrupted)
    monkeypatch.setattr(sparse.csc_array, "toarray", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tool(cells)
    assert snapshot(cells) == before


def accuracy(tool, adata):
    outcome = tool.outcome(adata)
    assert np.isfinite(outcome.select_dtypes("number")).all(axis=None)
    if tool.name == "evaluate":
        return outcome["f1"].item()
    if tool.name == "markers":
        return np.mean(outcome["gene"].str[1:].astype(int) // 4 == outcome["group"].map("abc".index))
    truth = adata.obs["type"] if tool.name == "annotate" else np.repeat(list("abc"), (40, 35, 30))
    return np.mean(outcome["label"].to_numpy() == np.asarray(truth))


def awkward(cells):
    counts = cells.X.toarray()
    counts[:, 30], counts[0], counts[1], counts[2, 20], counts[100:] = (
        0,
        0,
        np.arange(40) == 25,
        1e6,
        counts[100],
    )
    counts[:, 31] = 3 * (counts.sum(1) > 1)
    cells.X, cells.obs_names = counts, ["same"] * 105
    cells.var_names = [*cells.var_names[:37], "a/b c-d.e", "twin", "twin"]
    return cells


def fractional(cells):
    cells.X.data[::3] *= 0.83
    cells.uns["log1p"] = {"base": None}
    return cells


def with_antibodies(cells):
    antibodies = ad.AnnData(np.full((105, 1), 900.0), cells.obs, pd.DataFrame(index=["CD4_TotalSeq"]))
    cells = ad.concat([antibodies, cells], axis=1, merge="first")
    cells.var["feature_types"] = ["Antibody Capture"] + ["Gene Expression"] * 40
    return cells


def wide(cells):
    noise = ad.AnnData(sparse.random(105, 30_000, density=0.002, format="csr", rng=0).ceil(), cells.obs)
    return ad.concat([cells, noise], axis=1, merge="first")


@through(*SCORED, "markers")
@pytest.mark.parametrize(
    "change", [awkward, fractional, with_antibodies, wide, lambda cells: cells[::3, :20].copy()]
)
def test_unusual_matrices_work(tool, cells, change):
    tool(cells := change(cells))
    assert accuracy(tool, cells) > 0.8


@through(*SCORED, "markers")
def test_counts_in_a_layer_or_in_raw(tool, cells, result_of):
    cells.raw, cells.layers["counts"] = cells.copy(), cells.X
    cells.X = cells.X.log1p()
    for adata, where in ((cells.copy(), {"layer": "counts"}), (cells[:, 9:].copy(), {"use_raw": True})):
        tool(adata, **where)
        pd.testing.assert_frame_equal(tool.outcome(adata), tool.outcome(result_of(tool)))


@through("evaluate", "reference")
@pytest.mark.parametrize("names", [[3, 1, 2], [True, False, None], ["T 4/8", "1", "$b$"]])
def test_labels_of_any_type(tool, cells, names):
    cells.obs["my label/1"] = pd.Series(names).take(cells.obs["type"].cat.codes).to_numpy()
    tool(cells, groupby="my label/1")
    found = cells.uns["k"]["recall"]["group"] if tool.name == "evaluate" else cells.uns["k"]["label"]
    assert set(found) - {"unknown"} == {str(name) for name in names if name is not None}


@through("evaluate", "reference", "markers")
def test_a_class_of_two_is_set_aside(tool, make_cells):
    cells = make_cells(sizes=(40, 35, 30, 2))
    cells.obs["type"] = cells.obs["type"].cat.add_categories("unused")
    with pytest.warns(UserWarning, match=r"\['d'\] of obs\['type'\] are set aside"):
        tool(cells)
    assert accuracy(tool, cells) > 0.8


@through("clearf_pp", "design_panel")
def test_a_panel_of_a_small_reference_is_evaluated_at_the_default_sizes(tool, cells):
    """The gene that one cell has is no candidate in the fold that holds this cell out."""
    cells.X = cells.X.toarray()
    cells.X[:, 39] = np.arange(105) == 0
    tool(cells)
    sg.tl.evaluate(cells, "type", selectors="k", n_folds=2, n_repeats=1, evidence=False)
    assert cells.uns["evaluation"]["scores"]["f1"].max() > 0.9
