"""What the report says of a panel, beyond its table of genes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean import pl
from scglean._adata.panel import read_load
from scglean._report.parts import Plot, Section, counted, listed

#: The picture shows at most so many genes, which is some three screens.
_MAX_PICTURED = 150


def describe_panel(
    section: Section,
    adata: AnnData,
    result: Mapping[str, Any],
    ranking: pd.DataFrame,
    gene_symbols: str | None,
) -> None:
    """Add the load, the genes that had to go or that the reference lacks, and a picture of the genes."""
    section.heading = "Panel"
    if "load" in result:
        _describe_load(section, adata, ranking)
    elif result["params"]["assay"] == "imaging":
        section.worries.append(
            "The reference holds only some genes, so the panel's load is not known and no budget was kept. "
            "The image could be too crowded to decode."
        )
    if len(missing := result["include_missing"]):
        section.worries.append(
            f"The reference lacks {listed(missing)}, ordered on request. Their load is not known, and they "
            "have no part in any score."
        )
    if "group_means" in result:
        n_genes = min(result["n_selected"], _MAX_PICTURED)
        which = "The panel's" if n_genes == result["n_selected"] else f"The panel's first {n_genes}"
        caption = f"{which} genes by types, in the reference."
        options: dict[str, Any] = {"gene_symbols": gene_symbols, "show": False}
        section.content.append(Plot.of(caption, pl.heatmap, adata, section.key, n_genes, **options))


def _describe_load(section: Section, adata: AnnData, ranking: pd.DataFrame) -> None:
    table, max_load = read_load(adata, section.key)
    totals = table["base"] + table["added"]
    budget = f", within the budget of {max_load:,.0f}" if np.isfinite(max_load) else ", and no budget was set"
    finding = f"The highest load is {totals.max():,.0f} per 10,000 molecules, in {totals.idxmax()}{budget}."
    if n_thinned := int((ranking["selected"] & (ranking["probe_share"] < 1)).sum()):
        finding += f" That takes fewer probes than usual for {counted(n_thinned, 'gene')}."
    section.findings.append(finding)
    if len(gone := ranking.index[ranking["role"] == "too abundant"]):
        section.worries.append(f"Too abundant for the budget, and so left out: {listed(gone, max_names=20)}.")
    caption = (
        "The load of each type: how many of its molecules the panel would light up, as ordered. Spots that "
        "lie too close cannot be decoded. The budget is a setting of the design, and not a vendor's rule."
    )
    section.content.append(Plot.of(caption, pl.load, adata, section.key, show=False))
