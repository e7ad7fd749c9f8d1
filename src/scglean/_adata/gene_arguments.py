"""The arguments that name genes, as columns of the matrix: masks, ``include``, ``exclude`` and lists."""

import logging
import warnings
from collections.abc import Iterable
from types import EllipsisType
from typing import TypeAlias

import numpy as np
import pandas as pd

from scglean._adata.source import Source
from scglean._adata.tables import column
from scglean._calls.arguments import nearest
from scglean._genes.families import FAMILIES, in_family
from scglean._genes.names import GeneNames, as_names
from scglean._genes.typos import find_typo

logger = logging.getLogger(__name__)

#: A boolean column of ``var`` by name, a boolean array, None for no mask, or ``...`` for
#: ``var["highly_variable"]`` where it exists.
MaskVar: TypeAlias = str | np.ndarray | pd.Series | EllipsisType | None


def settle_mask(source: Source, mask_var: MaskVar) -> MaskVar:
    """Replace ``...`` by what it means for these data."""
    if mask_var is not ...:
        return mask_var
    if "highly_variable" not in source.adata.var.columns:
        return None
    logger.info('The candidate genes are those of var["highly_variable"].')
    return "highly_variable"


def read_mask(source: Source, mask_var: MaskVar) -> np.ndarray | None:
    """Return ``mask_var`` as a flag for each gene of the matrix. A Series is matched by its names."""
    adata = source.adata
    mask = settle_mask(source, mask_var)
    if mask is None:
        return None
    if isinstance(mask, str):
        mask = column(adata.var, mask, "mask_var", "var")
    flags = np.asarray(mask)
    rows = source.var_rows
    is_named = isinstance(mask, pd.Series) and not isinstance(mask.index, pd.RangeIndex)
    if isinstance(mask, pd.Series) and is_named and not mask.index.equals(adata.var_names):
        rows = GeneNames.of(mask.index).locate(source.genes)
        if (rows < 0).all():
            raise ValueError(
                f"mask_var is a Series with names like {list(mask.index[:3])}, which are not those of the "
                f"genes, such as {list(source.names[:3])}. Index it by the genes, or pass its values."
            )
    elif flags.shape != (adata.n_vars,):
        flags = np.empty(0)
    if pd.api.types.infer_dtype(flags) != "boolean":
        raise ValueError(f"mask_var must hold True or False for each of the {adata.n_vars} genes.")
    return np.append(pd.Series(flags, dtype="boolean").fillna(False).to_numpy(dtype=bool), False)[rows]


def required_columns(source: Source, genes: str | Iterable[str], argument: str) -> np.ndarray:
    """Return the columns of genes that must all be there, in the order given."""
    names = as_names(genes)
    columns = source.genes.find(names)
    if (columns < 0).any():
        name = names[int(np.argmax(columns < 0))]
        if source.not_genes.named([name]).any():
            raise ValueError(f"{argument} names {name!r}, which is not a gene, by its feature type or name.")
        raise ValueError(f"{argument} names {name!r}, which {source.where} lacks.{_hint(source, name)}")
    return pd.unique(columns)


def listed_columns(source: Source, genes: str | Iterable[str], what: str) -> tuple[np.ndarray, list[str]]:
    """Return the columns of a list that may name genes the data lack, and those names, with a warning."""
    names = pd.Index(list(dict.fromkeys(as_names(genes))), dtype=object)
    columns = source.genes.find(names)
    missing = names[columns < 0].tolist()
    if missing:
        hint = _hint(source, missing[0])
        if len(missing) == len(names):
            raise ValueError(f"{source.where} has no gene of {what}, such as {missing[0]!r}.{hint}")
        problem = f"{source.where} lacks {len(missing)} of the {len(names)} genes of {what}: {missing[:10]}."
        warnings.warn(problem + hint, stacklevel=3)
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
    if len(both := included[excluded[included]]):
        raise ValueError(f"{list(source.names[both])} stand in both include and exclude. Drop them from one.")
    if families:
        if not genes.has_symbols:
            raise ValueError(
                f"exclude names the family {families[0]!r}, which is known by symbols, but the genes have "
                f"only ids such as {source.names[0]!r}. Pass the column of symbols as gene_symbols, or "
                "exclude the genes by their ids."
            )
        excluded |= in_family(genes, *families)
    is_feature = source.not_genes.find(others) >= 0
    lacking = [name for name, known in zip(others, is_feature, strict=True) if not known]
    lacking = [name for name in lacking if name not in FAMILIES]
    if lacking:
        _check_lacking(source, lacking, excluded, none_matched=len(lacking) == len(names))
    return included, np.setdiff1d(np.flatnonzero(excluded), included)


def _check_lacking(source: Source, lacking: list[str], excluded: np.ndarray, *, none_matched: bool) -> None:
    """A list that many studies share names genes that these data lack. A typo must not pass for one."""
    if typo := find_typo(lacking, source.genes, excluded):
        name, meant = typo
        raise ValueError(
            f"exclude names {name!r}, which {source.where} lacks. Nearest: {meant!r}. Correct it, or drop "
            "it if it is another gene."
        )
    if none_matched:
        raise ValueError(
            f"{source.where} has no gene of exclude, such as {lacking[0]!r}.{_hint(source, lacking[0])}"
        )
    logger.info("The data lack %d genes of exclude, such as %s.", len(lacking), lacking[:5])


def _hint(source: Source, name: str) -> str:
    known = (other for naming in source.genes.namings for other in naming.tolist())
    return nearest(name, known) or (
        f" Its genes have names like {source.names[0]!r}: if a column of var has the other kind, pass it "
        "as gene_symbols."
    )
