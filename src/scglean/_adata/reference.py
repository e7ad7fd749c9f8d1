"""A labelled reference: its labels and their hierarchy, its panel, and the genes that a query shares."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.labels import as_levels
from scglean._adata.ranking import ranked_genes
from scglean._adata.refit import recorded_genes, recorded_place
from scglean._adata.results import read_result, result_groups, result_keys
from scglean._adata.samples import words_of
from scglean._adata.source import Source, read_source
from scglean._adata.tables import column
from scglean._calls.messages import Argument, InputError, MissingResultError, Wording
from scglean._genes.names import as_names
from scglean._labels.classes import Classes
from scglean._labels.levels import as_hierarchy
from scglean.estimators.annotation import Parent

#: Fewer shared genes are refused, unless they are at least half of a panel that was designed so small.
_MIN_SHARED_GENES = 10
#: If ignoring case multiplies the shared symbols by this, the two species differ, as in CD3E and Cd3e.
_OTHER_CASE_FACTOR = 3
#: The names that a column of labels is found by, without ``groupby`` or a panel.
_LABEL_NAMES = re.compile(r"cell ?types?|(cell ?type )?(annotations?|labels?)")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reference:
    """What :func:`scglean.tl.annotate` reads of a reference."""

    source: Source
    key: str | None  #: of the selector whose genes are used; None for all genes
    levels: list[str]  #: the columns of labels, coarse to fine
    hierarchy: list[Classes]  #: of each level
    layer: str | None
    use_raw: bool

    @property
    def classes(self) -> Classes:
        """The types of the finest level."""
        return self.hierarchy[-1]

    def parents(self) -> list[Parent] | None:
        """Return the groups of the coarser levels, if there are any. A type goes with most of its cells."""
        if len(self.levels) == 1:
            return None
        parents: list[Parent] = []
        for level in reversed(self.hierarchy[:-1]):
            is_labelled = (self.classes.codes >= 0) & (level.codes >= 0)
            cells = pd.crosstab(self.classes.codes[is_labelled], level.codes[is_labelled])
            types = cells.index.groupby(cells.idxmax(axis=1))
            parents += [(level.names[code], members.tolist()) for code, members in types.items()]
        return parents

    def shared_genes(self, query: Source) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Return the genes' columns here and in the query, and those of the panel that the query lacks."""
        names, ours = self._wanted_genes()
        theirs = np.full(len(ours), -1)
        theirs[ours >= 0] = query.genes.locate(self.source.genes[ours[ours >= 0]])
        is_found = theirs >= 0
        self._check_shared(query, names, ours[ours >= 0], int(is_found.sum()))
        # A gene that was ordered although the reference lacks it is of no use here, but is not missing.
        is_measured = is_found.copy()
        is_measured[ours < 0] = query.genes.find(names[ours < 0]) >= 0
        missing = [] if self.key is None else names[~is_measured].tolist()
        return ours[is_found], theirs[is_found], missing

    def _wanted_genes(self) -> tuple[pd.Index, np.ndarray]:
        """Return the names and columns of the selected and base genes or, without a selector, of all."""
        genes = self.source.genes
        if self.key is None:
            return genes.index, np.arange(len(genes))
        result = read_result(self.source.adata, self.key, "ranking")
        selected = ranked_genes(self.source.adata, self.key, result)[np.arange(result["n_selected"])]
        base = recorded_genes(self.source, self.key, result, "base")
        names = selected.index.append(pd.Index(result.get("base", ()), dtype=object))
        return names, np.concatenate([genes.locate(selected), base])

    def _check_shared(self, query: Source, names: pd.Index, columns: np.ndarray, n_shared: int) -> None:
        whose = "reference" if self.key is None else "panel"
        problem = f"The query has {n_shared:,} of the {whose}'s {len(names):,} genes"
        ours = self.source.genes[columns].symbol.astype(str)
        theirs = query.genes.symbol.astype(str)
        n_in_any_case = (ours.str.upper().isin(theirs.str.upper()) & (ours != "")).sum()
        if n_in_any_case > _OTHER_CASE_FACTOR * max(n_shared, 1):
            raise InputError(
                f"{problem}, but {n_in_any_case:,} if case is ignored. So they are probably of different "
                "species, such as human and mouse.",
                remedy="Use a reference of the query's species, or rename its genes to their orthologues.",
            )
        n_needed = _MIN_SHARED_GENES if self.key is None else np.clip(len(names) / 2, 2, _MIN_SHARED_GENES)
        if n_shared < n_needed:
            raise InputError(
                f"{problem}, which is too few to tell types apart.",
                remedy=(
                    f"The {whose} has names like {list(names[:3])} and the query {list(query.names[:3])}. "
                    "Check that they are of one species. If the names differ in kind, pass the column of var "
                    "that has the other kind as ",
                    Argument("gene_symbols"),
                    ".",
                ),
            )


def read_reference(
    reference: AnnData,
    query: AnnData,
    *,
    key: str | None,
    groupby: str | Iterable[str] | None,
    layer: str | None,
    use_raw: bool | None,
    gene_symbols: str | None,
    progress: bool,
) -> Reference:
    """Fill in what the arguments leave open from the selector under ``key``, if the reference has one."""
    key = _selector_key(reference, key)
    selector = None if key is None else read_result(reference, key, "ranking")
    if selector is not None and layer is None and use_raw is None:
        layer, use_raw = recorded_place(reference, selector)
    recorded_symbols = None if selector is None else selector["params"].get("gene_symbols")
    if gene_symbols is None and recorded_symbols in reference.var.columns:
        gene_symbols = recorded_symbols
    source = read_one_side(reference, query, layer, bool(use_raw), gene_symbols, progress)
    levels = _default_levels(reference, selector) if groupby is None else as_levels(groupby)
    hierarchy = as_hierarchy({name: column(reference.obs, name, "groupby", "obs").array for name in levels})
    return Reference(source, key, levels, hierarchy, layer, bool(use_raw))


def read_one_side(
    adata: AnnData, other: AnnData, layer: str | None, use_raw: bool, gene_symbols: str | None, progress: bool
) -> Source:
    """Find one data set's matrix. It is enough that the ``other`` has the column ``gene_symbols``."""
    var = adata.raw.var if use_raw and adata.raw is not None else adata.var
    symbols = None if gene_symbols not in var.columns and gene_symbols in other.var.columns else gene_symbols
    return read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=symbols, progress=progress)


def _selector_key(reference: AnnData, key: str | None) -> str | None:
    if key is None or key in result_keys(reference):
        return key
    if key == "panel":
        logger.info("The reference has no panel, so every shared gene is used.")
        return None
    remedy = (
        Wording("Run that selector, or pass key=None", "Run scglean panel, or leave --key out"),
        " to use every shared gene.",
    )
    raise MissingResultError(f"reference.uns has no {key!r}.", remedy=remedy)


def _default_levels(reference: AnnData, selector: Mapping[str, Any] | None) -> list[str]:
    """Return the columns that the selector's genes tell apart, or else the one that is named as labels."""
    groups = None if selector is None else result_groups(reference, selector)
    if selector is not None and groups is not None and groups.column is not None:
        coarser = as_names(selector["params"].get("groupby"))[:-1]
        return [*(name for name in coarser if name in reference.obs.columns), groups.column]
    named = [name for name in reference.obs.columns if _LABEL_NAMES.fullmatch(words_of(name))]
    if len(named) != 1:
        choice = f" It could be any of {named}." if named else ""
        raise InputError(
            "Pass ",
            Argument("groupby"),
            f", the column of reference.obs with the labels to transfer.{choice}",
        )
    logger.info("The labels are those of the reference's column %r.", named[0])
    return named
