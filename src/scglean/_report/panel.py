"""What the report says of a panel, beyond its table of genes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean import pl
from scglean._adata.panel import read_load
from scglean._report.parts import Plot, Section, counted, listed
from scglean.estimators.evaluation.tables import F1_TOLERANCE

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
            f"The reference lacks {listed(missing)}, ordered on request. Such a gene's load is not known, "
            "and it has no part in any score."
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


def describe_evidence(section: Section, evaluation: Mapping[str, Any], name: str) -> None:
    """Add how many genes of an evaluated panel are enough, and which rules its baselines kept."""
    selectors = evaluation["selectors"].astype({"selector": str}).set_index("selector")
    own = selectors.loc[name]
    sizes = evaluation["scores"].loc[evaluation["scores"]["selector"] == name, "n_genes"]
    if len(sizes) > 1:
        base = f" beyond the base of {own['n_base']:,}" if own["n_base"] else ""
        enough = counted(int(own["enough"] - own["n_base"]), "gene") + base
        if own["enough"] < sizes.max():
            finding = f"To tell the types apart, a panel of {enough} is enough: no longer one that was tried"
            section.findings.append(f"{finding} gains over {F1_TOLERANCE} in macro-F1.")
        else:
            section.findings.append(f"The score still rises at {enough}, so a longer panel may do better.")

    baselines = selectors[selectors["kind"] == "baseline"]
    if len(baselines) and "rules_of" in baselines and (baselines["rules_of"] == name).all():
        section.notes.append(
            f"The baselines start from the same base and included genes as {name}, choose among the same "
            "candidates and keep to the same budget. Fewer probes were scored as fewer molecules."
        )
    elif len(baselines):
        section.notes.append(
            f"The baselines were not held to the constraints of {name}, so theirs may be lists that could "
            "not be ordered. Evaluate this panel by itself for a fair comparison."
        )
