"""Each cell's label, as a table and as the file that a vendor's viewer imports."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

from scglean._io.gene_sheets import escape_formula

_SUFFIXES = {"label": "", "confidence": "_confidence", "foreignness": "_foreignness", "coarse": "_coarse"}
_DECIMALS = 3


def write_labels(adata: AnnData, key: str, folder: Path) -> None:
    """Write ``labels.csv``, and ``cell_groups.csv`` with the two columns that Xenium Explorer asks for."""
    table = pd.DataFrame({name: adata.obs[key + suffix] for name, suffix in _SUFFIXES.items()})
    table = table.astype({"confidence": float, "foreignness": float}).round(_DECIMALS)
    table.index = table.index.map(escape_formula).rename("cell_id")
    for name in ("label", "coarse"):
        table[name] = table[name].map(escape_formula)
    table.to_csv(folder / "labels.csv")
    table["label"].rename("group").to_csv(folder / "cell_groups.csv")
