"""Label transfer from a reference to the cells that its panel measured."""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.labels import read_classes
from scglean._adata.refit import recorded_place
from scglean._adata.results import check_destination, read_result, result_groups, write_result
from scglean._adata.source import Source, read_source
from scglean._calls.arguments import seeded
from scglean._calls.entry_point import entry_point
from scglean._matrix.sampling import stratified_sample
from scglean._matrix.summary import Summary, summarise
from scglean._scale.checks import require_counts

UNKNOWN = "unknown"
#: Cells of the reference and of the query that the model is fitted on.
_REFERENCE_CELLS, _QUERY_CELLS = 10_000, 4000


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
        Raw counts, from any technology. Features that the reference lacks, such as control probes,
        are ignored.
    reference
        Raw counts with labels. It is not changed.
    key
        A selector's result in ``reference``, whose selected and base genes are the panel. None
        takes every shared gene.
    groupby
        The column of ``reference.obs`` to transfer; by default the one that the panel was designed for.
    layer, use_raw
        Where the query's counts are.
    reference_layer, reference_use_raw
        Where the reference's counts are; by default where the selector read them.
    gene_symbols
        A column of ``var``, in either data set, that has the other's names for the genes. The usual
        ones, such as ``gene_ids`` and ``feature_name``, are found without it.
    check_counts
        Refuse values that do not look like counts.
    key_added
        The prefix of the results.
    random_state
        The seed.
    progress
        Show a bar while a large matrix is read.
    copy
        Return a changed copy and leave ``query`` alone.

    Returns
    -------
    None, or the copy of ``query``. Sets:

    ``obs["predicted"]`` (category)
        The label; ``"unknown"`` for a cell that fits no type of the reference, or has no counts.
    ``obs["predicted_confidence"]`` (float32)
        The probability that the label is right; 0 for an unknown cell.
    ``obsm["predicted_probabilities"]`` (float32)
        Of each type, if the cell is of a known one.
    ``var["predicted_efficiency"]`` (float)
        The gene's counts in the query for one in the reference; NaN for a gene that was not used.
    ``uns["predicted"]``
        ``params``, ``groups`` (the columns of the probabilities), ``spillover`` (the model's ρ; NaN
        if the fit ran into its limit) and ``missing`` (the panel's genes that were not measured).

    Examples
    --------
    >>> sg.tl.design_panel(ref, 100, groupby="cell_type")
    >>> sg.tl.annotate(xenium, ref)
    """
    from scglean._adata.panel import shared_genes
    from scglean.estimators.annotation import transfer_labels

    check_destination(query, key_added, copy=copy)
    rng = seeded(random_state)
    panel = None if key is None else _panel(reference, key)
    groups = None if panel is None else result_groups(reference, panel)
    if groupby is None and groups is not None:
        groupby = groups.column
    if groupby is None:
        raise ValueError("Pass groupby, the column of reference.obs with the labels to transfer.")
    symbols = gene_symbols
    if panel is not None:
        if symbols is None and panel["params"].get("gene_symbols") in reference.var.columns:
            symbols = panel["params"]["gene_symbols"]
        if reference_layer is None and reference_use_raw is None:
            reference_layer, reference_use_raw = recorded_place(reference, panel) or (None, False)
    ours = _read(reference, reference_layer, bool(reference_use_raw), symbols, query, progress)
    theirs = _read(query, layer, use_raw, gene_symbols, reference, progress)
    classes = read_classes(reference, groupby)
    our_genes, their_genes, missing = shared_genes(ours, theirs, key)
    _counts(ours, "reference", rng, check_counts)
    sample = _counts(theirs, "query", rng, check_counts).sample[:, their_genes]
    rows = stratified_sample(classes.codes, _REFERENCE_CELLS, rng)
    with theirs.explaining("annotate"):
        found = transfer_labels(
            ours.matrix.take(rows, our_genes), classes.codes[rows], sample, theirs.matrix, their_genes, rng
        )
    if missing:
        warnings.warn(
            f"{len(missing)} of the panel's genes were not measured, and are left out: {missing[:10]}.",
            stacklevel=2,
        )

    names = list(dict.fromkeys([*classes.names, UNKNOWN]))
    labels = pd.Categorical.from_codes(np.where(found.unknown, names.index(UNKNOWN), found.labels), names)
    efficiency = np.full(len(theirs.genes), np.nan)
    efficiency[their_genes[found.genes]] = found.assay.efficiency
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
        var={f"{key_added}_efficiency": theirs.to_var(efficiency)},
        copy=copy,
    )


def _panel(reference: AnnData, key: str) -> dict:
    if key not in reference.uns:
        raise KeyError(
            f"reference.uns has no {key!r}. Run design_panel, or pass key=None to use every shared gene."
        )
    return read_result(reference, key, "ranking")


def _read(
    adata: AnnData, layer: str | None, use_raw: bool, gene_symbols: str | None, other: AnnData, progress: bool
) -> Source:
    """It is enough that one of the two has the column ``gene_symbols``."""
    var = adata.raw.var if use_raw and adata.raw is not None else adata.var
    symbols = None if gene_symbols not in var.columns and gene_symbols in other.var.columns else gene_symbols
    return read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=symbols, progress=progress)


def _counts(source: Source, side: str, rng: np.random.Generator, check_counts: bool) -> Summary:
    """One checking pass, whose complaints say which of the two data sets is meant."""
    try:
        with source.explaining("annotate"):
            summary = summarise(source.matrix, rng, _QUERY_CELLS)
            require_counts(summary, check_scale=check_counts)
    except ValueError as error:
        message = str(error)
        if side == "reference":
            message = message.replace("pass layer=", "pass reference_layer=").replace(
                "pass use_raw", "pass reference_use_raw"
            )
        raise ValueError(f"In the {side}: {message}") from None
    return summary
