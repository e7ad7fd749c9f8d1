"""scVI with its defaults, then Leiden. Needs scvi-tools, in an environment of its own.

python -m benchmarks.peers.scvi_leiden [data set ...]
"""

import sys

import scanpy as sc
import scvi

from benchmarks.data import load_cells
from benchmarks.harness import save, show, timed
from benchmarks.scoring.cells import unlabelled, variable_genes
from benchmarks.scoring.clusters import ari, leiden_labels, leiden_with_k, scanpy_route
from benchmarks.scoring.plain_step import plain_step_seconds

DEFAULT_SETS = ("pbmc3k", "pbmc4k_top2000", "mca_bladder_2100")


def scvi_route(adata):
    """Embed the variable genes with scVI, and give a copy with Leiden's clusters in ``obs["leiden"]``."""
    route = unlabelled(adata)[:, variable_genes(adata)].copy()
    scvi.model.SCVI.setup_anndata(route)
    model = scvi.model.SCVI(route)
    model.train(enable_progress_bar=False, logger=False)
    route.obsm["X_scvi"] = model.get_latent_representation()
    sc.pp.neighbors(route, use_rep="X_scvi")
    route.obs["leiden"] = leiden_labels(route, resolution=1.0)
    return route


def measure(name):
    """Time and score one set, at Leiden's default resolution and with the number of types given."""
    adata = load_cells(name)
    scanpy_route(adata)  # This compiles scanpy's kernels outside the timing.
    step = plain_step_seconds()
    route, seconds = timed(scvi_route, adata)
    n_types = adata.obs["cell_type"].nunique()
    return {
        "data": name,
        "version": scvi.__version__,
        "seconds": seconds,
        "plain_steps": seconds / step,
        "ari": ari(adata, route.obs["leiden"]),
        "ari_told": ari(adata, leiden_with_k(route, n_types)),
    }


if __name__ == "__main__":
    scvi.settings.seed = 0
    rows = (measure(name) for name in sys.argv[1:] or DEFAULT_SETS)
    show(save("scvi_leiden", rows))
