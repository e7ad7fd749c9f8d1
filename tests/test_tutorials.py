"""Each notebook runs unchanged, on bundled or simulated data under the name of the file that it reads."""

from pathlib import Path

import anndata as ad
import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from scipy import sparse

import scglean as sg

NOTEBOOKS = sorted((Path(__file__).parents[1] / "tutorials").glob("*.ipynb"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tutorials"), np.random.default_rng(0)
    sg.datasets.pbmc_counts().write_h5ad(folder / "pbmc3k.h5ad")
    sg.datasets.simulate(600, 250, signal=2, n_batches=2).write_h5ad(folder / "atlas.h5ad")
    sick = np.arange(60) % 2
    means = rng.lognormal(6, 1, 200) * 2.0 ** np.outer(sick, np.arange(200) < 20)
    obs = {"label": np.where(sick, "TB", "no_TB"), "cohort": np.repeat(["india", "africa_hiv"], [40, 20])}
    ad.AnnData(rng.poisson(means * rng.gamma(10, 0.1, means.shape)), obs).write_h5ad(folder / "tb_blood.h5ad")
    write_panel_inputs(folder, rng)
    return folder


def write_panel_inputs(folder, rng):
    """The bundled blood cells with enough other genes for a load, a base of 20, ids, and random positions."""
    blood = sg.datasets.pbmc_counts()
    others = ad.AnnData(sparse.csr_matrix(rng.poisson(0.3, (blood.n_obs, 5300))), obs=blood.obs[[]])
    reference = ad.concat([blood, others], axis=1, merge="first")
    reference.write_h5ad(folder / "blood.h5ad")
    blood.write_h5ad(folder / "breast_reference.h5ad")
    blood.obsm["spatial"] = rng.random((blood.n_obs, 2))
    blood.write_h5ad(folder / "breast_section.h5ad")
    (folder / "breast_panel.txt").write_text("\n".join(blood.var_names[:20]))
    symbols = [*blood.var_names, "COL1A1"]
    ids = [f"ENSG{number:011}" for number in range(len(symbols))]
    pd.DataFrame({"Ensembl ID": ids, "Gene symbol": symbols}).to_csv(
        folder / "designable.csv.gz", index=False
    )


def n_plots(notebook):
    return sum(
        "image/png" in out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())
    )


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs_and_draws_the_plots_that_are_saved_in_it(path, folder, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    saved = n_plots(notebook)
    NotebookClient(notebook).execute(cwd=str(folder))
    assert n_plots(notebook) == saved > 0
