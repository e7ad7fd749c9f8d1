"""The arguments of ``design_panel``, checked and turned into labels and columns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from scglean._adata.gene_arguments import listed_columns, read_include_exclude, read_mask
from scglean._adata.labels import as_levels
from scglean._adata.source import Source
from scglean._adata.tables import column
from scglean._calls.arguments import check_choice, check_count
from scglean._calls.messages import Argument, InputError, InputWarning, Suggestion
from scglean._genes.names import GeneNames
from scglean._genes.typos import find_typo
from scglean.estimators.panel import Constraints, Labels
from scglean.estimators.panel.request import ASSAYS


@dataclass(frozen=True)
class Missing:
    """The genes that the user named and the reference lacks."""

    base: list[str]
    include: list[str]


def stored_groupby(groupby: str | Sequence[str] | None) -> str | list[str] | None:
    """Return ``groupby`` as it is stored: a list only if it has several levels."""
    if groupby is None:
        return None
    levels = as_levels(groupby)
    return levels if len(levels) > 1 else levels[0]


def read_labels(adata: AnnData, groupby: str | list[str] | None, condition_key: str | None) -> Labels:
    """Return the types at each level of ``groupby``, and the conditions."""
    levels = [] if groupby is None else as_levels(groupby)
    conditions = [] if condition_key is None else [condition_key]
    if condition_key in levels:
        problem = Argument("condition_key", condition_key), " is a column of ", Argument("groupby"), " too."
        raise InputError(*problem, remedy="Pass the types as the one, and disease or treatment as the other.")
    return Labels.of(
        {name: column(adata.obs, name, "groupby", "obs").array for name in levels},
        {name: column(adata.obs, name, "condition_key", "obs").array for name in conditions},
    )


def read_constraints(source: Source, params: Mapping[str, Any]) -> tuple[Constraints, Missing]:
    """Return what ``params`` ask of the genes, and the names among them that the data lack."""
    _check_limits(params)
    _check_device(params["device"])
    include_missing = _missing_from_include(source, params["include"], params["exclude"])
    present = [name for name in params["include"] if name not in include_missing]
    included, excluded = read_include_exclude(source, present, params["exclude"])
    base, base_missing = listed_columns(source, params["base"], "base")
    include_missing = [name for name in include_missing if name not in base_missing]
    preferred, _ = listed_columns(source, params["prefer"], "prefer")
    mask = read_mask(source, params["mask_var"])
    allowed = np.ones(len(source.genes), dtype=bool) if mask is None else mask
    allowed[excluded] = False
    constraints = Constraints.of(
        source.genes,
        params,
        allowed,
        base=base,
        include=included,
        prefer=preferred,
        n_missing=len(include_missing),
    )

    n_genes = params["n_genes"]
    n_included = len(constraints.include) + len(include_missing)
    n_others = len(np.setdiff1d(np.flatnonzero(constraints.allowed), np.concatenate([base, included])))
    check_count("n_genes", n_genes, maximum=n_included + n_others, of="candidate genes")
    if n_included > n_genes:
        problem = f" names {n_included} genes, more than "
        remedy = "Move some to ", Argument("base"), "."
        raise InputError(Argument("include"), problem, Argument("n_genes", n_genes), ".", remedy=remedy)
    if include_missing:
        lack = f" lacks {include_missing} of ", Argument("include"), ". They are kept, with unknown load."
        warnings.warn(InputWarning(source.where, *lack, is_recorded=True), stacklevel=4)
    return constraints, Missing(base_missing, include_missing)


def _check_limits(params: Mapping[str, Any]) -> None:
    check_choice("assay", params["assay"], ASSAYS)
    if params["max_load"] is not None and not params["max_load"] > 0:
        remedy = "For no limit, pass ", Suggestion("max_load", np.inf), "."
        raise InputError(Argument("max_load", params["max_load"]), " must be above 0.", remedy=remedy)
    lower = Argument("min_expression", params["min_expression"])
    upper = Argument("max_expression", params["max_expression"])
    if not 0 <= (lower.value or 0) < (np.inf if upper.value is None else upper.value):
        raise InputError(lower, " and ", upper, " leave no room between them.")


def _check_device(device: str) -> None:
    """Refuse a device that is not there, even if labels leave FSSC nothing to do."""
    if device != "auto":
        from scglean._torch.device import resolve_device  # loads torch, which the default need not

        resolve_device(device, n_cells=0)


def _missing_from_include(source: Source, include: list[str], exclude: list[str]) -> list[str]:
    """Return the included genes that the reference lacks. A mistake must not be ordered as such a gene."""
    is_known = (source.genes.find(include) >= 0) | (source.not_genes.find(include) >= 0)
    missing = list(dict.fromkeys(name for name, known in zip(include, is_known, strict=True) if not known))
    if not missing:
        return []
    if both := [name for name in missing if name in exclude]:
        raise InputError(f"{both} stand in both include and exclude.", remedy="Drop them from one.")

    def refusal(name: str, *remedy: Any) -> InputError:
        problem = Argument("include"), f" names {name!r}, which ", source.where, " lacks."
        return InputError(*problem, remedy=remedy)

    if typo := find_typo(missing, source.genes, np.zeros(len(source.genes), dtype=bool)):
        name, meant = typo
        raise refusal(name, f"Nearest: {meant!r}. Correct it or, if it is another gene, give its Ensembl id.")
    for name in missing:
        if not name.strip() or len(name.replace(",", " ").replace(";", " ").split()) > 1:
            raise refusal(name, "Give each gene by itself.")
        if not source.genes.has_symbols and GeneNames.of([name]).has_symbols:
            advice = f"Its genes have only ids such as {source.names[0]!r}: give ids, or their symbols as "
            raise refusal(name, advice, Argument("gene_symbols"), ".")
    return missing
