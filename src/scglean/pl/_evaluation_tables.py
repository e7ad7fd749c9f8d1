"""The stored tables of ``evaluate``, as its plots need them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import pandas as pd
from anndata import AnnData

from scglean._adata.results import read_result
from scglean._calls.arguments import check_choice
from scglean._calls.messages import InputError, Part, Suggestion
from scglean.pl._figure import COLOURS

_MARKERS = "osD^vP*X<"
_WITH_EVIDENCE = Suggestion("evidence", True)
#: What ``evaluate`` needs in order to write a table, where ``evidence=True`` is not all.
_REQUIREMENTS: dict[str, tuple[Part, ...]] = {
    "depth": (_WITH_EVIDENCE, ", on counts of cells"),
    "differences": ("two or more selectors",),
}


@dataclass(frozen=True)
class EvaluationTables:
    """An evaluation to draw. The plots take this, so that the report can leave out stale selectors."""

    key: str
    result: Mapping[str, Any]

    @classmethod
    def read(cls, adata: AnnData, key: str) -> "EvaluationTables":
        """Read the evaluation that is stored under ``key``."""
        return cls(key, read_result(adata, key, "scores"))

    def table(self, name: str) -> pd.DataFrame:
        """Return one table, or say how to get it."""
        if name not in self.result:
            requirement = _REQUIREMENTS.get(name, (_WITH_EVIDENCE,))
            raise InputError(
                f"uns[{self.key!r}] has no {name!r} table.",
                remedy=("Run sg.tl.evaluate with ", *requirement, "."),
            )
        return self.result[name]

    def rows(self, name: str, selector: str | None, n_genes: int | None = None) -> tuple[pd.DataFrame, str]:
        """Return a table's rows for one selector and length of list, and a title that names both.

        The defaults are the first selector, and the selector's own length.
        """
        selectors = self.table("selectors").set_index("selector")
        table = self.table(name)
        if selector is None:
            selector = selectors.index[0]
        check_choice("selector", selector, selectors.index)
        table = table[table["selector"] == selector]
        if n_genes is None:
            n_genes = int(selectors.loc[selector, "n_genes"])
        if "n_genes" in table:
            check_choice("n_genes", n_genes, table["n_genes"].unique().tolist())
            table = table[table["n_genes"] == n_genes]
        return table, f"{selector}, {n_genes} genes"

    def line_styles(self) -> dict[str, dict[str, Any]]:
        """Return each selector's colour and marker, the same in every plot. Baselines are dashed."""
        styles = {}
        for row, colour, marker in zip(self.table("selectors").itertuples(), cycle(COLOURS), cycle(_MARKERS)):
            linestyle = "--" if row.kind == "baseline" else "-"
            styles[row.selector] = {
                "color": colour,
                "marker": marker,
                "markersize": 5,
                "linestyle": linestyle,
            }
        return styles
