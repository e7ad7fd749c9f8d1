"""Each sample's probabilities, as a CSV file and a workbook."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

from scglean._adata.results import read_result
from scglean._io.gene_sheets import write_sheet

#: Nobody reads more rows by eye, and a workbook of them takes longer to write than they take to score.
_MAX_WORKBOOK_SAMPLES = 2000


def write_scores(adata: AnnData, key: str, folder: Path) -> None:
    """Write ``scores.csv`` and ``scores.xlsx``, of a signature (out of fold) or of a prediction."""
    result = read_result(adata, key, "groups")
    columns = {"sample": adata.obs_names.to_numpy(dtype=object)}
    if (groupby := result["params"].get("groupby")) is not None:
        columns["label"] = adata.obs[groupby].array
    if result["method"] == "predict":
        columns["predicted"] = adata.obs[key].array
        columns |= {name: adata.obs[f"{key}_{name}"].array for name in ("confidence", "foreignness")}
    for group, probabilities in zip(result["groups"], adata.obsm[f"{key}_probabilities"].T, strict=True):
        columns[f"probability of {group}"] = probabilities
    write_sheet(pd.DataFrame(columns), folder, "scores", workbook=adata.n_obs <= _MAX_WORKBOOK_SAMPLES)
