"""What users bring, through every selector that reads labels."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scglean as sg


@pytest.fixture(params=["clearf_pp", "design_panel"])
def select(request):
    def run(adata, groupby="type", n_genes=8, **options):
        if request.param == "clearf_pp":
            options.setdefault("clustering", "kmeans")
        tool = getattr(sg.tl, request.param)
        copied = tool(adata, groupby=groupby, n_genes=n_genes, key_added="k", **options)
        return sg.get.genes(adata if copied is None else copied, "k")

    return run


def types_marked(genes):
    return {int(gene[1:]) // 5 for gene in genes}


def untidy(x):
    """Each entry stored as two halves, in reverse order, with 64-bit indices and explicit zeros."""
    dense = x.toarray()[:, ::-1]
    indices = np.tile(np.arange(x.shape[1])[::-1].repeat(2), x.shape[0])
    messy = sparse.csr_array((dense.repeat(2) / 2, indices, np.arange(x.shape[0] + 1) * 2 * x.shape[1]))
    messy.indices, messy.indptr = messy.indices.astype(np.int64), messy.indptr.astype(np.int64)
    return messy


def read_only(x):
    dense = x.toarray().astype(np.uint16)
    dense.flags.writeable = False
    return dense


@pytest.mark.parametrize("store", [read_only, sparse.csc_matrix, untidy])
def test_storage_changes_nothing(select, cells, store):
    other = ad.AnnData(store(cells.X), obs=cells.obs, var=cells.var)
    before = other.X.size
    assert select(other, n_genes=40) == select(cells, n_genes=40)
    assert other.X.size == before


def test_gene_order_changes_nothing(select, cells):
    view = cells[:, np.random.default_rng(0).permutation(120)]
    assert select(view, n_genes=100) == select(cells.copy(), n_genes=100)
    assert "k" not in cells.uns


def test_a_backed_file_and_a_copy(select, cells, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    assert select(ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")) == select(cells, copy=True)
    assert not cells.uns
    assert list(cells.var) == ["symbol"]


def test_a_result_survives_a_file_and_subsetting(select, cells, round_trip):
    genes = select(cells, batch_key="donor", exclude=["g0", "stress"], mask_var=np.arange(120) != 1)
    back = round_trip(cells)
    pd.testing.assert_frame_equal(
        sg.get.ranking(back, "k"), sg.get.ranking(cells, "k"), check_dtype=False, check_categorical=False
    )
    assert sg.get.genes(back[:50, 3:], "k") == genes
    sg.tl.evaluate(back, "type", selectors="k", n_genes=8, n_folds=2, n_repeats=1, evidence=False)
    assert back.uns["evaluation"]["scores"]["f1"].item() > 0.85
    assert not {"g0", "g1"} & set(back.uns["evaluation"]["genes"]["gene"])


def test_counts_in_a_layer_or_in_raw(select, cells):
    expected = select(cells.copy())
    cells.raw = cells.copy()
    cells.layers["counts"], cells.X = cells.X, cells.X * 0
    assert select(cells, layer="counts") == select(cells[:, 7:].copy(), use_raw=True) == expected


@pytest.mark.parametrize("value", [np.nan, np.inf, -3])
def test_a_bad_value_is_placed(select, cells, value):
    cells.X = cells.X.toarray()
    cells.X[7, 11] = value
    with pytest.raises(ValueError, match="cell 'cell7', gene 'g11'"):
        select(cells)
    assert not cells.uns


def test_awkward_cells_and_genes(select, cells):
    counts = cells.X.toarray()
    counts[:, 30], counts[:, 31] = 0, 3
    counts[0], counts[1], counts[2, 40], counts[360:] = 0, np.arange(120) == 50, 1e6, counts[360]
    counts[:2, 31] = 3
    cells.X = counts
    cells.obs_names = ["same"] * 400
    cells.var_names = [*cells.var_names[:117], "a/b c-d.e", "twin", "twin"]
    assert types_marked(select(cells, n_genes=12)[:4]) >= {0, 1}
    assert np.flatnonzero(cells.var["k_rank"].isna()).tolist() == [30, 31]


def test_fractional_counts_and_small_data(select, make_cells):
    small = make_cells((12, 10, 8), n_genes=20)
    small.X.data[::3] *= 0.83
    assert len(types_marked(select(small, n_genes=3)) & {0, 1, 2}) >= 2


def test_thirty_thousand_genes(select, make_cells):
    assert len(types_marked(select(make_cells((30, 30), n_genes=30_000), n_genes=4)) & {0, 1}) >= 1


def test_empty_droplets_are_refused(select, cells):
    empty = cells[np.arange(2000) % 400].copy()
    empty.X = sparse.random(2000, 120, density=0.005, format="csr", rng=0).ceil()
    with pytest.raises(ValueError, match="Filter the cells"):
        select(ad.concat([cells, empty], index_unique="-"))


def test_antibodies_families_and_masked_genes_are_no_candidates(select, cells):
    cells.var["feature_types"] = np.where(np.arange(120) == 0, "Antibody Capture", "Gene Expression")
    cells.var.loc[["g1", "g2"], "symbol"] = ["MT-CO1", "XIST"]
    cells.var["keep"], cells.var["highly_variable"] = np.arange(120) != 3, False
    select(cells, exclude=["mitochondrial", "S4"], gene_symbols="symbol", mask_var="keep")
    if cells.uns["k"]["method"] == "design_panel":  # imaging leaves out every family by itself
        assert np.flatnonzero(cells.var["k_rank"].isna()).tolist() == [0, 1, 2, 3, 4]
        select(
            cells, exclude=["mitochondrial", "S4"], gene_symbols="symbol", mask_var="keep", assay="sequencing"
        )
    assert np.flatnonzero(cells.var["k_rank"].isna()).tolist() == [0, 1, 3, 4]
    assert sg.get.ranking(cells, "k").loc["g2", "flags"] == "sex"


@pytest.mark.parametrize("names", [[3, 1, 2, 0], [True, False, None, None], ["T 4/8", "1", "$b$", None]])
def test_labels_of_any_type_and_missing_ones(select, cells, names):
    cells.obs["my label/1"] = pd.Series(names).take(cells.obs["type"].cat.codes).to_numpy()
    select(cells, "my label/1")
    assert set(sg.get.ranking(cells, "k")["group"]) == {str(name) for name in names if name is not None}


def test_a_class_of_two_is_set_aside_and_a_rare_one_gets_its_marker(select, make_cells):
    cells = make_cells((1000, 990, 10, 2))
    cells.obs["type"] = cells.obs["type"].cat.add_categories("unused")
    with pytest.warns(UserWarning, match=r"\['d'\] of obs\['type'\] are set aside"):
        assert 2 in types_marked(select(cells, n_genes=3))


def test_a_batch_of_one_cell(select, cells):
    cells.obs.loc["cell0", "donor"] = "alone"
    assert types_marked(select(cells, batch_key="donor")) >= {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_genes": 121}, "more than the 120 candidate genes"),
        ({"n_genes": 0}, "at least 1"),
        ({"groupby": "Type"}, "Nearest: 'type'"),
        ({"groupby": "age"}, "looks continuous"),
        ({"groupby": "one"}, "one class only"),
        ({"batch_key": "type"}, "coincides with the class"),
        ({"batch_key": "gaps"}, "is missing for 1 cells"),
        ({"exclude": ["G1"]}, "Nearest: 'g1'"),
        ({"mask_var": np.zeros(120, dtype=bool)}, "candidate"),
    ],
)
def test_bad_arguments_leave_adata_alone(select, cells, options, message):
    cells.obs = cells.obs.assign(age=np.linspace(0, 1, 400), one="x", gaps=[None] + ["x"] * 399)
    with pytest.raises(ValueError, match=message):
        select(cells, **options)
    assert not cells.uns
    assert list(cells.var) == ["symbol"]
