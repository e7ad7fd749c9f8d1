"""The files of ``scglean annotate``, and its report."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import scglean as sg


def test_labels_are_written_for_people_and_for_the_viewer(run):
    cells = sg.datasets.simulate(900, 80, n_types=3, informative=0.5, signal=2)
    cells.obs["cell_type"] = cells.obs["cell_type"].cat.rename_categories(["=SUM(A1)", "_b<i>", "$c$"])
    cells[:400].copy().write_h5ad("reference.h5ad")
    query = ad.AnnData(cells.X[400:].toarray(), var=cells.var[[]])
    query.obs_names = [f"{i:04}-1" for i in range(500)]
    query.obsm["spatial"] = np.random.default_rng(0).random((500, 2))
    means = cells.to_df().groupby(cells.obs["cell_type"], observed=True).mean()
    dead = (means.max() / (means.sum() - means.max() + 0.5)).idxmax()
    query.X[:, query.var_names == dead] = 0
    query.X[0] = 0
    query.write_h5ad("query.h5ad")

    run("annotate query.h5ad --reference reference.h5ad -o out")

    obs = ad.read_h5ad("out/result.h5ad").obs
    assert (obs["predicted"].to_numpy(dtype=str) == cells.obs["cell_type"][400:]).mean() > 0.9
    labels = pd.read_csv("out/labels.csv")
    assert list(labels) == ["cell_id", "label", "confidence", "foreignness", "coarse"]
    assert labels["cell_id"].tolist() == query.obs_names.tolist()
    assert labels["label"].tolist() == obs["predicted"].astype(str).replace("=SUM(A1)", "'=SUM(A1)").tolist()
    np.testing.assert_allclose(labels["confidence"], obs["predicted_confidence"], atol=1e-3)
    viewer = pd.read_csv("out/cell_groups.csv")
    pd.testing.assert_frame_equal(viewer, labels[["cell_id", "label"]].rename(columns={"label": "group"}))
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "The section, by label" in page
    assert f"as in the reference: {dead}." in page
    assert "_b&lt;i&gt;" in page
    assert "0001-1" not in page
