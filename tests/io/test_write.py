"""No sequence of calls loses data: not a write over the input, a changed input, a full disk or a signal."""

import os
import signal
import subprocess
import sys

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scglean as sg

pytest.importorskip("dask.array")
on_posix = pytest.mark.skipif(os.name != "posix", reason="It needs resource limits and SIGHUP.")


def read(path):
    return ad.read_zarr(path) if path.suffix == ".zarr" else ad.read_h5ad(path)


@pytest.fixture(params=["cells.zarr", "cells.h5ad"])
def store(request, three_types, tmp_path):
    three_types.raw = three_types.copy()
    sg.write(three_types, path := tmp_path / request.param)
    return path


def test_results_never_let_anndata_write_over_a_lazy_store(store, three_types):
    lazy = ad.experimental.read_lazy(store)
    for adata in (lazy, lazy[:200]):
        sg.tl.design_panel(adata, 5, groupby="cell_type")
        with pytest.raises(NotImplementedError):
            getattr(adata, f"write_{store.suffix[1:]}")(store)
        with pytest.raises(ValueError, match="still reads from"):
            sg.write(adata, store)
    assert_array_equal(read(store).X.toarray(), three_types.X.toarray())


def test_a_lazy_store_is_written_whole_and_again(store, three_types, tmp_path):
    lazy = ad.experimental.read_lazy(store)
    sg.pp.scsdae_impute(lazy, use_raw=True)
    sg.tl.design_panel(lazy, 5, groupby="cell_type")
    expected = sg.pp.scsdae_impute(three_types, copy=True).layers["scsdae"].toarray()
    for name in ("out.zarr", "out.zarr", "out.h5ad", "out.h5ad"):
        sg.write(lazy, tmp_path / name)
        back = read(tmp_path / name)
        assert_array_equal(back.raw.X.toarray(), three_types.X.toarray())
        assert_allclose(back.layers["scsdae"].toarray(), expected, atol=1e-4)
        pd.testing.assert_frame_equal(back.obs, three_types.obs)
        assert sg.get.genes(back, "panel") == sg.get.genes(lazy, "panel")
    assert not list(tmp_path.glob(".*"))


def test_a_lazy_layer_is_never_computed_from_changed_values(three_types, tmp_path):
    three_types.write_h5ad(path := tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(path, backed="r")
    in_memory = sg.pp.scsdae_impute(backed, copy=True)
    sg.pp.scsdae_impute(backed)
    backed.file.close()
    with h5py.File(path, "r+") as file:
        file["X/data"][7] += 1
    with pytest.raises(ValueError, match="has changed since"):
        sg.write(backed, tmp_path / "out.h5ad")
    assert [file.name for file in tmp_path.iterdir()] == ["cells.h5ad"]
    backed.file.close()
    total = in_memory.layers["scsdae"].sum()
    in_memory.X = in_memory.X.log1p()
    in_memory.write_h5ad(path)
    assert ad.read_h5ad(path).layers["scsdae"].sum() == total


def test_writing_changes_nothing_and_spares_other_folders(three_types, tmp_path):
    three_types.obs["text"] = ["a", "b"] * 150
    before = three_types.obs.copy()
    sg.write(three_types, tmp_path / "out.h5ad")
    pd.testing.assert_frame_equal(three_types.obs, before)
    backed = ad.read_h5ad(tmp_path / "out.h5ad", backed="r")
    sg.write(backed[:9], tmp_path / "part.h5ad")
    assert_array_equal(read(tmp_path / "part.h5ad").X.toarray(), three_types.X[:9].toarray())
    (notes := tmp_path / "mine.zarr" / "notes.txt").parent.mkdir()
    notes.write_text("mine")
    for name, message in {
        "mine.zarr": "other files",
        "out.csv": "must end in",
        "out.h5ad": "still reads",
    }.items():
        with pytest.raises(ValueError, match=message):
            sg.write(backed, tmp_path / name)
    assert notes.read_text() == "mine"


def heed_hangups():
    """A child inherits the ignoring of SIGHUP where the tests themselves run under nohup."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def limit_files_to(n_bytes):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, n_bytes))


@on_posix
def test_a_full_disk_leaves_the_old_file_wherever_it_strikes(three_types, tmp_path):
    program = """
import anndata as ad, pathlib, resource, scglean as sg
adata = ad.read_h5ad("old.h5ad")
size = pathlib.Path("old.h5ad").stat().st_size
for name, limits in {"old.h5ad": range(0, size, 9973), "old.zarr": (0, 999, 9999)}.items():
    for limit in limits:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            sg.write(adata, name)
            raise SystemExit(f"{name} was written within {limit} bytes")
        except OSError as error:
            assert error.filename == name, error
"""
    sg.write(three_types, tmp_path / "old.h5ad")
    sg.write(three_types[:5], tmp_path / "old.zarr")
    content = (tmp_path / "old.h5ad").read_bytes()
    done = subprocess.run([sys.executable, "-B", "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.h5ad", "old.zarr"]
    assert (tmp_path / "old.h5ad").read_bytes() == content
    assert read(tmp_path / "old.zarr").n_obs == 5


@on_posix
def test_the_command_survives_a_full_disk_and_a_closed_terminal(tmp_path):
    sg.datasets.simulate(1500, 120, signal=2).write_h5ad(tmp_path / "cells.h5ad")
    (out := tmp_path / "out").mkdir()
    (out / "report.html").write_text("old")
    command = (
        "panel cells.h5ad --groupby cell_type --n-genes 5 --assay sequencing --no-evaluate -o out --force"
    )
    line = ["-B", "-m", "scglean", *command.split()]
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
    full = subprocess.run([sys.executable, *line, "-q"], preexec_fn=limit_files_to(300_000), **options)
    assert (full.returncode, full.stderr.count("\n")) == (1, 1), full.stderr
    assert "Cannot write to" in full.stderr

    with subprocess.Popen([sys.executable, *line], preexec_fn=heed_hangups, **options) as process:
        assert process.stderr.readline().startswith("Read")
        process.send_signal(signal.SIGHUP)
        said = process.stderr.read()
    assert (process.returncode, said.count("Error: "), "Traceback" in said) == (129, 1, False)
    assert {path.name: path.read_text() for path in out.iterdir()} == {"report.html": "old"}


@on_posix
def test_a_signal_during_a_write_in_python_still_ends_the_process(tmp_path):
    program = """
import anndata as ad, numpy as np, signal, scglean as sg
ad.AnnData.write_zarr = lambda self, path: (path.mkdir(), signal.raise_signal(signal.SIGHUP))
sg.write(ad.AnnData(np.ones((2, 2))), "out.zarr")
"""
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, preexec_fn=heed_hangups)
    assert ended.returncode == -signal.SIGHUP
    assert not list(tmp_path.iterdir())


def test_seuratdisks_raw_is_named_by_its_genes(three_types, tmp_path):
    var = pd.DataFrame({"_index": three_types.var_names}).rename(index=str)
    three_types.raw = ad.AnnData(three_types.X, var=var)
    adata = three_types[:, 40:].copy()
    sg.tl.design_panel(adata, 6, groupby="cell_type", use_raw=True)
    sg.tl.design_panel(three_types, 6, groupby="cell_type")
    sg.write(adata, tmp_path / "out.h5ad")
    back = read(tmp_path / "out.h5ad")
    assert back.raw.var_names.tolist() == three_types.var_names.tolist()
    assert sg.get.genes(back, "panel") == sg.get.genes(three_types, "panel")
    assert np.array_equal(back.var["panel_rank"], three_types.var["panel_rank"][40:], equal_nan=True)
