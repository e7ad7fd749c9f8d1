"""The data sets, read from the folder that the environment variable ``SCGLEAN_DATA`` names.

docs/benchmarks.md gives the folder's layout and the public source of each file.
"""

import os
from pathlib import Path

import anndata as ad
import numpy as np

#: The single-cell sets that the defaults of version 0.1.0 were chosen on: "the nine" of the docs.
TUNED = (
    "baron_human_donors_top2000",
    "baron_mouse1",
    "kang_ifnb",
    "mca_bladder_2100",
    "pbmc3k",
    "pbmc4k_top2000",
    "worm_neuron",
    "young_kidney_top2000",
    "zheng_facs",
)
#: No default is chosen on these. Look at their scores when a design is finished, and report them.
REPORTED = (
    "bastidas_pancreas",
    "cerebellum_nuclei",
    "gambardella_cell_lines",
    "jaitin_facs",
    "onek1k_donors",
    "packer_worm_embryo",
    "riemondy_lung_top2000",
    "stoeckius_hashing",
    "starmap_visp",
    "xenium_breast_janesick",
)
#: A smaller type leaves too few held-out cells to score.
MIN_TYPE_SIZE = 10
MIN_CELLS_PER_GENE = 3

_ADVICE = 'See "Data" in docs/benchmarks.md for the layout of the folder and the source of each file.'
#: Some benchmarks change the working directory, and a relative path must keep its meaning.
_STARTING_DIRECTORY = Path.cwd()


def data_folder():
    """Give the folder of data, or end the program with a message that says how to name one."""
    setting = os.environ.get("SCGLEAN_DATA")
    if not setting:
        raise SystemExit(f"This benchmark needs data: set SCGLEAN_DATA to their folder. {_ADVICE}")
    folder = _STARTING_DIRECTORY / Path(setting).expanduser()
    if not folder.is_dir():
        raise SystemExit(f"SCGLEAN_DATA is {setting}, which is not a folder. {_ADVICE}")
    return folder


def group_of(name):
    """Say whether a data set is one of the "tuned" nine, a "reported" one, or any "other"."""
    if name in TUNED:
        return "tuned"
    if name in REPORTED:
        return "reported"
    return "other"


def cell_sets():
    """List the folder's single-cell sets."""
    return _names("", ".h5ad")


def bulk_sets():
    """List the folder's bulk sets."""
    return _names("bulk", ".h5ad")


def cohort_sets():
    """List the folder's bulk sets that have several cohorts."""
    return [name for name in _names("cohorts", ".h5ad") if "cohort" in load_cohorts(name).obs]


def spatial_pairs():
    """List the folder's imaging assays that have a sequenced reference."""
    return _names("spatial", "_reference.h5ad")


def load_cells(name):
    """Read a single-cell set, without its smallest cell types and its rarest genes."""
    adata = _read(f"{name}.h5ad")
    cell_types = adata.obs["cell_type"]
    type_sizes = cell_types.map(cell_types.value_counts()).astype(float).to_numpy()
    adata = adata[type_sizes >= MIN_TYPE_SIZE].copy()
    cells_per_gene = np.asarray((adata.X > 0).sum(axis=0)).ravel()
    return adata[:, cells_per_gene >= MIN_CELLS_PER_GENE].copy()


def load_bulk(name):
    """Read a set of ``bulk/``."""
    return _read(f"bulk/{name}.h5ad")


def load_cohorts(name):
    """Read a set of ``cohorts/``."""
    return _read(f"cohorts/{name}.h5ad")


def load_pair(name):
    """Read the cells that an imaging assay measured and their reference, with the genes that both have."""
    spatial = _read(f"spatial/{name}_spatial.h5ad")
    reference = _read(f"spatial/{name}_reference.h5ad")
    genes = spatial.var_names.intersection(reference.var_names)
    return spatial[:, genes].copy(), reference[:, genes].copy()


def _names(subfolder, suffix):
    folder = data_folder() / subfolder
    names = sorted(path.name.removesuffix(suffix) for path in folder.glob(f"*{suffix}"))
    if not names:
        raise SystemExit(f"This benchmark needs files named *{suffix} in {folder}. {_ADVICE}")
    return names


def _read(relative_path):
    path = data_folder() / relative_path
    if not path.is_file():
        raise SystemExit(f"This benchmark needs {path}, which is missing. {_ADVICE}")
    return ad.read_h5ad(path)
