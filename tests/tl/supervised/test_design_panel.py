import numpy as np
import pytest

import scglean as sg


def design(adata, n_genes, **options):
    sg.tl.design_panel(adata, n_genes, groupby="type", **options)
    return sg.get.ranking(adata, "panel")


def types_marked(genes):
    return [int(gene[1:]) // 5 for gene in genes]


def test_the_order_is_nested_and_every_type_comes_early(cells):
    short, long = design(cells, 4), design(cells, 60)
    assert list(short.index) == list(long.index)
    assert (short["selected"].sum(), cells.var["panel_selected"].sum()) == (4, 60)
    assert len(set(types_marked(short.index[:4])) & {0, 1, 2, 3}) >= 3


@pytest.mark.parametrize("n_base", [0, 40])
def test_long_panels_are_nested_too(make_cells, n_base):
    cells = make_cells(n_genes=1400)
    base = cells.var_names[100 : 100 + n_base]
    longest = design(cells, 600, base=base)
    for n_genes in (150, 200, 450):
        panel = design(cells, n_genes, base=base).query("selected")
        assert list(panel.index) == list(longest.index[:n_genes])
        assert list(panel["reason"]) == list(longest["reason"][:n_genes])


def test_the_sheet_says_why_and_offers_substitutes(cells):
    sheet = design(cells, 4, gene_symbols="symbol").query("selected")
    counts = cells.to_df()
    expression = (
        (1e4 * counts.div(counts.sum(axis=1), axis=0)).groupby(cells.obs["type"], observed=True).mean()
    )
    np.testing.assert_allclose(sheet["expression"], expression[sheet.index].max(), rtol=1e-5)
    for gene, row in sheet.iterrows():
        assert (row["gene_id"], row["symbol"]) == (gene, gene.replace("g", "S"))
        assert row["group"] == "abcd"[int(gene[1:]) // 5]
        assert row["reason"].startswith(f"separates {row['group']} from")
        substitutes = row["substitutes"].split(", ")
        assert types_marked(substitutes) == types_marked([gene]) * 3
        assert not set(substitutes) & set(sheet["symbol"])


def test_later_genes_back_up_markers_and_follow_states(cells):
    rng, counts = np.random.default_rng(0), cells.X.toarray()
    state = rng.random(400) < 0.3
    counts[:, 100:106] = rng.poisson(0.1 + 4 * state[:, None], (400, 6))
    cells.X = counts
    cells.var.loc[["g100", "g101"], "symbol"] = ["FOS", "JUN"]
    sheet = design(cells, 40, assay="sequencing").query("selected")
    assert set(range(4)) <= set(types_marked(sheet.index[:20]))
    assert {f"g{i}" for i in range(20)} <= set(sheet.index)
    assert sheet.query("role == 'variation'").index[0] in {"g102", "g103", "g104", "g105"}
    assert sheet["role"].value_counts()["backup"] > 5


@pytest.mark.parametrize("n_filler", [0, 80])
def test_only_what_the_base_lacks_is_added(cells, n_filler):
    base = [f"g{i}" for i in (*range(10), *range(20, 20 + n_filler))]
    with pytest.warns(UserWarning, match=r"lacks 1 of the \d+ genes of base: \['GONE'\]"):
        sheet = design(cells, 4, base=[*base, "GONE"], include=["g119", "g0"])
    assert sheet.index[0] == "g119"
    assert set(types_marked(sheet.index[1:4])) <= {2, 3}
    assert list(cells.var_names[cells.var["panel_base"]]) == base
    assert cells.var.loc[base, "panel_rank"].isna().all()
    assert cells.uns["panel"]["base_missing"] == ["GONE"]
    with pytest.warns(UserWarning, match="GONE"):
        sg.tl.evaluate(
            cells, "type", selectors="panel", panels={"base": base}, n_genes=4, n_folds=2, n_repeats=1
        )
    scores = cells.uns["evaluation"]["scores"]
    assert scores["n_genes"].tolist() == [len(base) + 4, len(base)]
    assert scores["f1"].iloc[0] > scores["f1"].iloc[1] + 0.1


def test_limits_bind_all_but_the_included(cells):
    free = design(cells, 5)["expression"]
    sheet = design(cells, 5, min_expression=30, max_expression=300, include="g0", mask_var=np.arange(120) > 0)
    assert free["g0"] > 300
    assert set(sheet.index) == {"g0", *free.index[free.between(30, 300)]}
    assert set(", ".join(sheet["substitutes"]).split(", ")) <= {"", *sheet.index[5:]}


def test_a_gene_must_work_in_every_donor(cells):
    counts, obs = cells.X.toarray(), cells.obs
    obs["donor"] = np.where(np.arange(400) % 8, "x", "y")
    counts[:, 50] = np.random.default_rng(0).poisson(60 * ((obs["type"] == "a") & (obs["donor"] == "x")))
    counts[:, :5] = np.random.default_rng(0).binomial(counts[:, :5].astype(int), 0.3)
    cells.X = counts
    assert design(cells, 8).loc["g50", "selected"]
    row = design(cells, 60, batch_key="donor").loc["g50"]
    assert not row["selected"]
    assert row["consistency"] < 0.25


def test_without_labels_the_panel_is_for_fsscs_clusters(cells, make_cells):
    sg.tl.design_panel(cells, 10, exclude="g0", progress=False)
    assert set(types_marked(sg.get.genes(cells, "panel"))) >= {0, 1, 2, 3}
    assert "g0" not in sg.get.ranking(cells, "panel").index
    query = make_cells(seed=1)
    sg.tl.annotate(query, cells)
    assert (
        query.obs.groupby("predicted", observed=True)["type"]
        .agg(lambda types: types.value_counts().max())
        .sum()
        > 370
    )
    design(cells, 10)
    assert "panel_cluster" not in cells.obs


def test_transformed_values_are_refused_unless_overruled(cells):
    cells.layers["counts"], cells.X = cells.X, cells.X.log1p()
    with pytest.raises(ValueError, match=r'log-normalised.*pass layer="counts"'):
        design(cells, 5)
    assert design(cells, 5, check_counts=False)["selected"].sum() == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": ["g1", "g2", "g3"]}, "more than n_genes=2"),
        ({"include": ["G1"]}, "Nearest: 'g1'"),
        ({"include": ["g1"], "exclude": ["g1"]}, "both include and exclude"),
        ({"base": ["G1", "G2"]}, "no gene of base"),
        ({"min_expression": 5, "max_expression": 1}, "no room"),
        ({"min_expression": 1e5}, "more than the 0 candidate genes"),
    ],
)
def test_bad_constraints(cells, options, message):
    with pytest.raises(ValueError, match=message):
        design(cells, 2, **options)
    assert not cells.uns
