"""What users bring to `pp.scsdae_impute`."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import scglean as sg
from scglean._matrix import storage
from scglean.estimators.sdae import estimator

pytestmark = pytest.mark.filterwarnings("ignore:On held-out molecules", "ignore:.* names are not unique")


def run(adata, **arguments):
    sg.pp.scsdae_impute(adata, **arguments)
    return adata.layers["scsdae"].toarray()


def untidy(x):
    """Each count split over two entries, of which some are zero, out of order and with 64-bit indices."""
    rows = [np.tile(np.arange(a, b)[::-1], 2) for a, b in zip(x.indptr, x.indptr[1:], strict=False)]
    data = np.concatenate([np.r_[x.data[r[: len(r) // 2]] - 1, np.ones(len(r) // 2)] for r in rows])
    messy = sparse.csr_matrix((data, x.indices[np.concatenate(rows)], 2 * x.indptr), shape=x.shape)
    messy.indices, messy.indptr = messy.indices.astype(np.int64), messy.indptr.astype(np.int64)
    return messy


def read_only(x):
    dense = x.toarray().astype(np.uint16)
    dense.flags.writeable = False
    return dense


@pytest.mark.parametrize("store", [read_only, sparse.csc_matrix, sparse.csr_array, untidy])
def test_storage_changes_nothing(counts, imputed, store):
    adata = ad.AnnData(store(counts.X))
    assert_array_equal(run(adata), imputed.layers["scsdae"].toarray())
    assert_array_equal(sparse.csr_array(adata.X).toarray(), counts.X.toarray())


def test_gene_order_and_a_view_change_nothing(counts, imputed):
    order = np.random.default_rng(0).permutation(60)
    assert_array_equal(run(counts[:, order]), imputed.layers["scsdae"].toarray()[:, order])
    assert "scsdae" not in counts.layers


@pytest.mark.parametrize("copy", [False, True])
def test_a_backed_file_in_small_blocks_changes_nothing(counts, imputed, tmp_path, monkeypatch, copy):
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 60 * 23)
    counts.write_h5ad(tmp_path / "counts.h5ad")
    backed = ad.read_h5ad(tmp_path / "counts.h5ad", backed="r")
    result = sg.pp.scsdae_impute(backed, copy=copy) or backed
    assert_allclose(
        result.to_memory().layers["scsdae"].toarray(), imputed.layers["scsdae"].toarray(), rtol=1e-4
    )


@pytest.mark.parametrize(("mode", "target"), [("r", "other.h5ad"), ("r+", "counts.h5ad")])
@pytest.mark.parametrize("dense", [False, True])
def test_the_layer_of_a_backed_file_can_be_saved(counts, imputed, tmp_path, mode, target, dense):
    counts.X = counts.X.toarray() if dense else counts.X
    counts.write_h5ad(tmp_path / "counts.h5ad")
    backed = ad.read_h5ad(tmp_path / "counts.h5ad", backed=mode)
    sg.pp.scsdae_impute(backed)
    backed.write_h5ad(tmp_path / target)
    backed.file.close()
    saved = ad.read_h5ad(tmp_path / target)
    assert (saved.X != counts.X).sum() == 0
    assert_allclose(saved.layers["scsdae"].toarray(), imputed.layers["scsdae"].toarray(), rtol=1e-4)


def test_raw_gives_size_factors_from_genes_that_var_lacks(counts, imputed):
    counts.raw = counts.copy()
    adata = counts[:, 49::-1].copy()
    adata.X = sc.pp.scale(adata.X.toarray())
    with pytest.raises(ValueError, match=r"looks scaled.*use_raw=True"):
        run(adata)
    with pytest.raises(ValueError, match=r"only adata\.raw has"):
        run(adata, use_raw=True, include="g55")
    seen = counts.X.toarray()[:, 49::-1] > 0
    values = run(adata, use_raw=True, mask_var=np.arange(50) >= 5)
    assert_array_equal(values[seen], imputed.layers["scsdae"].toarray()[:, 49::-1][seen])
    assert_array_equal((values > 0).all(0)[5:], adata.var["scsdae_imputed"][5:])
    assert_array_equal(values[:, :5] > 0, seen[:, :5])


def test_antibodies_are_not_imputed_and_do_not_count_towards_the_library(counts, imputed):
    antibodies = np.random.default_rng(0).poisson(500, (300, 1)) * (np.arange(300)[:, None] % 2)
    adata = ad.AnnData(sparse.hstack([antibodies, counts.X], format="csr"))
    adata.var["feature_types"] = ["Antibody Capture"] + ["Gene Expression"] * 60
    values = run(adata)
    assert_array_equal(values[:, 1:], imputed.layers["scsdae"].toarray())
    assert_array_equal(values[:, :1] > 0, antibodies > 0)
    assert not adata.var["scsdae_imputed"].iloc[0]


def test_awkward_cells_genes_and_batches(counts, tmp_path):
    dense = counts.X.toarray()
    dense[:, 58], dense[:2], dense[4] = 0, 0, dense[5]
    dense[1, 3], dense[2, 7] = 1, 1e6
    adata = ad.AnnData(dense)
    adata.var_names, adata.obs_names = ["a/b", "a/b", "x y.1-2", *counts.var_names[3:]], ["same"] * 300
    adata.obs["batch"] = [7, 1, 1, 2] + [1] * 296  # batch 7 is one empty cell, and batch 2 one full cell
    adata.uns["log1p"] = {"base": None}
    values = run(adata, batch_key="batch", fallback=False)
    assert np.isfinite(values).all()
    assert np.isfinite(adata.obsm["X_scsdae"]).all()
    assert not values[0].any()
    assert not values[:, 58].any()
    assert not adata.var["scsdae_imputed"].iloc[58]
    adata.write_h5ad(tmp_path / "awkward.h5ad")


@pytest.mark.parametrize(
    "change",
    [
        lambda x, rng: x[:30, :20],
        lambda x, rng: x[:65],
        lambda x, rng: x * rng.uniform(5, 9, x.shape),
        lambda x, rng: rng.poisson(x * 3000),
        lambda x, rng: np.log1p(x * rng.uniform(20, 90, x.shape)),
    ],
    ids=["tiny", "one left over", "fractional", "deep", "log of continuous values"],
)
def test_unusual_matrices_give_finite_values(counts, change):
    adata = ad.AnnData(change(counts.X.toarray(), np.random.default_rng(0)).astype(np.float32))
    values = run(adata, fallback=False)
    assert np.isfinite(values).all()
    assert (values > 0).mean() > (adata.X > 0).mean()


def test_without_a_mask_it_picks_2000_of_30000_genes():
    adata = ad.AnnData(sparse.csr_matrix(np.random.default_rng(0).poisson(0.1, (40, 30_000))))
    run(adata, fallback=False)
    assert adata.var["scsdae_imputed"].sum() == 2000


def with_entry(value):
    def change(adata):
        adata.X = adata.X.toarray()
        adata.X[5, 7] = value

    return change


def as_cpm(adata):
    adata.layers["counts"] = adata.X.copy()
    sc.pp.normalize_total(adata, target_sum=1e6)


def with_empty_droplets(adata):
    adata.X = sparse.csr_matrix(adata.X.toarray() * (np.arange(300) < 40)[:, None])


def with_a_missing_batch(adata):
    adata.obs["donor"] = [None] + ["a"] * 299


def with_a_layer(adata):
    adata.layers["scsdae"] = adata.X.copy()


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (with_entry(np.nan), {}, "NaN.*'cell5', gene 'g7'"),
        (with_entry(-1), {}, "negative.*'cell5', gene 'g7'"),
        (as_cpm, {}, 'looks normalised.*layer="counts"'),
        (with_empty_droplets, {}, "Filter the cells"),
        (with_a_missing_batch, {"batch_key": "donor"}, "missing for 1 cells"),
        (with_a_layer, {"layer": "scsdae"}, "would overwrite"),
        (with_a_layer, {}, "not a result of scglean"),
        (sc.pp.log1p, {"target_sum": 1e4}, "keeps its own units"),
        (None, {"max_gb": 1e-4}, r'0.000144 GB.*up to 41\).*output="obsm"'),
        (None, {"mask_var": np.arange(60) < 1}, "wider mask"),
        (None, {"include": "G7"}, "Nearest: 'g7'"),
        (None, {"alpha": -1}, "alpha=-1"),
        (None, {"target_sum": 0}, "target_sum=0"),
        (None, {"replace": "some"}, "replace='some'"),
        (None, {"schedule": "slow"}, "schedule='slow'"),
        (None, {"output": "X"}, "output='X'"),
        (None, {"key_added": "a/b"}, "key_added"),
    ],
)
def test_bad_input_is_refused_before_training(counts, monkeypatch, change, arguments, message):
    monkeypatch.setattr(estimator, "fit_denoiser", lambda *a, **k: pytest.fail("training began"))
    if change is not None:
        change(counts)
    before = repr(counts)
    with pytest.raises(ValueError, match=message):
        sg.pp.scsdae_impute(counts, **arguments)
    assert repr(counts) == before


def test_the_check_of_the_scale_can_be_overruled(counts):
    as_cpm(counts)
    assert np.isfinite(run(counts, check_counts=False)).all()
