"""Label transfer from a reference to the cells that its panel measured."""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.labels import read_classes
from scglean._adata.refit import recorded_place
from scglean._adata.results import check_destination, read_result, result_groups, result_keys, write_result
from scglean._adata.source import Source, read_source
from scglean._calls.arguments import seeded
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import Argument, InputError, InputWarning, MissingResultError, Wording
from scglean._labels.classes import UNKNOWN
from scglean._matrix.sampling import stratified_sample
from scglean._matrix.summary import Summary, summarise
from scglean._scale.checks import require_counts

#: The model is fitted on at most so many cells of the reference and of the query.
_MAX_REFERENCE_CELLS = 10_000
_MAX_QUERY_CELLS = 4000
#: What the usual arguments are called when they concern the reference.
_REFERENCE_ARGUMENTS = {"layer": "reference_layer", "use_raw": "reference_use_raw"}


@entry_point
def annotate(
    query: AnnData,
    reference: AnnData,
    *,
    key: str | None = "panel",
    groupby: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    reference_layer: str | None = None,
    reference_use_raw: bool | None = None,
    gene_symbols: str | None = None,
    check_counts: bool = True,
    key_added: str = "predicted",
    random_state: int | None = 0,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Give the cells of ``query`` the labels of ``reference``, from the panel's genes that both have.

    Each gene's efficiency, the spillover from neighbours and the types' proportions are learnt from
    the query itself. No library size is used.

    Parameters
    ----------
    query
        The cells to label, as raw counts from any technology. Features that the reference lacks, such
        as control probes, are ignored.
    reference
        The labelled cells, as raw counts. It is not changed.
    key
        The key of a selector's result in ``reference``, whose selected and base genes are the panel.
        With None, every shared gene is used.
    groupby
        The column of ``reference.obs`` to transfer. By default it is the one that the panel was
        designed for.
    layer
        The layer of ``query`` to read in place of ``X``.
    use_raw
        Whether to read ``query.raw.X`` in place of ``X``.
    reference_layer
        The layer of ``reference`` to read. By default its counts are read where the selector read them.
    reference_use_raw
        Whether to read ``reference.raw.X``, with the same default.
    gene_symbols
        A column of ``var``, in either data set, that has the other's names for the genes. The usual
        ones, such as ``gene_ids`` and ``feature_name``, are found without it.
    check_counts
        Whether to refuse values that do not look like counts.
    key_added
        The key of the result in ``uns``, and the prefix of its columns.
    random_state
        The seed for sampling and simulating cells.
    progress
        Whether to show a progress bar while a large matrix is read.
    copy
        Whether to return a changed copy and leave ``query`` alone.

    Returns
    -------
    None, or the copy of ``query``. Sets:

    ``obs["predicted"]`` (category)
        The label; ``"unknown"`` for a cell that fits no type of the reference, or has no counts.
    ``obs["predicted_confidence"]`` (float32)
        The probability that the label is right; 0 for an unknown cell.
    ``obsm["predicted_probabilities"]`` (float32)
        The probability of each type, if the cell is of a known one.
    ``var["predicted_efficiency"]`` (float)
        The gene's counts in the query for one in the reference; NaN for a gene that was not used.
    ``uns["predicted"]``
        ``params``, ``groups`` (the columns of the probabilities), ``spillover`` (the model's ρ; NaN
        if the fit ran into its limit) and ``missing`` (the panel's genes that were not measured).

    See Also
    --------
    scglean.tl.design_panel : Choose the genes to measure.

    References
    ----------
    The model is scglean's own. Its probabilities are adjusted to the query's proportions as by
    Saerens, Latinne and Decaestecker (2002), Neural Computation 14(1), 21-41.

    Examples
    --------
    >>> sg.tl.design_panel(ref, 100, groupby="cell_type")
    >>> sg.tl.annotate(xenium, ref)
    """
    from scglean._adata.panel import shared_genes
    from scglean.estimators.annotation import transfer_labels

    check_destination(query, key_added, copy=copy)
    rng = seeded(random_state)
    panel = None if key is None else _read_panel(reference, key)
    groupby = _designed_for(reference, panel) if groupby is None else groupby
    if panel is not None and reference_layer is None and reference_use_raw is None:
        reference_layer, reference_use_raw = recorded_place(reference, panel)
    symbols = _recorded_symbols(reference, panel) if gene_symbols is None else gene_symbols
    reference_source = _read(reference, reference_layer, bool(reference_use_raw), symbols, query, progress)
    query_source = _read(query, layer, use_raw, gene_symbols, reference, progress)
    classes = read_classes(reference, groupby)
    reference_genes, query_genes, missing = shared_genes(reference_source, query_source, key)

    _check_counts(reference_source, "reference", rng, check_counts)
    query_sample = _check_counts(query_source, "query", rng, check_counts).sample[:, query_genes]
    rows = stratified_sample(classes.codes, _MAX_REFERENCE_CELLS, rng)
    with query_source.explaining("annotate"):
        reference_sample = reference_source.matrix.take(rows, reference_genes)
        found = transfer_labels(
            reference_sample, classes.codes[rows], query_sample, query_source.matrix, query_genes, rng
        )
    if missing:
        problem = f"{len(missing)} of the panel's genes were not measured, and are left out: {missing[:10]}."
        warnings.warn(InputWarning(problem, is_recorded=True), stacklevel=2)

    names = classes.names if UNKNOWN in classes.names else [*classes.names, UNKNOWN]
    labels = pd.Categorical.from_codes(np.where(found.unknown, names.index(UNKNOWN), found.labels), names)
    efficiency = np.full(len(query_source.genes), np.nan)
    efficiency[query_genes[found.genes]] = found.assay.efficiency
    params = {
        "key": key,
        "groupby": groupby,
        "layer": layer,
        "use_raw": use_raw,
        "reference_layer": reference_layer,
        "reference_use_raw": reference_use_raw,
        "gene_symbols": gene_symbols,
        "check_counts": check_counts,
        "random_state": random_state,
    }
    return write_result(
        query,
        key_added,
        method="annotate",
        params=params,
        uns={"groups": classes.names, "spillover": found.assay.estimated_spillover, "missing": missing},
        obs={key_added: labels, f"{key_added}_confidence": found.confidence},
        obsm={f"{key_added}_probabilities": found.probabilities},
        var={f"{key_added}_efficiency": query_source.to_var(efficiency)},
        copy=copy,
    )


def _read_panel(reference: AnnData, key: str) -> dict:
    if key not in result_keys(reference):
        remedy = (
            Wording("Run design_panel, or pass key=None", "Run scglean panel, or leave --key out"),
            " to use every shared gene.",
        )
        raise MissingResultError(f"reference.uns has no {key!r}.", remedy=remedy)
    return read_result(reference, key, "ranking")


def _designed_for(reference: AnnData, panel: dict | None) -> str:
    """Return the column of ``reference.obs`` whose groups the panel was chosen to tell apart."""
    groups = None if panel is None else result_groups(reference, panel)
    if groups is None or groups.column is None:
        raise InputError(
            "Pass ", Argument("groupby"), ", the column of reference.obs with the labels to transfer."
        )
    return groups.column


def _recorded_symbols(reference: AnnData, panel: dict | None) -> str | None:
    """Return the ``gene_symbols`` that the panel was chosen with, if the reference still has that column."""
    column = None if panel is None else panel["params"].get("gene_symbols")
    return column if column in reference.var.columns else None


def _read(
    adata: AnnData, layer: str | None, use_raw: bool, gene_symbols: str | None, other: AnnData, progress: bool
) -> Source:
    """Find one data set's matrix. It is enough that the ``other`` has the column ``gene_symbols``."""
    var = adata.raw.var if use_raw and adata.raw is not None else adata.var
    symbols = None if gene_symbols not in var.columns and gene_symbols in other.var.columns else gene_symbols
    return read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=symbols, progress=progress)


def _check_counts(source: Source, side: str, rng: np.random.Generator, check_counts: bool) -> Summary:
    """Summarise and check a matrix in one pass. An error says which of the two data sets is meant."""
    try:
        with source.explaining("annotate"):
            summary = summarise(source.matrix, rng, _MAX_QUERY_CELLS)
            require_counts(summary, check_scale=check_counts)
    except InputError as error:
        raise error.within(f"In the {side}: ", _REFERENCE_ARGUMENTS if side == "reference" else {}) from None
    return summary
