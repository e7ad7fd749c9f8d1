import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import scglean as sg

EFFICIENCY = np.random.default_rng(1).lognormal(np.log(0.3), 0.7, 120)


def measured(cells, depth=1.0):
    """As another technology would: other efficiencies, and 5% of a neighbour's molecules."""
    rng, counts = np.random.default_rng(0), cells.X.toarray()
    mixed = 0.95 * counts + 0.05 * counts[rng.permutation(len(counts))]
    return ad.AnnData(rng.poisson(depth * EFFICIENCY * mixed).astype(float), obs=cells.obs, var=cells.var[[]])


@pytest.fixture
def reference(cells):
    sg.tl.design_panel(cells, 30, groupby="type", assay="sequencing")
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


def test_a_few_cells_and_another_groupby(reference, make_cells):
    reference.obs["is a"] = reference.obs["type"] == "a"
    few = make_cells(seed=3)[:: 400 // 12].copy()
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


def test_no_panel_is_needed_and_the_labels_are_found_by_name(cells, query):
    expected = sg.tl.annotate(query, cells, groupby="type", copy=True).obs["predicted"]
    cells.obs["CellType"] = cells.obs["type"]
    sg.tl.annotate(query, cells)
    assert accuracy(query) > 0.95
    pd.testing.assert_series_equal(query.obs["predicted"], expected)
    cells.obs["annotation"] = cells.obs["donor"]
    with pytest.raises(ValueError, match=r"any of \['CellType', 'annotation'\]"):
        sg.tl.annotate(query, cells)


def test_foreignness_orders_cells_and_the_unknown_have_their_own_markers(cells, make_cells):
    query = measured(make_cells((100, 100, 100, 100, 60), seed=1), depth=2)
    sg.tl.annotate(query, cells, groupby="type")
    assert roc_auc_score(query.obs["type"] == "e", query.obs["predicted_foreignness"]) > 0.98
    markers = sg.get.markers(query, "predicted", n_genes=3)
    assert set(markers["unknown"]) <= {f"g{i}" for i in range(20, 25)}
    assert set(markers["a"]) <= {f"g{i}" for i in range(5)}
    assert (query.obs["predicted_coarse"] == "unknown").equals(query.obs["predicted"] == "unknown")


def test_a_section_that_one_type_fills_keeps_its_labels(cells, make_cells):
    query = measured(make_cells((30, 30, 30, 900), seed=1), depth=2)
    sg.tl.annotate(query, cells, groupby="type")
    assert accuracy(query) > 0.95


@pytest.mark.parametrize("kind", ["one known type", "one foreign type", "another tissue", "one cell"])
def test_a_query_without_the_references_types_is_refused(cells, make_cells, kind):
    whole = measured(make_cells((200, 200, 200, 200, 200), seed=1), depth=2)
    shuffled = whole.copy()
    shuffled.var_names = np.random.default_rng(0).permutation(whole.var_names)
    query = {
        "one known type": whole[:200],
        "one foreign type": whole[800:],
        "another tissue": shuffled,
        "one cell": whole[:1],
    }[kind].copy()
    with pytest.raises(ValueError, match=r"another tissue.*only one type.*Label the whole section"):
        sg.tl.annotate(query, cells, groupby="type")
    assert not query.uns
    sg.tl.annotate(query, cells, groupby="type", check_resemblance=False)
    assert np.isfinite(query.obsm["predicted_probabilities"]).all()


def test_another_species_and_a_handful_of_genes_are_refused(cells, query):
    with pytest.raises(ValueError, match="has 6 of the reference's 120 genes, which is too few"):
        sg.tl.annotate(query[:, ::20], cells, groupby="type")
    query.var_names = [*query.var_names[:12], *query.var_names[12:].str.upper()]
    cells.var = cells.var[[]]
    with pytest.raises(ValueError, match=r"has 12 of .* 120 if case is ignored.*different species"):
        sg.tl.annotate(query, cells, groupby="type")


@pytest.fixture
def with_twins(cells):
    """No gene tells a1 from a2."""
    cells.obs["subtype"] = cells.obs["type"].astype(str)
    cells.obs.loc[cells.obs["type"] == "a", "subtype"] = ["a1", "a2"] * 75
    return cells


@pytest.mark.parametrize(("groupby", "parent"), [("subtype", "a1 | a2"), (["type", "subtype"], "a")])
def test_types_that_cannot_be_told_apart_get_their_parent(
    with_twins, make_cells, round_trip, groupby, parent
):
    query = measured(make_cells(seed=1), depth=2)
    sg.tl.annotate(query, with_twins, groupby=groupby)
    obs = round_trip(query).obs
    is_twin = obs["type"] == "a"
    assert obs["predicted"][is_twin].isin(["a1", "a2"]).mean() > 0.95
    assert (obs["predicted_coarse"][is_twin] == parent).mean() > 0.8
    assert (obs["predicted_coarse"].astype(str) == obs["type"].astype(str))[~is_twin].mean() > 0.95


def test_positions_help_within_a_section_and_are_not_needed(reference, make_cells):
    """Each type has a stripe. The second section lies on the first, with its stripes in reverse."""
    rng = np.random.default_rng(0)
    query = measured(make_cells((500, 500, 500, 500), seed=2), depth=0.3)
    section = rng.integers(2, size=query.n_obs)
    stripe = np.where(section, 3 - query.obs["type"].cat.codes, query.obs["type"].cat.codes)
    query.obsm["spatial"] = rng.random((query.n_obs, 2)) + np.outer(stripe, [1, 0])
    query.obsm["spatial"][0] = np.nan
    without = sg.tl.annotate(query, reference, spatial_key=None, copy=True)
    query.obs["piece"] = section
    by_argument = sg.tl.annotate(query, reference, batch_key="piece", copy=True)
    mixed = sg.tl.annotate(query, reference, copy=True)
    query.obs["Section"] = section
    query.obs = query.obs.drop(columns="donor")
    by_name = sg.tl.annotate(query, reference, copy=True)
    assert accuracy(by_argument) > max(accuracy(without), accuracy(mixed)) + 0.02
    pd.testing.assert_series_equal(by_name.obs["predicted"], by_argument.obs["predicted"])
    query.obsm["spatial"][:] = 0
    unplaced = sg.tl.annotate(query, reference, copy=True)
    pd.testing.assert_series_equal(unplaced.obs["predicted"], without.obs["predicted"])
    with pytest.raises(ValueError, match="spatial_key='xy' is not in obsm"):
        sg.tl.annotate(query, reference, spatial_key="xy")


def test_failed_probes_and_the_spillover_are_found(cells, make_cells):
    rng = np.random.default_rng(0)
    query = make_cells((300, 300, 300, 300), seed=1)
    counts = query.X.toarray()
    counts = rng.poisson(0.8 * counts + 0.2 * counts[rng.permutation(len(counts))])
    counts[:, 0] = 0
    counts[:, 7] = rng.poisson(1, len(counts))
    query.X = counts.astype(np.float32)
    sg.tl.annotate(query, cells, groupby="type")
    result = query.uns["predicted"]
    assert dict(result["failed_probes"][["gene", "group"]].to_numpy()) == {"g0": "a", "g7": "b"}
    assert result["spillover"] == pytest.approx(0.2, abs=0.06)


def test_a_type_without_the_shared_genes_is_never_given(cells, query):
    cells.X = sparse.csr_matrix(cells.X.multiply((cells.obs["type"] != "b").to_numpy()[:, None]))
    sg.tl.annotate(query, cells, groupby="type")
    assert not query.obsm["predicted_probabilities"][:, 1].any()
    assert (query.obs["predicted"][query.obs["type"] == "b"] == "unknown").mean() > 0.9
    assert accuracy(query[query.obs["type"] != "b"]) > 0.9


def test_a_sample_is_mapped_on_to_clusters(cells, make_cells):
    sg.tl.fssc(cells, n_clusters=4, progress=False)
    query = make_cells(seed=5)
    sg.tl.annotate(query, cells, groupby="fssc")
    assert adjusted_rand_score(query.obs["type"], query.obs["predicted"]) > 0.95


def test_a_class_without_subtypes_is_a_label_too(cells, query):
    cells.obs["class"] = cells.obs["type"].map({"a": "ab", "b": "ab", "c": "c", "d": "d"})
    cells.obs["subtype"] = cells.obs["type"].where(cells.obs["class"] != "d")
    sg.tl.annotate(query, cells, groupby=["class", "subtype"])
    assert accuracy(query) > 0.95
    with pytest.raises(ValueError, match="from coarse to fine"):
        sg.tl.annotate(query, cells, groupby=["type", "class"])


def test_an_ordered_gene_that_the_reference_lacks_is_missing_only_if_the_query_lacks_it(cells, query):
    with pytest.warns(UserWarning, match="They are kept"):
        sg.tl.design_panel(cells, 30, groupby="type", assay="sequencing", include=["COL1A1", "EPCAM"])
    query = ad.concat(
        [query, ad.AnnData(np.ones((query.n_obs, 1)), query.obs[[]], {"var_names": ["EPCAM"]})], axis=1
    )
    with pytest.warns(UserWarning, match="1 of the panel's genes were not measured"):
        sg.tl.annotate(query, cells)
    assert query.uns["predicted"]["missing"] == ["COL1A1"]


def test_positions_can_be_a_table_of_nullable_numbers(reference, query):
    positions = np.random.default_rng(0).random((query.n_obs, 2))
    positions[0] = np.nan
    query.obsm["spatial"] = positions
    expected = sg.tl.annotate(query, reference, copy=True).obs
    query.obsm["spatial"] = pd.DataFrame(positions, query.obs_names, ["x", "y"]).convert_dtypes()
    pd.testing.assert_frame_equal(sg.tl.annotate(query, reference, copy=True).obs, expected)


def test_a_rerun_drops_the_colours_of_the_old_parents(reference, query):
    sg.tl.annotate(query, reference)
    query.uns["predicted_coarse_colors"] = ["red"] * len(query.obs["predicted_coarse"].cat.categories)
    sg.tl.annotate(query, reference)
    assert "predicted_coarse_colors" not in query.uns
