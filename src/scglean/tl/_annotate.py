"""Label transfer from a reference to the cells of another assay or sample."""

import warnings
from collections.abc import Iterable
from typing import Any

from anndata import AnnData

from scglean._adata.results import check_destination, write_result
from scglean._adata.tissue import read_positions, read_sections, section_columns
from scglean._calls.arguments import seeded
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import InputWarning
from scglean._matrix.sampling import stratified_sample, uniform_sample


@entry_point
def annotate(
    query: AnnData,
    reference: AnnData,
    *,
    key: str | None = "panel",
    groupby: str | Iterable[str] | None = None,
    spatial_key: str | None = "spatial",
    batch_key: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    reference_layer: str | None = None,
    reference_use_raw: bool | None = None,
    gene_symbols: str | None = None,
    check_counts: bool = True,
    check_resemblance: bool = True,
    key_added: str = "predicted",
    random_state: int | None = 0,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Give the cells of ``query`` the labels of ``reference``, from the genes that both have.

    The query can be a section from an imaging assay, or another sequenced sample. Pass it whole: how its
    assay differs is learnt from the contrast between its types. Another tissue or species, a single type
    and fewer than ten shared genes are refused.

    Parameters
    ----------
    query
        The cells to label, as raw counts from any technology. Control probes are ignored.
    reference
        The labelled cells, as raw counts. It is not changed.
    key
        The key of a selector's result in ``reference``, whose selected and base genes are used. With None,
        or if the reference has no ``"panel"``, every shared gene is used.
    groupby
        The column of ``reference.obs`` to transfer, or a hierarchy of them from coarse to fine. By default
        it is what the panel was designed for, or else the one column with a name like ``cell_type``.
    spatial_key
        The positions in ``query.obsm``, which are used if they are there. None ignores them.
    batch_key
        The column of ``query.obs`` that names the sections, within which cells can be neighbours. By
        default, columns are taken that are named as sections, slides, samples or batches.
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
    check_resemblance
        Whether to refuse a query that does not show the differences between the reference's types.
    key_added
        The key of the result in ``uns``, and the prefix of its columns.
    random_state
        The seed for sampling and grouping cells.
    progress
        Whether to show a progress bar while a large matrix is read.
    copy
        Whether to return a changed copy and leave ``query`` alone.

    Returns
    -------
    None, or the copy of ``query``. Sets:

    ``obs["predicted"]`` (category)
        The label; ``"unknown"`` for a cell that is foreign, or has no counts.
    ``obs["predicted_confidence"]`` (float32)
        The probability that the label is right; 0 for an unknown cell.
    ``obs["predicted_foreignness"]`` (float32)
        From 0, for a cell among others with a type's markers in full, to 1 for none of any type.
    ``obs["predicted_coarse"]`` (category)
        The label if it is sure, or else its nearest parent that is.
    ``obsm["predicted_probabilities"]`` (float32)
        The probability of each type if the cell is of a known one, for unknown cells too.
    ``var["predicted_efficiency"]`` (float)
        The gene's counts in the query for one in the reference; NaN for a gene that was not used.
    ``uns["predicted"]``
        ``groups`` (the columns of the probabilities), ``failed_probes``, ``missing`` (the panel's genes
        that were not measured), ``spillover``, ``resemblance``, and each label's markers for
        :func:`scglean.get.markers`.

    See Also
    --------
    scglean.tl.design_panel : Choose the genes to measure.

    References
    ----------
    The model is scglean's own. The types' proportions are estimated as by Saerens, Latinne and
    Decaestecker (2002), Neural Computation 14(1), 21-41.

    Examples
    --------
    >>> sg.tl.annotate(xenium, reference, groupby="cell_type")
    >>> sg.get.markers(xenium, "predicted")["unknown"]
    """
    from scglean._adata.annotation import annotation_entries, checked_counts
    from scglean._adata.reference import read_one_side, read_reference
    from scglean.estimators.annotation import MAX_QUERY_CELLS, MAX_REFERENCE_CELLS, Tissue, transfer_labels

    check_destination(query, key_added, copy=copy)
    rng = seeded(random_state)
    reading: dict[str, Any] = {"gene_symbols": gene_symbols, "progress": progress}
    place: dict[str, Any] = {"layer": reference_layer, "use_raw": reference_use_raw}
    labelled = read_reference(reference, query, key=key, groupby=groupby, **place, **reading)
    source = read_one_side(query, reference, layer, use_raw, **reading)
    reference_genes, query_genes, missing = labelled.shared_genes(source)
    positions = read_positions(query, spatial_key)
    sections = [] if positions is None and batch_key is None else section_columns(query, batch_key)
    tissue = None if positions is None else Tissue(positions, read_sections(query, sections))

    reference_rows = stratified_sample(labelled.classes.codes, MAX_REFERENCE_CELLS, rng)
    reference_sample = checked_counts(labelled.source, "reference", reference_rows, check_counts).sample
    summary = checked_counts(source, "query", uniform_sample(query.n_obs, MAX_QUERY_CELLS, rng), check_counts)
    with source.explaining("annotate"):
        found = transfer_labels(
            reference_sample[:, reference_genes],
            labelled.classes[reference_rows],
            source.matrix,
            summary,
            query_genes,
            rng,
            parents=labelled.parents(),
            tissue=tissue,
            check_resemblance=check_resemblance,
        )
    if missing:
        problem = f"{len(missing)} of the panel's genes were not measured, and are left out: {missing[:10]}."
        warnings.warn(InputWarning(problem, is_recorded=True), stacklevel=2)

    params = {
        "key": labelled.key,
        "groupby": labelled.levels if len(labelled.levels) > 1 else labelled.levels[0],
        "spatial_key": None if tissue is None else spatial_key,
        "batch_key": batch_key,
        "layer": layer,
        "use_raw": use_raw,
        "reference_layer": labelled.layer,
        "reference_use_raw": labelled.use_raw,
        "gene_symbols": gene_symbols,
        "check_counts": check_counts,
        "check_resemblance": check_resemblance,
        "random_state": random_state,
    }
    entries: dict[str, Any] = annotation_entries(
        found, labelled.classes.names, source, query_genes, key_added
    )
    entries["uns"] |= {"missing": missing, "sections": sections}
    return write_result(query, key_added, method="annotate", params=params, copy=copy, **entries)
