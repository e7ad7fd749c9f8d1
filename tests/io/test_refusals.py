"""A file that is refused gets its true cause, and a remedy that works."""

import gzip
import shlex
import shutil
import subprocess
import sys

import anndata as ad
import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import scglean as sg
from scglean._calls.messages import InputError

CSV = b"gene,a,b\nX,1,2\nY,3,4\n"
HDF5 = b"\x89HDF\r\n\x1a\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.loom", HDF5, r"is a Loom file.*read_loom\('.*a\.loom'\)\.write_h5ad\('.*a\.h5ad'\)"),
        ("a.RDS", gzip.compress(b"X\n"), r"is an R object.*readRDS\('.*a\.RDS'\), '.*a\.h5ad'\)"),
        ("a.rds.gz", gzip.compress(b"X\n"), "is an R object"),
        ("GSE1_RAW.tar", b"GSM1", "is an archive.*tarfile -e"),
        ("a.h5ad.gz", gzip.compress(HDF5), r"is a compressed \.h5ad file.*gunzip -k"),
        ("a.csv", gzip.compress(CSV), r"it is gzip data\. End its name with \.gz"),
        ("a.csv.gz", CSV, r"it is not gzip data.*take \.gz off"),
        ("a.h5ad", b"<!DOCTYPE html>", "is a web page"),
        ("a.h5", CSV, "it is not HDF5"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "old or password-protected"),
        ("a.h5ad", b"", "is empty"),
        ("a.csv", CSV.decode().encode("utf-16-le"), 'encoding="utf-16"'),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_a_sound_file_is_not_called_damaged(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as caught:
        sg.read(tmp_path / name)
    assert "is damaged" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz"])
def test_a_compressed_table_is_read_and_a_cut_one_is_damaged(save, name):
    path = save(CSV, name)
    assert_array_equal(sg.read(path).X, [[1, 3], [2, 4]])
    whole = path.read_bytes()
    for content in (whole[:-9], whole[:20] + bytes(9) + whole[29:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="is damaged"):
            sg.read(path)


@pytest.mark.parametrize("inner", [".", "cells.zarr"])
def test_the_line_that_unpacks_a_zipped_store_works(tmp_path, inner):
    ad.AnnData(np.eye(3)).write_zarr(tmp_path / "packed" / inner)
    archive = shutil.make_archive(tmp_path / "my cells.zarr", "zip", tmp_path / "packed")
    with pytest.raises(InputError, match="is a zipped Zarr store") as caught:
        sg.read(archive)
    store, line = caught.value.remedy[0].removeprefix("Unpack it, and pass ").split(": python ")
    subprocess.run([sys.executable, *shlex.split(line)], check=True)
    assert_array_equal(sg.read(store).X, np.eye(3))


def test_hdf5_of_another_kind(tmp_path):
    for name, message in (("molecule_info.h5", "not a 10x matrix: it holds"), ("a.h5ad", "is not AnnData")):
        with h5py.File(tmp_path / name, "w") as file:
            file["umi"] = [1, 2]
        with pytest.raises(InputError, match=message):
            sg.read(tmp_path / name)


def test_a_file_of_a_newer_anndata(tmp_path):
    ad.AnnData(np.eye(3)).write_h5ad(path := tmp_path / "new.h5ad")
    with h5py.File(path, "a") as file:
        file["X"].attrs["encoding-version"] = "9.0.0"
    with pytest.raises(InputError, match="written by a newer anndata"):
        sg.read(path)


def test_what_is_no_path(tmp_path):
    for name in ("lost.h5ad", "lost.csv", "matrix.mtx", "lost/cells.csv", "experiment.xenium"):
        with pytest.raises(FileNotFoundError):
            sg.read(tmp_path / name)
    for wrong in ([], [3], 3):
        with pytest.raises(InputError, match="path"):
            sg.read(wrong)
