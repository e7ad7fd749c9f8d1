import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scglean as sg

EFFICIENCY = np.random.default_rng(1).lognormal(np.log(0.3), 0.7, 120)


def measured(cells, depth=1.0):
    """As another technology would: other efficiencies, and 5% of a neighbour's molecules."""
    rng, counts = np.random.default_rng(0), cells.X.toarray()
    mixed = 0.95 * counts + 0.05 * counts[rng.permutation(len(counts))]
    return ad.AnnData(rng.poisson(depth * EFFICIENCY * mixed).astype(float), obs=cells.obs, var=cells.var[[]])


@pytest.fixture
def reference(cells):
    sg.tl.design_panel(cells, 30, groupby="type")
    return cells


@pytest.fixture
def query(make_cells):
    """The reference's rarest type is its most common."""
    return measured(make_cells((40, 60, 60, 240), seed=1))


def accuracy(query):
    return (query.obs["predicted"].astype(str) == query.obs["type"].astype(str)).mean()


def test_another_technology_with_other_proportions(reference, query, round_trip):
    sg.tl.annotate(query, round_trip(reference))
    query = round_trip(query)
    assert accuracy(query) > 0.95
    assert list(query.obs["predicted"].cat.categories) == [*"abcd", "unknown"]
    found = query.var["predicted_efficiency"]
    assert set(found.dropna().index) == set(sg.get.genes(reference, "panel"))
    assert np.corrcoef(np.log(found[:20].dropna()), np.log(EFFICIENCY[:20][found[:20].notna()]))[0, 1] > 0.9
    np.testing.assert_allclose(query.obsm["predicted_probabilities"].sum(1), 1, atol=1e-5)


def test_confidence_is_the_share_that_is_right(reference, make_cells):
    shallow = measured(make_cells((500, 500, 500, 500), seed=2), depth=0.15)
    sg.tl.annotate(shallow, reference)
    obs = shallow.obs.query("predicted != 'unknown'")
    right = obs["predicted"].astype(str) == obs["type"].astype(str)
    assert right.mean() < 0.9
    for doubtful in (True, False):
        part = (obs["predicted_confidence"] < 0.8) == doubtful
        assert obs["predicted_confidence"][part].mean() == pytest.approx(right[part].mean(), abs=0.06)


def test_a_type_that_the_reference_lacks_is_unknown(cells, make_cells):
    query = measured(make_cells((100, 100, 100, 100, 60), seed=1), depth=2)
    sg.tl.annotate(query, cells, key=None, groupby="type")
    unknown, new = query.obs["predicted"] == "unknown", query.obs["type"] == "e"
    assert unknown[new].mean() > 0.9
    assert unknown[~new].mean() < 0.03
    assert (query.obs["predicted_confidence"][unknown] == 0).all()


def test_genes_are_matched_by_any_name_in_any_order_and_storage(reference, query):
    expected = sg.tl.annotate(query, reference, copy=True).obs
    assert not query.uns
    reference.var_names = [f"ENSG{i:05}.{i % 9}" for i in range(120)]
    order = np.random.default_rng(0).permutation(120)
    x = sparse.csc_matrix(np.column_stack([query.X[:, order], np.full(400, 7)]))
    for names in ([f"S{i}" for i in order], [f"ENSG{i:05}" for i in order]):
        other = ad.AnnData(x, obs=query.obs, var=pd.DataFrame(index=[*names, "NegControlProbe_1"]))[:]
        sg.tl.annotate(other, reference)
        pd.testing.assert_frame_equal(other.obs, expected)


def test_unmeasured_is_not_zero_and_an_empty_cell_gets_no_label(reference, query):
    query = query[:, np.arange(120) % 5 > 1].copy()
    query.X[0], query.X[1, 0] = 0, 1e6
    with pytest.warns(UserWarning, match="were not measured"):
        sg.tl.annotate(query, reference)
    assert accuracy(query) > 0.85
    assert "g0" in query.uns["predicted"]["missing"]
    assert query.obs.iloc[0][["predicted", "predicted_confidence"]].tolist() == ["unknown", 0]
    assert np.isfinite(query.obsm["predicted_probabilities"]).all()


@pytest.mark.parametrize("n_cells", [1, 12])
def test_a_few_cells_and_another_groupby(reference, make_cells, n_cells):
    reference.obs["is a"] = reference.obs["type"] == "a"
    few = make_cells(seed=3)[:: 400 // n_cells].copy()
    few.uns["predicted_colors"] = ["red"]
    sg.tl.annotate(few, reference, groupby="is a")
    assert few.obs["predicted"].tolist() == (few.obs["type"] == "a").astype(str).tolist()
    assert "predicted_colors" not in few.uns


def test_a_large_base_and_counts_in_raw(make_cells):
    reference, query = make_cells(n_genes=700), make_cells(n_genes=700, seed=1)
    reference.raw = reference.copy()
    reference = reference[:, 10:].copy()
    sg.tl.design_panel(reference, 3, groupby="type", base=[f"g{i}" for i in range(5, 650)], use_raw=True)
    sg.tl.annotate(query, reference)
    assert accuracy(query) > 0.97
    assert query.var["predicted_efficiency"].notna().sum() <= 500


def test_errors_say_which_data_set_is_meant(reference, query):
    renamed, logged, empty = query.copy(), query.copy(), query.copy()
    renamed.var_names, logged.X = "x" + query.var_names, np.log1p(query.X)
    empty.X[:, reference.var["panel_selected"]] = 0
    for bad, message in (
        (renamed, "has 0 of the panel's 30 genes"),
        (logged, "In the query: .*log-normalised"),
        (empty, "no counts"),
    ):
        with pytest.raises(ValueError, match=message):
            sg.tl.annotate(bad, reference)
        assert not bad.uns
    reference.layers["counts"], reference.X = reference.X, reference.X.log1p()
    with pytest.raises(ValueError, match=r'In the reference: .*pass reference_layer="counts"'):
        sg.tl.annotate(query, reference, key=None, groupby="type")
    with pytest.raises(KeyError, match="key=None"):
        sg.tl.annotate(query, reference, key="other")
    with pytest.raises(ValueError, match="Pass groupby"):
        sg.tl.annotate(query, reference, key=None)
