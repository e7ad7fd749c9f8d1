"""A designed panel, as it is stored."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.panel_request import Missing
from scglean._adata.results import write_selection
from scglean._adata.source import Source
from scglean._calls.messages import Argument, InputWarning
from scglean._genes.names import GeneNames
from scglean.estimators.panel import Constraints, Panel
from scglean.estimators.panel.picks import MIN_STATE_SIZE

#: A warning names at most so many genes. The ranking has them all.
_MAX_NAMED = 10


def write_panel(
    source: Source,
    key: str,
    params: Mapping[str, Any],
    panel: Panel,
    constraints: Constraints,
    missing: Missing,
    *,
    copy: bool,
) -> AnnData | None:
    """Store a panel. The included genes that the reference lacks follow the other included ones."""
    _warn(source, panel, constraints)
    if params["condition_key"] is not None and not (panel.details["role"] == "condition").any():
        warning = InputWarning(
            "No gene was added for ",
            Argument("condition_key", params["condition_key"]),
            f": none differs clearly in a type that has {MIN_STATE_SIZE} cells in each of two conditions.",
        )
        warnings.warn(warning, stacklevel=4)
    n_present = len(source.genes)
    source = _with_genes(source, missing.include)
    rows = np.insert(np.arange(len(panel.ranking)), len(constraints.include), [-1] * len(missing.include))
    ranking = np.insert(panel.ranking, len(constraints.include), np.arange(n_present, len(source.genes)))

    substitutes = np.full(len(panel.ranking), "", dtype=object)
    substitutes[: len(panel.substitutes)] = [", ".join(source.names[found]) for found in panel.substitutes]
    details = panel.details.assign(substitutes=substitutes).reindex(rows).reset_index(drop=True)
    of_missing = ["included", "asked for, and not in the reference", 1.0, ""]
    details.loc[rows < 0, ["role", "reason", "probe_share", "substitutes"]] = of_missing
    details.insert(0, "gene_id", source.genes[ranking].id)
    details.insert(1, "symbol", source.genes[ranking].symbol)

    uns = {
        "base": source.genes.index[constraints.base].tolist(),
        "base_missing": missing.base,
        "include_missing": missing.include,
        "group_means": panel.means.reindex(rows).reset_index(drop=True).rename(index=str),
    }
    if panel.load is not None:
        uns["load"] = panel.load.rename(index=str)
    clusters = pd.Categorical.from_codes(panel.classes.codes, panel.classes.names)
    return write_selection(
        source.adata,
        source,
        key,
        method="design_panel",
        params=params,
        ranking=ranking,
        n_selected=params["n_genes"],
        details=details,
        var={f"{key}_base": np.isin(np.arange(len(source.genes)), constraints.base)},
        uns=uns,
        obs={f"{key}_cluster": clusters} if params["groupby"] is None else {},
        copy=copy,
    )


def _with_genes(source: Source, names: list[str]) -> Source:
    """Add genes that have a name, but no column in the matrix and no row in ``var``."""
    if not names:
        return source
    rows = np.append(np.arange(len(source.genes)), [-1] * len(names))
    genes = GeneNames.of([*source.genes.index, *names]).updated(source.genes, rows)
    return replace(source, genes=genes, var_rows=np.append(source.var_rows, [-1] * len(names)))


def _warn(source: Source, panel: Panel, constraints: Constraints) -> None:
    """Say what the budget could not do, or cost."""
    if constraints.is_imaging and np.isfinite(constraints.max_load) and panel.load is None:
        warning = InputWarning(
            f"The reference holds only {len(source.genes):,} genes, so the load cannot be known, and the "
            "panel is designed without ",
            Argument("max_load"),
            ".",
            remedy="To keep to a budget, design on the whole transcriptome.",
            is_recorded=True,
        )
        warnings.warn(warning, stacklevel=5)
    if constraints.is_imaging and not source.genes.has_symbols:
        warning = InputWarning(
            f"The genes have only ids such as {source.names[0]!r}, so ribosomal, mitochondrial and other "
            "nuisance genes are not recognised, and may be in the panel.",
            remedy=("Add a column of symbols to var, and pass it as ", Argument("gene_symbols"), "."),
            is_recorded=True,
        )
        warnings.warn(warning, stacklevel=5)
    too_abundant = source.names[panel.ranking[panel.details["role"] == "too abundant"]].tolist()
    if too_abundant:
        more = f" and {len(too_abundant) - _MAX_NAMED} more" if len(too_abundant) > _MAX_NAMED else ""
        warning = InputWarning(
            f"{too_abundant[:_MAX_NAMED]}{more} had to go: they are too abundant for ",
            Argument("max_load", constraints.max_load),
            ".",
            remedy=("To keep one at the cost of others, name it in ", Argument("include"), "."),
            is_recorded=True,
        )
        warnings.warn(warning, stacklevel=5)
