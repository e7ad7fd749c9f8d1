"""Panel design on AnnData."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Literal

from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar, settle_mask
from scglean._adata.labels import read_batches
from scglean._adata.results import check_destination
from scglean._adata.source import read_source
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names


@entry_point
def design_panel(
    adata: AnnData,
    n_genes: int,
    *,
    groupby: str | Sequence[str] | None = None,
    assay: Literal["imaging", "sequencing"] = "imaging",
    max_load: float | None = 500.0,
    condition_key: str | None = None,
    base: Iterable[str] | PathLike[str] = (),
    include: Iterable[str] = (),
    prefer: Iterable[str] = (),
    exclude: Iterable[str] = (),
    mask_var: MaskVar = None,
    min_expression: float | None = None,
    max_expression: float | None = None,
    batch_key: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    check_counts: bool = True,
    key_added: str = "panel",
    progress: bool = True,
    device: str = "auto",
    random_state: int | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Choose the genes of a targeted assay, such as Xenium, MERFISH or qPCR, from a single-cell reference.

    The first genes tell the cell types apart, the hardest pairs and the rare types included. Later ones
    take turns to back up those markers and to follow the variation within types. For an imaging assay, the
    panel is kept sparse enough to decode, by ordering abundant genes with fewer probes.

    Parameters
    ----------
    adata
        The reference, with raw counts.
    n_genes
        The number of genes to select, not counting those of ``base``.
    groupby
        The column of ``obs`` with the cell types, or several columns from coarse to fine, of which the coarse
        ones are secured first. Without it, FSSC finds clusters, and its genes are favoured.
    assay
        ``"imaging"`` chooses genes that are on in a type and off in its rivals, leaves out housekeeping genes
        and the families of ``exclude``, and keeps to ``max_load``. ``"sequencing"`` has no such limits, and
        its order is nested: the top m genes are the panel that ``n_genes=m`` would give.
    max_load
        For imaging, the most molecules of the panel, the base included, that any type may have per 10,000
        of all its molecules. The default is scglean's, and not a vendor's rule; None sets no limit. On a
        reference of under 6,000 genes the load cannot be known, and there is a warning in place of a limit.
    condition_key
        A column of ``obs``, such as disease or treatment. Up to a quarter of the genes then tell its values
        apart within each type.
    base
        The genes of a fixed panel, or the vendor's CSV or ``gene_panel.json``. Only what it lacks is added.
        There is a warning if the reference does not have some of them.
    include
        Genes that must be selected, whatever the mask and the limits on expression say. They count towards
        ``n_genes``. One that the reference lacks is kept and marked, unless it looks like a typo.
    prefer
        Genes to use where they cost little, such as a pathway or textbook markers.
    exclude
        Genes that must not be selected, or whole families: ``"mitochondrial"``, ``"ribosomal"``,
        ``"haemoglobin"``, ``"sex"``, ``"stress"`` and ``"vdj"``.
    mask_var
        The candidate genes, as a boolean column of ``var``, a boolean array, or a list or table of names,
        such as the vendor's designable genes. By default every gene is one.
    min_expression
        The lowest expression that a gene may have, in mean counts per 10,000 in the type that expresses
        it most.
    max_expression
        The highest expression that a gene may have, measured in the same way.
    batch_key
        A column of ``obs``, such as the donor. A gene must then work in every batch that has the type.
    layer
        The layer to read in place of ``X``.
    use_raw
        Whether to read ``raw.X`` in place of ``X``.
    gene_symbols
        A column of ``var`` with names of the genes. The usual ones are found without it.
    check_counts
        Whether to refuse values that do not look like counts.
    key_added
        The key of the result in ``uns``, and the prefix of its columns.
    progress
        Whether to show progress bars for long work.
    device
        Where FSSC trains without ``groupby``: ``"cpu"``, ``"cuda"`` or ``"mps"``. The default is that of
        :func:`scglean.tl.fssc`.
    random_state
        The seed for sampling cells and for FSSC.
    copy
        Whether to return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. Sets:

    ``var["panel_rank"]`` (float)
        1 is best; NaN for the base and for genes that were no candidates.
    ``var["panel_selected"]``, ``var["panel_base"]`` (bool)
        The ``n_genes`` added genes, and the base.
    ``obs["panel_cluster"]`` (category)
        Without ``groupby``, the clusters that the panel separates.
    ``uns["panel"]``
        ``params``, ``base`` (ids), ``base_missing``, ``include_missing``, ``group_means``, each type's
        ``load`` if it is known, and the table of :func:`scglean.get.ranking`, with ``gene_id``, ``symbol``,
        ``role``, ``reason``, ``group``, ``expression``, ``probe_share``, ``substitutes`` and, with batches,
        ``consistency``.

    See Also
    --------
    scglean.get.order_sheet : The panel in the form that a vendor takes.
    scglean.pl.load : Each type's load against the budget.
    scglean.tl.evaluate : Measure how well the panel tells the types apart in held-out cells.
    scglean.tl.annotate : Label the cells that the panel has measured.

    References
    ----------
    The design is scglean's own. The clusters without ``groupby`` follow Zhong, Jiang and Wei (2026),
    Briefings in Bioinformatics, doi:10.1093/bib/bbag082.

    Examples
    --------
    >>> sg.tl.design_panel(ref, 100, groupby="cell_type", base="gene_panel.json", batch_key="donor")
    >>> sg.get.order_sheet(ref, vendor="xenium").to_csv("order.csv", index=False)
    """
    from scglean._adata.panel_request import read_constraints, read_labels, stored_groupby
    from scglean._adata.panel_result import write_panel
    from scglean._io.base_panel import read_base
    from scglean.estimators.panel import design_panel as design_on_arrays

    check_destination(adata, key_added, copy=copy)
    reading: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    source = read_source(adata, **reading, progress=progress)
    settings: dict[str, Any] = {"check_counts": check_counts, "device": device, "random_state": random_state}
    params = {
        "n_genes": n_genes,
        "groupby": stored_groupby(groupby),
        "assay": assay,
        "max_load": max_load,
        "condition_key": condition_key,
        "batch_key": batch_key,
        "base": read_base(base, source.genes),
        "include": as_names(include),
        "prefer": as_names(prefer),
        "exclude": as_names(exclude),
        "mask_var": settle_mask(source, mask_var),
        "min_expression": min_expression,
        "max_expression": max_expression,
        **reading,
        **settings,
    }
    constraints, missing = read_constraints(source, params)
    batches = read_batches(adata, batch_key)
    labels = read_labels(adata, params["groupby"], condition_key)
    with source.explaining("design_panel"):
        panel = design_on_arrays(
            source.matrix, n_genes, labels, batches, constraints, **settings, progress=progress
        )
    return write_panel(source, key_added, params, panel, constraints, missing, copy=copy)
