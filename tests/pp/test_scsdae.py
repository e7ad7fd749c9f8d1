"""What `pp.scsdae_impute` writes."""

import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import scglean as sg
from scglean.pl import imputation


def layer(adata):
    return adata.layers["scsdae"].toarray()


def scanpy_values(adata, target_sum=None, base=None):
    adata = ad.AnnData(adata.X.copy())
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata, base=base)
    return adata.X.toarray()


def test_observed_values_are_scanpys_and_zeros_are_filled(counts, imputed):
    seen = counts.X.toarray() > 0
    assert_allclose(layer(imputed)[seen], scanpy_values(counts)[seen], rtol=1e-6)
    assert (layer(imputed)[~seen] > 0).all()
    assert imputed.layers["scsdae"].dtype == np.float32
    assert imputed.var["scsdae_imputed"].all()
    assert imputed.obsm["X_scsdae"].shape == (300, 8)
    assert (counts.X != imputed.X).nnz == 0
    assert "scsdae" not in counts.uns


def test_a_dropped_marker_is_filled_in_its_own_type_only(counts, imputed):
    zero, own = counts.X.toarray()[:, :10] == 0, (counts.obs["type"] == 0).to_numpy()[:, None]
    markers = layer(imputed)[:, :10]
    assert markers[zero & own].mean() > 10 * markers[zero & ~own].mean()


def test_genes_outside_the_mask_keep_their_values_and_stay_sparse(counts):
    counts.var["highly_variable"] = np.arange(60) < 40
    counts.var["symbol"] = [f"S{i}" for i in range(60)]
    sg.pp.scsdae_impute(counts, target_sum=1e4, include="S59", gene_symbols="symbol")
    assert_array_equal(np.flatnonzero(counts.var["scsdae_imputed"]), [*range(40), 59])
    assert_allclose(layer(counts)[:, 40:59], scanpy_values(counts, 1e4)[:, 40:59], rtol=1e-6)
    assert counts.layers["scsdae"][:, 40:59].nnz == counts.X[:, 40:59].nnz


def test_replace_all_brings_observed_values_closer_to_the_truth(counts):
    sg.pp.scsdae_impute(counts, replace="all")
    own = (counts.obs["type"] == 0).to_numpy()  # in which every marker has one true level
    assert layer(counts)[own, :10].std() < 0.6 * scanpy_values(counts)[own, :10].std()
    assert layer(counts).min() >= 0


def test_a_larger_alpha_fills_in_less(counts):
    weak, strong = (sg.pp.scsdae_impute(counts, alpha=a, fallback=False, copy=True) for a in (0.5, 3))
    zero = counts.X.toarray() == 0
    assert (layer(strong)[zero] < layer(weak)[zero]).all()
    assert strong.uns["scsdae"]["alpha"] == 3


@pytest.mark.parametrize("base", [None, 2])
def test_log_normalised_input_keeps_its_units_and_is_imputed_as_its_counts(counts, base):
    counts = counts[(counts.X == 1).sum(1).A1 > 0].copy()
    logged = ad.AnnData(sparse.csr_matrix(scanpy_values(counts, 1e4, base)))
    sg.pp.scsdae_impute(logged)
    sg.pp.scsdae_impute(counts, target_sum=1e4)
    seen = logged.X.toarray() > 0
    assert_array_equal(layer(logged)[seen], logged.X.toarray()[seen])
    assert_allclose(layer(logged) * np.log(base or np.e), layer(counts), rtol=1e-4)


def test_a_batch_is_not_imputed_towards_another(counts):
    dense = counts.X.toarray()
    counts.obs["flask"] = np.where(np.arange(300) < 150, "a", "b")  # a name that gives nothing away
    dense[:150, 30] = 0
    dense[150:, 30] = np.random.default_rng(0).poisson(0.7, 150)  # too little to tell a cell's batch by
    counts.X = sparse.csr_matrix(dense)
    blind, told = (layer(sg.pp.scsdae_impute(counts, batch_key=key, copy=True)) for key in (None, "flask"))
    assert told[:150, 30].mean() < 0.05 * told[150:, 30].mean() < blind[:150, 30].mean()


@pytest.mark.parametrize("replace", ["zeros", "all"])
def test_without_structure_the_user_is_told_and_keeps_their_data(counts, replace):
    counts.X = sparse.csr_matrix(np.random.default_rng(0).permuted(counts.X.toarray(), axis=0))
    with pytest.warns(UserWarning, match="does not beat .* Nothing is imputed"):
        sg.pp.scsdae_impute(counts, replace=replace)
    assert_allclose(layer(counts), scanpy_values(counts), rtol=1e-6)
    assert counts.layers["scsdae"].nnz == counts.X.nnz
    assert not counts.var["scsdae_imputed"].any()
    assert imputation(counts, ax=Figure().subplots()).get_title() == "Failed: nothing was imputed"


def test_the_papers_schedule_is_returned_with_a_warning_unless_it_may_fall_back(counts):
    with pytest.warns(UserWarning, match="may be worse than the data"):
        sg.pp.scsdae_impute(counts, schedule="paper")
    seen = counts.X.toarray() > 0
    assert counts.uns["scsdae"]["alpha"] == 1
    assert_allclose(layer(counts)[seen], scanpy_values(counts)[seen], rtol=1e-6)
    assert layer(counts)[~seen].max() > 0 <= layer(counts).min()
    with pytest.warns(UserWarning, match="Nothing is imputed"):
        sg.pp.scsdae_impute(counts, schedule="paper", fallback=True)
    assert counts.layers["scsdae"].nnz == counts.X.nnz


def test_a_rerun_into_obsm_gives_the_same_values_and_leaves_no_layer(imputed):
    adata = imputed.copy()
    sg.pp.scsdae_impute(adata, output="obsm")
    assert "scsdae" not in adata.layers
    assert list(adata.uns["scsdae"]["genes"]) == list(adata.var_names)
    assert_array_equal(adata.obsm["scsdae"], layer(imputed))


@pytest.mark.parametrize("form", ["h5ad", "zarr"])
def test_the_stored_model_survives_a_file_and_matches_genes_by_name(imputed, tmp_path, form):
    path = tmp_path / f"result.{form}"
    getattr(imputed.copy(), f"write_{form}")(path)
    back = getattr(ad, f"read_{form}")(path)
    query = back[:20, ::-1]
    values = sg.SDAE.from_arrays(back.uns["scsdae"]["model"]).transform(query.X, gene_names=query.var_names)
    assert_allclose(values.toarray(), layer(imputed)[:20, ::-1], rtol=1e-4)
    pd.testing.assert_frame_equal(
        back.uns["scsdae"]["self_check"], imputed.uns["scsdae"]["self_check"], check_index_type=False
    )
    assert imputation(back[:5, :5], ax=Figure().subplots()).get_title().startswith("Passed")


def test_the_plot_shows_the_stored_gains(counts, imputed):
    ax = imputation(imputed, ax=Figure().subplots())
    drawn = [container.lines[0].get_xdata()[0] for container in ax.containers]
    assert drawn == imputed.uns["scsdae"]["self_check"]["gain"].tolist()
    assert drawn[0] < drawn[1] < drawn[3]
    with pytest.raises(KeyError, match="Run the function"):
        imputation(counts)


def test_touching_pp_does_not_import_torch():
    code = "import sys, scglean as sg; sg.pp.scsdae_impute; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
