"""`sg.read` on a Xenium folder of a million cells, beside scanpy's reading of its matrix alone.

python -m benchmarks.read_xenium [FOLDER]      (the synthetic run is kept in FOLDER, if one is given)
"""

import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import scglean as sg
from benchmarks.harness import save, seconds_of, show

N_CELLS = 1_000_000
#: The features of 10x's mouse brain run, and its 72 detected genes a cell.
FEATURES = {
    "Gene Expression": 248,
    "Negative Control Probe": 27,
    "Negative Control Codeword": 41,
    "Unassigned Codeword": 225,
}
MEAN_GENE_COUNT = 0.45
MEAN_CONTROL_COUNT = 0.001
#: The instrument compresses its arrays in chunks of this many values.
CHUNK = 80_000
N_DISTINCT_CELLS = 20_000
N_REPEATS = 5


def write_run(folder):
    """Write the matrix, and the table of cells both as Parquet and as CSV, each in a folder of its own."""
    rng = np.random.default_rng(0)
    types = np.repeat(list(FEATURES), list(FEATURES.values()))
    rates = np.where(types == "Gene Expression", MEAN_GENE_COUNT, MEAN_CONTROL_COUNT)
    rates = rates * rng.gamma(2, 0.5, (N_DISTINCT_CELLS, len(types)))
    counts = sparse.csr_matrix(rng.poisson(rates), dtype=np.int32)[
        rng.integers(N_DISTINCT_CELLS, size=N_CELLS)
    ]
    digits_as_letters = str.maketrans("0123456789abcdef", "abcdefghijklmnop")
    ids = [f"{n:08x}".translate(digits_as_letters) + "-1" for n in rng.choice(2**32, N_CELLS, replace=False)]
    names = np.array([f"F{i}" for i in range(len(types))], dtype="S")
    arrays = {
        "data": counts.data,
        "indices": counts.indices.astype(np.int64),
        "indptr": counts.indptr.astype(np.int64),
    }
    arrays |= {"shape": np.array(counts.shape[::-1]), "barcodes": np.array(ids, dtype="S")}
    arrays |= {"features/name": names, "features/id": names, "features/feature_type": types.astype("S")}
    for name in ("parquet", "csv"):
        (folder / name).mkdir(parents=True)
    with h5py.File(folder / "parquet/cell_feature_matrix.h5", "w") as file:
        for name, array in arrays.items():
            chunks = (min(CHUNK, len(array)),)
            file.create_dataset(f"matrix/{name}", data=array, chunks=chunks, compression="gzip", shuffle=True)
    (folder / "csv/cell_feature_matrix.h5").hardlink_to(folder / "parquet/cell_feature_matrix.h5")
    cells = pd.DataFrame({"cell_id": ids})
    for name in ("x_centroid", "y_centroid", "cell_area", "nucleus_area"):
        cells[name] = rng.uniform(0, 10_000, N_CELLS)
    for name in ("transcript", "control_probe", "control_codeword", "unassigned_codeword", "total"):
        cells[f"{name}_counts"] = rng.poisson(100 if name in ("transcript", "total") else 0.05, N_CELLS)
    cells["segmentation_method"] = rng.choice(
        ["Segmented by boundary stain", "Segmented by interior stain"], N_CELLS
    )
    cells.to_parquet(folder / "parquet/cells.parquet")
    cells.to_csv(folder / "csv/cells.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1})


def speeds(folder):
    """Give the best time of each reader. They take turns, so that a busy moment favours none."""
    if not (folder / "csv/cells.csv.gz").exists():
        write_run(folder)
    matrix = folder / "parquet/cell_feature_matrix.h5"
    readers = {
        "scanpy.read_10x_h5": lambda: sc.read_10x_h5(matrix),
        "scanpy.read_10x_h5, gex_only=False": lambda: sc.read_10x_h5(matrix, gex_only=False),
        "sg.read, cells.parquet": lambda: sg.read(folder / "parquet"),
        "sg.read, only cells.csv.gz": lambda: sg.read(folder / "csv"),
    }
    times = pd.DataFrame(
        [{name: seconds_of(read) for name, read in readers.items()} for _ in range(N_REPEATS)]
    )
    for name, seconds in times.min().items():
        yield {"reader": name, "seconds": seconds, "times_scanpy": seconds / times.min().iloc[0]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        show(save("read_xenium", speeds(Path(sys.argv[1] if sys.argv[1:] else scratch))), decimals=2)
