"""In memory, on disk and on Dask, every function gives the same result."""

import os

import anndata as ad
import joblib
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import scglean as sg
from scglean._adata.tables import in_memory as loaded
from scglean._matrix import storage as storage_module
from scglean._matrix.matrix import Matrix
from scglean._matrix.summary import summarise

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


def run_all(adata):
    """Each function's result, as arrays."""
    sg.tl.fssc(adata, n_genes=12)
    sg.tl.clearf_pp(adata, "cell_type", n_genes=10)
    sg.tl.design_panel(adata, 10, groupby="cell_type")
    sg.tl.evaluate(
        adata, "cell_type", selectors=["clearf"], n_genes=10, n_folds=2, n_repeats=1, evidence=False
    )
    sg.tl.markers(adata, "cell_type", n_genes=5)
    sg.tl.annotate(adata, adata)
    sg.pp.scsdae_impute(adata, fallback=False)
    layer = adata.layers["scsdae"]
    return {
        **{key: adata.var[f"{key}_rank"] for key in ("fssc", "clearf", "panel")},
        "markers": adata.var["markers_marker_rank"],
        "gates": sg.get.gates(adata)["recall"],
        "clusters": loaded(adata.obs)["fssc"].cat.codes,
        "labels": loaded(adata.obs)["predicted"].cat.codes,
        "auc": adata.uns["evaluation"]["scores"]["auc"],
        "latent": np.hstack([adata.obsm["X_fssc"], adata.obsm["X_scsdae"]]),
        "imputed": (layer.compute() if isinstance(layer, da.Array) else layer).toarray(),
    }


def assert_same(found, wanted):
    for name in wanted:
        np.testing.assert_allclose(found[name], wanted[name], atol=1e-4, err_msg=name)


@pytest.fixture(scope="module")
def folder(_three_types, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    _three_types.write_h5ad(folder / "cells.h5ad")
    _three_types.write_zarr(folder / "cells.zarr")
    return folder


@pytest.fixture(scope="module")
def in_memory(_three_types):
    return run_all(_three_types.copy())


@pytest.fixture
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_dask(adata):
    return ad.AnnData(da.from_array(adata.X, chunks=(70, 50), asarray=False), obs=adata.obs, var=adata.var)


@pytest.mark.parametrize("storage", ["backed", "by gene", "zarr", "lazy"])
def test_on_disk_equals_in_memory(folder, in_memory, three_types, storage, monkeypatch, tmp_path):
    monkeypatch.setattr(storage_module, "BLOCK_ENTRIES", 120 * 47)
    if storage == "backed":
        adata = ad.read_h5ad(folder / "cells.h5ad", backed="r")
    elif storage == "by gene":
        monkeypatch.setattr(storage_module, "BAND_ENTRIES", three_types.X.nnz // 2)
        ad.AnnData(three_types.X.tocsc(), three_types.obs, three_types.var).write_h5ad(tmp_path / "csc.h5ad")
        adata = ad.read_h5ad(tmp_path / "csc.h5ad", backed="r")
    elif storage == "zarr":
        store = zarr.open_group(folder / "cells.zarr", mode="r")
        adata = ad.AnnData(ad.io.sparse_dataset(store["X"]), obs=three_types.obs, var=three_types.var)
    else:
        adata = ad.experimental.read_lazy(folder / "cells.zarr")
    assert_same(run_all(adata), in_memory)
    assert isinstance(adata.layers["scsdae"], da.Array)
    adata.uns.clear()  # whose many small arrays are slow to write, and have tests of their own
    sg.write(adata, tmp_path / "result.zarr")
    written = ad.read_zarr(tmp_path / "result.zarr")
    np.testing.assert_allclose(written.layers["scsdae"].toarray(), in_memory["imputed"], atol=1e-4)


def test_a_cluster_equals_in_memory_even_if_a_worker_dies(client, in_memory, three_types, tmp_path):
    adata, trace = on_dask(three_types), tmp_path / "died"

    def die_once(chunk, block_id=None):
        if block_id == (2, 0) and not trace.exists():
            trace.touch()
            os._exit(1)
        return chunk

    adata.X = adata.X.map_blocks(die_once, meta=sparse.csr_matrix((0, 0), dtype=np.int32))
    assert_same(run_all(adata), in_memory)
    assert trace.exists()
    assert os.getpid() not in set(Matrix(adata.X).map(lambda *_: os.getpid()))


def test_folds_spread_over_the_workers(client, three_types, tmp_path):
    def by_mean(train, n_genes):
        (tmp_path / str(os.getpid())).touch()
        return train.var_names[np.argsort(-train.X.toarray().mean(0))]

    def scores():
        sg.tl.evaluate(three_types, "cell_type", selectors=[by_mean, "clearf"], n_genes=10, n_repeats=1)
        return three_types.uns["evaluation"]["scores"]

    with joblib.parallel_config(backend="dask", n_jobs=-1):
        spread = scores()
    assert {int(path.name) for path in tmp_path.iterdir()} <= set(client.run(os.getpid).values())
    pd.testing.assert_frame_equal(spread, scores())


def test_a_fault_on_dask_is_placed_in_the_whole_matrix(three_types):
    counts = three_types.X.toarray().astype(float)
    counts[200, 60] = np.nan
    with pytest.raises(ValueError, match="row 200, column 60"):
        summarise(Matrix(da.from_array(counts, chunks=(70, 50))), np.random.default_rng(0))


def test_the_sample_is_even_over_a_sorted_file():
    donors = np.repeat(np.arange(1.0, 11), 2000)[:, None]
    sample = summarise(Matrix(donors), np.random.default_rng(0), 3000).sample.data
    assert pd.Series(sample).value_counts().between(240, 360).sum() == 10


@pytest.mark.parametrize("function", [sg.tl.fssc, sg.pp.scsdae_impute])
def test_ctrl_c_changes_neither_adata_nor_its_file(folder, function, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("scglean._torch.optimisers.Adam.step", interrupt)
    content, adata = (folder / "cells.h5ad").read_bytes(), ad.read_h5ad(folder / "cells.h5ad", backed="r")
    before = repr(adata)
    with pytest.raises(KeyboardInterrupt):
        function(adata)
    assert repr(adata) == before
    assert (folder / "cells.h5ad").read_bytes() == content
