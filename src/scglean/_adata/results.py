"""The result contract: how a result is written to AnnData, and found again.

``uns[key]`` holds ``format_version``, ``method`` (the public function's name), ``params`` (its
keyword arguments), ``inputs`` (what they meant at the time) and ``written`` (the keys of the
result outside ``uns``). A selector adds ``ranking``, a table with a row for each ranked gene, best first.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.gene_arguments import read_mask
from scglean._adata.migrations import from_format_1, from_format_2
from scglean._adata.provenance import (
    OWN_LABELS,
    RecordedLabels,
    record_inputs,
    recorded_labels,
    rename_groups,
)
from scglean._adata.source import Source
from scglean._adata.tables import in_memory, is_lazy_table, keep_loaded
from scglean._calls.messages import (
    Argument,
    InputError,
    MissingResultError,
    Suggestion,
)
from scglean._genes.families import family_flags

FORMAT_VERSION = 3
#: Tables with a column for each group. No file takes "/" in a heading, so a division slash stands for it.
_TABLES_OF_MEANS = ("group_means", "marker_means")
_SLASH = "\N{DIVISION SLASH}"


def check_destination(adata: AnnData, key: str, *, copy: bool) -> None:
    """Refuse, before any work, a result that ``adata`` or a file could not hold."""
    if not isinstance(key, str) or not key or "/" in key:
        raise InputError(
            Argument("key_added", key), ' must be text without "/", which .h5ad and Zarr cannot store.'
        )
    if adata.isbacked and adata.is_view and not copy:
        raise InputError(
            "adata is a view of a backed file, which cannot hold a result.",
            remedy=("Pass ", Suggestion("copy", True), ", or load the view with adata.to_memory()."),
        )


def write_result(
    adata: AnnData,
    key: str,
    *,
    method: str,
    params: Mapping[str, Any],
    uns: Mapping[str, Any],
    source: Source | None = None,
    copy: bool = False,
    **slots: Mapping[str, Any],
) -> AnnData | None:
    """Replace whatever result stood under ``key``. ``slots`` are ``obs``, ``var``, ``obsm``, and so on.

    With a ``source``, the genes and labels that ``params`` name in it are recorded too. Call it last,
    with everything computed, so that a failure leaves ``adata`` as it was. With ``copy``, the result
    goes into a copy in memory, which is returned.
    """
    own_labels = {name: v for name, v in slots.get("obs", {}).items() if isinstance(v, pd.Categorical)}
    outcome = [method, *(uns["ranking"]["gene"] if "ranking" in uns else ())]
    inputs, codes = record_inputs(adata, key, params, source, own_labels, outcome)
    slots["obsm"] = {**slots.get("obsm", {}), **codes}
    result = {
        "format_version": FORMAT_VERSION,
        "method": method,
        "params": {name: _storable(value, source) for name, value in params.items()},
        "written": {slot: list(entries) for slot, entries in slots.items() if entries},
        **uns,
        "inputs": inputs | uns.get("inputs", {}),
    }
    result |= _with_headings_replaced(result, "/", _SLASH)
    if copy:
        adata = adata.to_memory(copy=True)
    if adata.is_view:
        adata.uns = dict(adata.uns)  # any assignment gives a view its own data
    _remove_result(adata, key, kept=slots)
    # The tables of read_lazy stay lazy. anndata refuses to write them, and nothing else keeps
    # write_zarr from emptying the store that X is about to be read from.
    for slot, entries in slots.items():
        for name, values in entries.items():
            getattr(adata, slot)[name] = values
    adata.uns[key] = result
    return adata if copy else None


def write_selection(
    adata: AnnData,
    source: Source,
    key: str,
    *,
    method: str,
    params: Mapping[str, Any],
    ranking: np.ndarray,
    n_selected: int,
    details: pd.DataFrame,
    uns: Mapping[str, Any],
    var: Mapping[str, np.ndarray] | None = None,
    copy: bool = False,
    **slots: Mapping[str, Any],
) -> AnnData | None:
    """Write a selector's result, as :func:`write_result` does.

    Parameters
    ----------
    ranking
        Columns of ``source.matrix``, best first.
    details
        A row for each gene of ``ranking``; :func:`scglean.get.ranking` shows its columns.
    var
        Further columns of ``var``, each with a float or a bool for each gene of ``source``.
    """
    rank = np.full(len(source.genes), np.nan)
    rank[ranking] = np.arange(1, len(ranking) + 1)
    per_gene = {f"{key}_rank": rank, f"{key}_selected": rank <= n_selected, **(var or {})}
    names = source.genes[ranking].to_arrays()
    table = details.set_axis(np.arange(1, len(ranking) + 1).astype(str))
    table.insert(0, "gene", names.pop("gene_names"))
    table["flags"] = family_flags(source.genes[ranking])
    return write_result(
        adata,
        key,
        method=method,
        params=params,
        uns={"n_selected": n_selected, "ranking": table, "inputs": {"other_names": names}, **uns},
        source=source,
        copy=copy,
        var={name: source.to_var(values) for name, values in per_gene.items()},
        **slots,
    )


def _remove_result(adata: AnnData, key: str, kept: Mapping[str, Mapping[str, Any]]) -> None:
    old = adata.uns.get(key)
    written = in_memory(old.get("written", {})) if isinstance(old, Mapping) else {}
    for slot, names in written.items():
        entries = getattr(adata, slot)
        entries = entries.ds if is_lazy_table(entries) else entries
        for name in names:
            if name in entries and name not in kept.get(slot, ()):
                del entries[name]
    for name in kept.get("obs", ()):  # what scanpy derived from the old labels
        for derived in (f"{name}_colors", f"dendrogram_{name}", f"{name}_sizes"):
            adata.uns.pop(derived, None)


def _with_headings_replaced(result: Mapping[str, Any], old: str, new: str) -> dict[str, pd.DataFrame]:
    tables = {name: result[name] for name in _TABLES_OF_MEANS if name in result}
    return {name: table.rename(columns=lambda h: str(h).replace(old, new)) for name, table in tables.items()}


def _storable(value: Any, source: Source | None) -> Any:
    if isinstance(value, pd.Series) and source is not None:  # a mask, in an order of its own
        return source.to_var(np.asarray(read_mask(source, value)))
    if isinstance(value, pd.Series | pd.Index | np.ndarray):
        return np.array(value)
    return list(value) if isinstance(value, list | tuple | set | frozenset | range) else value


def result_keys(adata: AnnData, needs: str = "params") -> list[str]:
    """Return the keys of the results in ``uns`` that have the entry ``needs``."""
    entries = {"format_version", "method", needs}
    return [key for key, entry in adata.uns.items() if isinstance(entry, Mapping) and entries <= set(entry)]


def read_result(adata: AnnData, key: str, needs: str = "params") -> dict[str, Any]:
    """Return ``uns[key]`` in memory and in today's format, with its groups under the names they have now.

    It must be a result that has the entry ``needs``. No value in ``adata`` changes, but a lazy result
    stays loaded: one call can ask for it dozens of times.
    """
    keys = result_keys(adata, needs)
    if key not in keys:
        remedy = (
            (f"Pass one of {keys} as ", Argument("key"), ".")
            if keys
            else "Run the function that makes it first."
        )
        raise MissingResultError(f"adata.uns[{key!r}] is not a scglean result with {needs!r}.", remedy=remedy)
    if adata.uns[key]["format_version"] > FORMAT_VERSION:
        raise InputError(f"adata.uns[{key!r}] was written by a newer scglean.", remedy="Upgrade to read it.")
    keep_loaded(adata.uns[key])
    result = in_memory(adata.uns[key])  # a copy of the mappings
    # A file gives Python's numbers back as NumPy's.
    result["params"] = {k: v.item() if isinstance(v, np.generic) else v for k, v in result["params"].items()}
    result.setdefault("written", {})
    result |= _with_headings_replaced(result, _SLASH, "/")
    if result["format_version"] == 1:
        result = from_format_1(adata, key, result)
    if result["format_version"] <= 2:
        result = from_format_2(result)
    result["inputs"] = {"genes": {}, "labels": {}} | result["inputs"]  # concat drops an empty mapping
    groups = result_groups(adata, result)
    return result if groups is None else _with_current_names(result, groups)


def result_groups(adata: AnnData, result: Mapping[str, Any]) -> RecordedLabels | None:
    """Return the classes that a result read or, without any, the labels that it made."""
    role = "groupby" if "groupby" in result["inputs"]["labels"] else OWN_LABELS
    return recorded_labels(adata, result["inputs"], role)


def _with_current_names(result: dict[str, Any], groups: RecordedLabels) -> dict[str, Any]:
    renamed = groups.renamed
    if all(old == new for old, new in renamed.items()):
        return result
    for name, table in result.items():
        if not isinstance(table, pd.DataFrame):
            continue
        named = [heading for heading in ("group", "other", "predicted", "nearest") if heading in table]
        if name in _TABLES_OF_MEANS:
            result[name] = _merged_means(table, groups)
        elif named:
            result[name] = table.assign(**{c: rename_groups(table[c], renamed) for c in named})
    if "group" in result.get("ranking", ()):
        result["ranking"] = _without_figures_of(result["ranking"], groups.merged)
    if "reason" in result.get("ranking", ()):
        result["ranking"]["reason"] = _renamed_reasons(result["ranking"]["reason"], groups)
    if "groups" in result:
        result["groups"] = [renamed.get(name, name) for name in result["groups"]]
    return result


def _without_figures_of(ranking: pd.DataFrame, merged: set[str]) -> pd.DataFrame:
    """A gene's figures are of the group that it marked, and not of a larger one that this has joined."""
    figures = ranking.columns.intersection(["log2_fold_change", "share_in", "share_out", "specificity"])
    is_merged = ranking["group"].isin(merged)
    return ranking.assign(**{name: ranking[name].mask(is_merged) for name in figures})


def _merged_means(means: pd.DataFrame, groups: RecordedLabels) -> pd.DataFrame:
    """Clusters that were given one name become one column, in which each counts by its cells."""
    sizes = groups.labels.value_counts().reindex(means.columns, fill_value=0).clip(lower=1)
    names = np.array([groups.renamed.get(name, name) for name in means.columns])
    return (means * sizes).T.groupby(names, sort=False).sum().T / sizes.groupby(names, sort=False).sum()


def _renamed_reasons(reasons: pd.Series, groups: RecordedLabels) -> pd.Series:
    """A panel's reasons read "separates A from B", "backs up A against B", "marks A" or "… within A"."""
    group = "|".join(re.escape(name) for name in groups.labels.categories)
    verbs = "separates|backs up|marks|varies within|higher in .+ within"
    pattern = re.compile(rf"({verbs}) ({group})(?: (from|against) ({group}))?")

    names = {old: f"{new} ({old})" if new in groups.merged else new for old, new in groups.renamed.items()}

    def renamed(reason: str) -> str:
        if (found := pattern.fullmatch(reason)) is None:
            return reason
        verb, one, link, other = found.groups()
        words = [verb, names.get(one, one), link, names.get(other, other)]
        return " ".join(word for word in words if word is not None)

    return reasons.astype(object).map(renamed)
