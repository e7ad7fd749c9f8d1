"""The stored tables of ``evaluate``, as its plots need them."""

from itertools import cycle
from typing import Any

import pandas as pd
from anndata import AnnData

from scglean._adata.results import read_result
from scglean._calls.arguments import check_choice
from scglean.pl._figure import COLOURS


def stored_table(adata: AnnData, key: str, name: str) -> pd.DataFrame:
    """One table of an evaluation."""
    result = read_result(adata, key, "scores")
    if name not in result:
        needs = {"depth": "evidence=True, on counts of cells", "differences": "two or more selectors"}
        raise ValueError(
            f"uns[{key!r}] has no {name!r} table. Run sg.tl.evaluate with {needs.get(name, 'evidence=True')}."
        )
    return result[name]


def rows_of(
    adata: AnnData, key: str, name: str, selector: str | None, n_genes: int | None = None
) -> tuple[pd.DataFrame, str]:
    """One selector's rows at one size, and a title. By default the first selector, at its own size."""
    selectors, table = (
        stored_table(adata, key, "selectors").set_index("selector"),
        stored_table(adata, key, name),
    )
    selector = selectors.index[0] if selector is None else selector
    check_choice("selector", selector, selectors.index)
    table = table[table["selector"] == selector]
    n_genes = int(selectors.loc[selector, "n_genes"]) if n_genes is None else n_genes
    if "n_genes" in table:
        check_choice("n_genes", n_genes, table["n_genes"].unique().tolist())
        table = table[table["n_genes"] == n_genes]
    return table, f"{selector}, {n_genes} genes"


def line_styles(adata: AnnData, key: str) -> dict[str, dict[str, Any]]:
    """Each selector's colour and marker, the same in every plot. Baselines are dashed."""
    selectors = stored_table(adata, key, "selectors")
    looks = zip(selectors["selector"], selectors["kind"], cycle(COLOURS), cycle("osD^vP*X<"))
    return {
        name: {
            "color": colour,
            "marker": marker,
            "markersize": 5,
            "linestyle": "--" if kind == "baseline" else "-",
        }
        for name, kind, colour, marker in looks
    }
