"""What a result was computed from, recorded by content and not by position or column name.

``uns[key]["inputs"]`` holds the size and kind of the matrix, the genes of each argument that named
some, the names of the labels, and a ``fingerprint`` of the run. Each cell's labels are codes in
``obsm``, where subsetting keeps them right.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.gene_arguments import read_include_exclude, read_mask
from scglean._adata.source import Source
from scglean._adata.tables import column, in_memory
from scglean._genes.names import as_names

#: The arguments that name a column of ``obs``, and the role of the labels that a result itself made.
LABEL_ARGUMENTS = ("groupby", "batch_key", "split_by", "condition_key")
OWN_LABELS = "result"
#: A group has been renamed if this share of its cells bears one label. Others may have been corrected.
_MIN_RENAMED = 0.9


def record_inputs(
    adata: AnnData,
    key: str,
    params: Mapping[str, Any],
    source: Source | None,
    own_labels: Mapping[str, pd.Categorical],
    outcome: list[str],
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return ``uns[key]["inputs"]``, and the entry of ``obsm`` that belongs to it.

    ``outcome`` is text that tells this run's result from another's, such as its ranking.
    """
    inputs: dict[str, Any] = {"n_obs": adata.n_obs, "n_vars": adata.n_vars, "genes": {}, "labels": {}}
    labels = {OWN_LABELS: next(iter(own_labels.items()))} if own_labels else {}
    if source is not None:
        inputs["values"] = kind_of_values(source)
        for argument, columns in _named_genes(source, params).items():
            inputs["genes"][argument] = source.genes[columns].to_arrays()
        for role, name in label_columns(params).items():
            labels[role] = name, pd.Categorical(column(adata.obs, name, role, "obs"))
    for place, (role, (name, values)) in enumerate(labels.items(), start=1):
        names = np.array([str(category) for category in values.categories], dtype=object)
        inputs["labels"][role] = {"column": name, "names": names, "place": place, **_partition(values)}
    codes = [values.codes for _, values in labels.values()]
    settings = {name: np.asarray(value).tolist() for name, value in params.items() if name != "progress"}
    inputs["fingerprint"] = fingerprint(repr(sorted(settings.items())), *outcome, *map(bytes, codes))
    if not labels:
        return inputs, {}
    inputs["codes"] = f"{key}_codes"
    # The first column ties the codes to this run, should they be overwritten or joined to others.
    run = np.full(adata.n_obs, _run_number(inputs))
    return inputs, {inputs["codes"]: np.column_stack([run, *codes]).astype(np.int32)}


def label_columns(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the column of ``obs`` that ``params`` name for each role.

    Of several levels, ``groupby`` is the finest. The others come before it, as ``level_0`` and so on.
    """
    columns = {role: params[role] for role in LABEL_ARGUMENTS if params.get(role) is not None}
    if not np.ndim(columns.get("groupby", "")):
        return columns
    *coarser, finest = columns["groupby"]
    return {f"level_{number}": name for number, name in enumerate(coarser)} | columns | {"groupby": finest}


def fingerprint(*parts: str | bytes) -> str:
    """Return a short text that differs if any of the parts does."""
    encoded = (part if isinstance(part, bytes) else part.encode() for part in parts)
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()[:16]


def kind_of_values(source: Source) -> str:
    """Describe a matrix in a way that outlasts subsetting, but not normalising or scaling."""
    values = source.matrix.head().data
    values = values[~np.isnan(values)]
    if 10 * np.sum(values < 0) > len(values):
        return "signed values"
    return "fractions" if 2 * np.sum(values != np.rint(values)) > len(values) else "counts"


def _named_genes(source: Source, params: Mapping[str, Any]) -> dict[str, np.ndarray]:
    included, excluded = read_include_exclude(source, params.get("include", ()), params.get("exclude", ()))
    columns = {"include": included, "exclude": excluded}
    for argument in ("base", "prefer"):
        found = source.genes.find(as_names(params.get(argument)))
        columns[argument] = pd.unique(found[found >= 0])
    columns = {argument: found for argument, found in columns.items() if len(found)}
    if (mask := read_mask(source, params.get("mask_var"))) is not None:
        columns["mask_var"] = np.flatnonzero(mask)
    return columns


def _run_number(inputs: Mapping[str, Any]) -> int:
    return int(inputs["fingerprint"][:6], 16)


@dataclass(frozen=True)
class RecordedLabels:
    """Labels as a run read or made them, for the cells that are there now."""

    column: str  #: the column of ``obs`` that holds them now, or else the one that did
    labels: pd.Categorical  #: under the names that they had
    renamed: dict[str, str]  #: what each of those names is now
    unchanged: bool  #: the column still groups the cells in just this way

    @property
    def merged(self) -> set[str]:
        """The present names that several groups now share."""
        return {name for name, n_groups in Counter(self.renamed.values()).items() if n_groups > 1}

    @property
    def current(self) -> pd.Categorical:
        """The labels under the names that they have now."""
        return rename_groups(self.labels, self.renamed)


def recorded_labels(adata: AnnData, inputs: Mapping[str, Any], role: str) -> RecordedLabels | None:
    """Return the labels of one role, or None if the run had none or they cannot be recovered."""
    if role not in inputs["labels"] or (labels := _labels_as_run(adata, inputs, role)) is None:
        return None
    name = inputs["labels"][role]["column"]
    crossed = _cross(labels, adata, name) if name in adata.obs.columns else None
    if crossed is None or (crossed.max(axis=1) < _MIN_RENAMED * crossed.sum(axis=1)).any():
        # Clusters that were split or edited where they stand must not take the names of the true types.
        by_names_only = crossed is not None and (role == OWN_LABELS or (crossed > 0).sum().max() == 1)
        name, crossed = _find_moved_column(labels, adata, by_names_only=by_names_only) or (name, crossed)
    if crossed is None:
        return RecordedLabels(name, labels, {}, unchanged=False)
    is_clear = crossed.max(axis=1) >= _MIN_RENAMED * crossed.sum(axis=1)
    renamed = {old: new for old, new in crossed.idxmax(axis=1)[is_clear].items() if new != _UNLABELLED}
    taken = set(renamed.values())
    # A group that has no cells left, or was split up, must not pass for the one that now has its name.
    renamed |= {old: f"{old} (former)" for old in labels.categories if old in taken and old not in renamed}
    return RecordedLabels(name, labels, renamed, _is_one_to_one(crossed))


def rename_groups(groups: Any, renamed: Mapping[str, str]) -> pd.Categorical:
    """Rename categories, several of which may get the same name."""
    groups = pd.Categorical(groups)
    codes, names = pd.Index([renamed.get(name, name) for name in groups.categories]).factorize()
    return pd.Categorical.from_codes(np.append(codes, -1)[groups.codes], names)


def are_nested(one: Any, other: Any) -> bool:
    """Whether two labellings of the same cells are equal, or one subdivides the other."""
    codes = np.column_stack([pd.Categorical(one).codes, pd.Categorical(other).codes])
    pairs = pd.DataFrame(codes[(codes >= 0).all(axis=1)]).drop_duplicates()
    return len(pairs) > 0 and len(pairs) == pairs.nunique().max()


#: Stands for a missing label in a table of counts. No label of a user's is text with a null in it.
_UNLABELLED = "\0"


def _labels_as_run(adata: AnnData, inputs: Mapping[str, Any], role: str) -> pd.Categorical | None:
    entry = inputs["labels"][role]
    if "labels" in entry:  # recovered by a migration
        return entry["labels"]
    if inputs["codes"] not in adata.obsm:
        return _labels_if_untouched(adata, entry)
    codes = np.asarray(in_memory(adata.obsm[inputs["codes"]]))
    is_ours = codes[:, 0] == _run_number(inputs)
    if not is_ours.any():
        return None
    return pd.Categorical.from_codes(
        np.where(is_ours, codes[:, entry["place"]], -1).astype(int), entry["names"]
    )


def _partition(labels: pd.Categorical) -> dict[str, Any]:
    """Describe how labels group the cells, whatever the groups are called, in a form that fits ``uns``."""
    groups, in_order_of_appearance = pd.factorize(labels.codes.astype(np.int64))
    return {"partition": fingerprint(bytes(groups.astype(np.int64))), "order": in_order_of_appearance}


def _labels_if_untouched(adata: AnnData, entry: Mapping[str, Any]) -> pd.Categorical | None:
    """Without their codes, the labels are known only if their column groups the very same cells as before."""
    if entry["column"] not in adata.obs.columns:
        return None
    now = pd.Categorical(column(adata.obs, entry["column"], "column", "obs"))
    if _partition(now)["partition"] != entry["partition"]:
        return None
    return pd.Categorical.from_codes(np.asarray(entry["order"])[pd.factorize(now.codes)[0]], entry["names"])


def _cross(labels: pd.Categorical, adata: AnnData, name: str) -> pd.DataFrame:
    """Count the cells of each recorded group (rows) by their label in a column of ``obs``."""
    now = pd.Categorical(column(adata.obs, name, "column", "obs"))
    pairs = pd.DataFrame({"then": labels.codes, "now": now.codes})[labels.codes >= 0]
    counts = pairs.value_counts().unstack(fill_value=0)
    names = np.array([*map(str, now.categories), _UNLABELLED], dtype=object)
    return counts.set_axis(labels.categories[counts.index]).set_axis(names[counts.columns], axis=1)


def _is_one_to_one(crossed: pd.DataFrame) -> bool:
    return _UNLABELLED not in crossed and np.count_nonzero(crossed) == len(crossed) == crossed.shape[1]


def _find_moved_column(
    labels: pd.Categorical, adata: AnnData, *, by_names_only: bool
) -> tuple[str, pd.DataFrame] | None:
    """Find the column that groups the cells exactly as the labels do, preferably under the same names."""
    known = labels.codes >= 0
    n_groups = len(np.unique(labels.codes[known]))
    found = None
    for name in sorted(adata.obs.columns, key=str):
        if column(adata.obs, name, "column", "obs")[known].nunique() != n_groups:
            continue
        crossed = _cross(labels, adata, name)
        if not _is_one_to_one(crossed):
            continue
        if crossed.idxmax(axis=1).tolist() == crossed.index.tolist():
            return name, crossed
        if n_groups > 1 and not by_names_only:  # any constant column would match a single group
            found = found or (name, crossed)
    return found
