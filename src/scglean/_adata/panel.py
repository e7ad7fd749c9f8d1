"""The load of a stored panel."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.results import read_result
from scglean._calls.messages import InputError


def read_load(adata: AnnData, key: str) -> tuple[pd.DataFrame, float]:
    """Return the ``base`` and ``added`` load of each group, indexed by a name to show, and the budget."""
    result = read_result(adata, key, "ranking")
    if "load" not in result:
        raise InputError(
            f"The load of {key!r} is not known.",
            remedy="Only a panel that was designed for imaging, on a whole transcriptome, has one.",
        )
    table = result["load"].astype({"group": str, "condition": str})
    names = table["group"].where(table["condition"] == "", table["group"] + ", " + table["condition"])
    is_coarse = table["level"] < table["level"].max()
    names = names.mask(is_coarse, names + " (all)")
    return table.set_axis(names)[["base", "added"]], result["params"].get("max_load") or np.inf
