"""A panel's constraints and order sheet, and the genes of a stored panel."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scglean._adata.gene_arguments import MaskVar, listed_columns, read_include_exclude, read_mask
from scglean._adata.ranking import ranked_genes
from scglean._adata.refit import recorded_genes
from scglean._adata.results import read_result
from scglean._adata.source import Source
from scglean._calls.arguments import check_count
from scglean._calls.messages import (
    Argument,
    InputError,
)
from scglean._genes.families import FAMILIES, in_family
from scglean.estimators.panel import Constraints, Panel


def read_constraints(
    source: Source,
    n_genes: int,
    *,
    base: Iterable[str],
    include: Iterable[str],
    exclude: Iterable[str],
    mask_var: MaskVar,
    min_expression: float | None,
    max_expression: float | None,
) -> tuple[Constraints, list[str]]:
    """Return the user's constraints as columns, and the base genes that the data lack."""
    included, excluded = read_include_exclude(source, include, exclude)
    fixed, missing = listed_columns(source, base, "base")
    included = included[~np.isin(included, fixed)]
    mask = read_mask(source, mask_var)
    allowed = np.ones(len(source.genes), dtype=bool) if mask is None else mask
    allowed[excluded] = False
    n_candidates = len(np.setdiff1d(np.union1d(np.flatnonzero(allowed), included), fixed))
    check_count("n_genes", n_genes, maximum=n_candidates, of="candidate genes")
    if len(included) > n_genes:
        problem = f" names {len(included)} genes, more than "
        remedy = "Move some to ", Argument("base"), "."
        raise InputError(Argument("include"), problem, Argument("n_genes", n_genes), ".", remedy=remedy)
    limits = min_expression or 0.0, np.inf if max_expression is None else max_expression
    if not 0 <= limits[0] < limits[1]:
        lower = Argument("min_expression", min_expression)
        upper = Argument("max_expression", max_expression)
        raise InputError(lower, " and ", upper, " leave no room between them.")
    return Constraints(allowed, in_family(source.genes, *FAMILIES), fixed, included, *limits), missing


def order_sheet(source: Source, panel: Panel) -> pd.DataFrame:
    """Return a row for each ranked gene, with its names and those of its substitutes."""
    genes = source.genes[panel.ranking]
    substitutes = np.full(len(genes), "", dtype=object)
    substitutes[: len(panel.substitutes)] = [", ".join(source.names[found]) for found in panel.substitutes]
    names = pd.DataFrame({"gene_id": genes.id, "symbol": genes.symbol})
    return names.join(panel.details).assign(substitutes=substitutes)


def shared_genes(
    reference: Source, query: Source, key: str | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the panel's columns in the reference and in the query, and its genes that one of them lacks.

    Without a ``key``, the panel is every gene of the reference.
    """
    names = reference.genes.index
    ours = np.arange(len(names))
    if key is not None:
        result = read_result(reference.adata, key, "ranking")
        selected = ranked_genes(reference.adata, key, result)[np.arange(result["n_selected"])]
        base = recorded_genes(reference, key, result, "base")
        names = selected.index.append(pd.Index(result.get("base", ()), dtype=object))
        ours = np.concatenate([reference.genes.locate(selected), base])
    theirs = np.full(len(ours), -1)
    theirs[ours >= 0] = query.genes.locate(reference.genes[ours[ours >= 0]])
    found = theirs >= 0
    if found.sum() < 2:
        raise InputError(
            f"The query has {found.sum()} of the panel's {len(names)} genes.",
            remedy=(
                f"The panel has names like {list(names[:3])} and the query {list(query.names[:3])}: if they "
                "differ in kind, pass the column of var that has the other kind as ",
                Argument("gene_symbols"),
                ".",
            ),
        )
    return ours[found], theirs[found], [] if key is None else names[~found].tolist()
