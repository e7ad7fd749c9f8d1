"""A way to save text under any name, and a small matrix in the forms that instruments write."""

import bz2
import gzip
import lzma
from io import BytesIO

import h5py
import numpy as np
import pytest
import scipy.io
from scipy import sparse


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        content = content.encode(encoding) if isinstance(content, str) else content
        compression = {".gz": gzip, ".bz2": bz2, ".xz": lzma}.get(path.suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(compression.compress(content) if compression else content)
        return path

    return write


@pytest.fixture
def save_mtx(save):
    def write(matrix, name):
        scipy.io.mmwrite(content := BytesIO(), sparse.coo_matrix(matrix), symmetry="general")
        return save(content.getvalue(), name)

    return write


@pytest.fixture
def save_h5(tmp_path):
    """Cell Ranger's file, of cells by features: version 3 or, given a genome, a part of version 2."""

    def write(counts, name, cells, features, types=None, genome=None):
        counts = sparse.csr_matrix(counts, dtype=np.int32)
        names = np.array(features, dtype="S")
        arrays = {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr}
        arrays |= {"shape": counts.shape[::-1], "barcodes": np.array(cells, dtype="S")}
        if genome is None:
            kinds = np.array(types or ["Gene Expression"] * len(names), dtype="S")
            arrays |= {"features/name": names, "features/id": names, "features/feature_type": kinds}
        else:
            arrays |= {"genes": names, "gene_names": names}
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(tmp_path / name, "a") as file:
            for key, array in arrays.items():
                file[f"{genome or 'matrix'}/{key}"] = array
        return tmp_path / name

    return write
