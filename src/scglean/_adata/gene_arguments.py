"""The arguments that name genes, as columns of the matrix: masks, ``include``, ``exclude`` and lists."""

import logging
import re
import warnings
from collections.abc import Iterable
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from scglean._adata.source import Source
from scglean._adata.tables import column
from scglean._calls.arguments import nearest
from scglean._calls.messages import (
    Argument,
    InputError,
    InputWarning,
    Parts,
)
from scglean._genes.families import FAMILIES, in_family
from scglean._genes.names import GeneNames, as_names
from scglean._genes.typos import find_typo

logger = logging.getLogger(__name__)

#: A boolean column of ``var`` by name, a boolean array, a list or table of genes' names, None for no mask,
#: or ``...`` for ``var["highly_variable"]`` where it exists.
MaskVar: TypeAlias = str | np.ndarray | pd.Series | pd.DataFrame | Iterable[str] | EllipsisType | None


def settle_mask(source: Source, mask_var: MaskVar) -> MaskVar:
    """Replace ``...`` by what it means for these data, and a list of names by those that the data have."""
    if mask_var is None or isinstance(mask_var, str):
        return mask_var
    if mask_var is not ...:
        named = _named_in_mask(source, mask_var)
        return mask_var if named is None else source.genes.index[named].tolist()
    if "highly_variable" not in source.adata.var.columns:
        return None
    logger.info('The candidate genes are those of var["highly_variable"].')
    return "highly_variable"


def read_mask(source: Source, mask_var: MaskVar) -> np.ndarray | None:
    """Return ``mask_var`` as a flag for each gene of the matrix. A Series is matched by its names."""
    adata = source.adata
    mask = settle_mask(source, mask_var) if mask_var is ... else mask_var
    if mask is None:
        return None
    if isinstance(mask, str):
        mask = column(adata.var, mask, "mask_var", "var")
    elif (named := _named_in_mask(source, mask)) is not None:
        return named
    flags = np.asarray(mask)
    rows = source.var_rows
    if isinstance(mask, pd.Series) and _has_names_of_its_own(mask, adata.var_names):
        rows = GeneNames.of(mask.index).locate(source.genes)
        if (rows < 0).all():
            raise InputError(
                Argument("mask_var"),
                f" is a Series with names like {list(mask.index[:3])}, which are not those of the genes, "
                f"such as {list(source.names[:3])}.",
                remedy="Index it by the genes, or pass its values.",
            )
    elif flags.shape != (adata.n_vars,):
        flags = np.empty(0)
    if pd.api.types.infer_dtype(flags) != "boolean":
        raise InputError(
            Argument("mask_var"), f" must hold True or False for each of the {adata.n_vars} genes, or names."
        )
    flags = pd.Series(flags, dtype="boolean").fillna(False).to_numpy(dtype=bool)
    return np.append(flags, False)[rows]


def _named_in_mask(source: Source, mask: Any) -> np.ndarray | None:
    """Flag the genes that a list or table of names holds, or return None for a mask of another kind."""
    if isinstance(mask, pd.DataFrame):
        entries = as_names(mask.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel())
    elif pd.api.types.infer_dtype(values := list(mask)) == "string":
        entries = as_names(values)
    else:
        return None
    named = source.genes.named(entries)
    if not named.any():
        first = next(iter(entries), "")
        problem = " has no gene of ", Argument("mask_var"), f", such as {first!r}."
        raise InputError(source.where, *problem, remedy=_hint(source, first))
    return named


def read_candidates(source: Source, mask_var: MaskVar, exclude: list[str]) -> np.ndarray:
    """Flag the genes that are in the mask, if there is one, and not excluded."""
    mask = read_mask(source, mask_var)
    is_candidate = np.ones(len(source.genes), dtype=bool) if mask is None else mask.copy()
    is_candidate[read_include_exclude(source, (), exclude)[1]] = False
    return is_candidate


def _has_names_of_its_own(mask: pd.Series, var_names: pd.Index) -> bool:
    return not isinstance(mask.index, pd.RangeIndex) and not mask.index.equals(var_names)


def required_columns(source: Source, genes: str | Iterable[str], argument: str) -> np.ndarray:
    """Return the columns of genes that must all be there, in the order given."""
    names = as_names(genes)
    columns = source.genes.find(names)
    if (columns < 0).any():
        name = names[int(np.argmax(columns < 0))]
        if source.not_genes.named([name]).any():
            raise InputError(
                Argument(argument), f" names {name!r}, which is not a gene, by its feature type or name."
            )
        raise InputError(
            Argument(argument),
            f" names {name!r}, which ",
            source.where,
            " lacks.",
            remedy=_hint(source, name),
        )
    return pd.unique(columns)


def listed_columns(source: Source, genes: str | Iterable[str], what: str) -> tuple[np.ndarray, list[str]]:
    """Return the columns of a list that may name genes the data lack, and those names, with a warning."""
    names = pd.Index(list(dict.fromkeys(as_names(genes))), dtype=object)
    columns = source.genes.find(names)
    missing = names[columns < 0].tolist()
    if missing:
        hint = _hint(source, missing[0])
        if len(missing) == len(names):
            raise InputError(source.where, f" has no gene of {what}, such as {missing[0]!r}.", remedy=hint)
        problem = f" lacks {len(missing)} of the {len(names)} genes of {what}: {missing[:10]}."
        warnings.warn(
            InputWarning(source.where, problem, remedy=hint, is_recorded=what == "base"), stacklevel=3
        )
    return pd.unique(columns[columns >= 0]), missing


def read_include_exclude(
    source: Source, include: str | Iterable[str], exclude: str | Iterable[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns to include and to exclude. A gene included by name escapes its excluded family."""
    genes = source.genes
    included = required_columns(source, include, "include")
    names = as_names(exclude)
    is_known = genes.find(names) >= 0
    others = [name for name, known in zip(names, is_known, strict=True) if not known]
    families = [name for name in others if name in FAMILIES]
    excluded = genes.named(names)
    both = included[excluded[included]]
    if len(both):
        problem = f"{list(source.names[both])} stand in both include and exclude."
        raise InputError(problem, remedy="Drop them from one.")
    if families:
        if not genes.has_symbols:
            raise InputError(
                Argument("exclude"),
                f" names the family {families[0]!r}, which is known by symbols, but the genes have only ids "
                f"such as {source.names[0]!r}.",
                remedy=(
                    "Pass the column of symbols as ",
                    Argument("gene_symbols"),
                    ", or exclude the genes by their ids.",
                ),
            )
        excluded |= in_family(genes, *families)
    is_feature = source.not_genes.find(others) >= 0
    lacking = [name for name, known in zip(others, is_feature, strict=True) if not known]
    lacking = [name for name in lacking if name not in FAMILIES]
    if lacking:
        _check_lacking(source, lacking, excluded, none_matched=len(lacking) == len(names))
    return included, np.setdiff1d(np.flatnonzero(excluded), included)


def read_allowed(source: Source, exclude: Iterable[str], mask_var: MaskVar) -> np.ndarray:
    """Flag the genes that the mask lets through and that are not excluded. There must be some."""
    _, excluded = read_include_exclude(source, (), exclude)
    mask = read_mask(source, mask_var)
    allowed = np.ones(len(source.genes), dtype=bool) if mask is None else mask
    allowed[excluded] = False
    if not allowed.any():
        problem = Argument("mask_var"), " and ", Argument("exclude"), " leave no gene to choose from."
        raise InputError(*problem, remedy="Let some genes through.")
    return allowed


def _check_lacking(source: Source, lacking: list[str], excluded: np.ndarray, *, none_matched: bool) -> None:
    """A list that many studies share names genes that these data lack. A typo must not pass for one."""
    for name in lacking:
        is_pattern = bool(re.search(r"[\^$*]|-$", name))
        if is_pattern or source.genes.named(re.split(r"[,;\s]+", name)).any():
            problem = (
                f" has the entry {name!r}, which is {'a pattern' if is_pattern else 'several names in one'}."
            )
            remedy = f"Give each gene by itself, or one of the families {list(FAMILIES)}."
            raise InputError(Argument("exclude"), problem, remedy=remedy)
    if typo := find_typo(lacking, source.genes, excluded):
        name, meant = typo
        remedy = f"Nearest: {meant!r}. Correct it, or drop it if it is another gene."
        raise InputError(
            Argument("exclude"), f" names {name!r}, which ", source.where, " lacks.", remedy=remedy
        )
    if none_matched:
        problem = f" has no gene of exclude, such as {lacking[0]!r}."
        raise InputError(source.where, problem, remedy=_hint(source, lacking[0]))
    logger.info("The data lack %d genes of exclude, such as %s.", len(lacking), lacking[:5])


def _hint(source: Source, name: str) -> Parts:
    known = (other for naming in source.genes.namings for other in naming.tolist())
    other_kind = (
        f"Its genes have names like {source.names[0]!r}: if a column of var has the other kind, pass it as "
    )
    return nearest(name, known) or (other_kind, Argument("gene_symbols"), ".")
