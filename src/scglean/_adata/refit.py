"""A stored result's inputs, found again in the data that are there now."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.gene_arguments import read_include_exclude, read_mask
from scglean._adata.provenance import OWN_LABELS, kind_of_values, label_columns, recorded_labels
from scglean._adata.ranking import ranked_genes, stored_genes
from scglean._adata.source import Source, layer_names, read_source
from scglean._calls.messages import Argument, InputError
from scglean._genes.names import GeneNames, rows_by_name

logger = logging.getLogger(__name__)


def recorded_source(scored: Source, key: str, result: Mapping[str, Any]) -> Source:
    """Return the matrix that a result read or, if that was transformed since, the one that is ``scored``."""
    adata = scored.adata
    params = result["params"]
    layer, use_raw = recorded_place(adata, result)
    var = adata.raw.var if use_raw else adata.var
    gene_symbols = params["gene_symbols"] if params.get("gene_symbols") in var.columns else None
    candidates = [scored]
    if layer is not None or use_raw or adata.X is not None:
        candidates.insert(0, read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols))
    kind = result["inputs"].get("values")
    for source in candidates:
        if kind is None or kind == kind_of_values(source):
            return source
    if params.get("prepare") == "auto":  # the selector prepares counts as the user now has
        logger.info("The values that %r read were transformed since, and are taken as they are now.", key)
        return candidates[0]
    raise InputError(
        f"{key!r} cannot be repeated as it was run, since it read {kind}, and ",
        candidates[0].where,
        " no longer holds those.",
        remedy=("Pass the ", Argument("layer"), " that does, or run its selector again on these data."),
    )


def recorded_place(adata: AnnData, result: Mapping[str, Any]) -> tuple[str | None, bool]:
    """Return the ``layer`` and ``use_raw`` of a result. After ``raw.to_adata()`` they mean ``X``."""
    params = result["params"]
    layer = params.get("layer")
    if layer not in layer_names(adata):
        layer = None
    use_raw = bool(params.get("use_raw")) and adata.raw is not None
    return layer, use_raw


def recorded_column(
    adata: AnnData, key: str, result: Mapping[str, Any], argument: str
) -> pd.Categorical | None:
    """Return the labels that ``groupby`` or ``batch_key`` named at the time, or None without it."""
    name = label_columns(result["params"]).get(argument)
    if name is None:
        return None
    recorded = recorded_labels(adata, result["inputs"], argument)
    if recorded is None:
        raise _cannot_repeat(key, f"its record of the labels in obs[{name!r}] was dropped from obsm")
    return recorded.labels


def recorded_panel_labels(
    adata: AnnData, key: str, result: Mapping[str, Any], rows: np.ndarray
) -> dict[str, Any]:
    """Return a panel's ``coarser_labels``, by their columns' names, and its ``conditions`` in some rows."""
    labels: dict[str, Any] = {"coarser_labels": {}}
    for role, name in label_columns(result["params"]).items():
        if role.startswith("level_"):
            labels["coarser_labels"][name] = pd.Categorical(recorded_column(adata, key, result, role))[rows]
        elif role == "condition_key":
            labels["conditions"] = pd.Categorical(recorded_column(adata, key, result, role))[rows]
    return labels


def recorded_clusters(adata: AnnData, key: str, result: Mapping[str, Any]) -> pd.Categorical:
    """Return the clusters that a result made, which are missing for the cells outside ``restrict_to``."""
    recorded = recorded_labels(adata, result["inputs"], OWN_LABELS)
    if recorded is None:
        raise _cannot_repeat(key, "its record of the cells that it was restricted to was dropped from obsm")
    return recorded.labels.set_categories(list(result["cluster_names"]))


def recorded_gene_arguments(source: Source, key: str, result: Mapping[str, Any]) -> dict[str, Any]:
    """Return a result's ``mask`` as flags, and its other arguments that name genes as columns."""
    params = result["params"]
    arguments = "include", "exclude", "base", "prefer"
    genes: dict[str, Any] = {name: recorded_genes(source, key, result, name) for name in arguments}
    if result["format_version"] == 1:  # it kept these two lists only as they were typed
        genes["include"], genes["exclude"] = read_include_exclude(
            source, params.get("include", ()), params.get("exclude", ())
        )
    genes["n_missing"] = len(result.get("include_missing", ()))
    for argument, n_never_had in (("include", genes["n_missing"]), ("base", 0)):
        if (genes[argument] < 0).sum() > n_never_had:
            raise _cannot_repeat(key, f"the data now lack a gene of its {argument}")
    genes |= {argument: genes[argument][genes[argument] >= 0] for argument in arguments}
    if "mask_var" in result["inputs"]["genes"]:
        in_mask = recorded_genes(source, key, result, "mask_var")
        return genes | {"mask": np.isin(np.arange(len(source.genes)), in_mask)}
    # Format 1 left out a mask that was not given, which for FSSC meant the highly variable genes.
    mask_var = params.get("mask_var", ... if result["method"] == "fssc" else None)
    return genes | {"mask": read_mask(source, mask_var)}


def recorded_genes(source: Source, key: str, result: Mapping[str, Any], argument: str) -> np.ndarray:
    """Return the columns of the genes that an argument named, or -1 for one that is gone."""
    if argument not in result["inputs"]["genes"]:
        return np.empty(0, dtype=np.int64)
    genes = GeneNames.from_arrays(result["inputs"]["genes"][argument])
    # Ranked genes are followed through any renaming, and the others by the names that they had.
    then = stored_genes(result)
    now = ranked_genes(source.adata, key, result)
    columns = source.genes.locate(genes.updated(now, rows_by_name(then.index, genes.index)))
    untraceable = ((source.genes.locate(then) < 0) & (now.index != then.index)).any()
    lost = columns < 0
    if untraceable and lost.any():
        columns[lost] = GeneNames.of(source.genes.index.str.upper()).find(genes.index[lost].str.upper())
        if argument == "exclude" and (columns < 0).any():
            raise _cannot_repeat(key, "the genes were renamed, and those that it excluded are unknown")
    return columns


def _cannot_repeat(key: str, reason: str) -> InputError:
    problem = f"{key!r} cannot be repeated as it was run, since {reason}."
    return InputError(problem, remedy="Run its selector again on these data.")
