"""Panel design on AnnData."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar, settle_mask
from scglean._adata.labels import read_batches, read_classes
from scglean._adata.results import check_destination, write_selection
from scglean._adata.source import read_source
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names


@entry_point
def design_panel(
    adata: AnnData,
    n_genes: int,
    *,
    groupby: str | None = None,
    base: Iterable[str] = (),
    include: Iterable[str] = (),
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
    random_state: int | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Choose the genes of a targeted assay, such as Xenium, MERFISH or qPCR, from a single-cell reference.

    The first genes tell the cell types apart, the hardest pairs and the rare types included. Later ones
    take turns to back up those markers and to follow the variation within types. The order is nested:
    the top m genes are the panel that ``n_genes=m`` would give.

    Parameters
    ----------
    adata
        The reference, with raw counts.
    n_genes
        The number of genes to select, not counting those of ``base``.
    groupby
        The column of ``obs`` with the cell types. Without it, FSSC finds clusters, and its genes are
        favoured.
    base
        The genes of a fixed panel, such as a vendor's. Only what it lacks is added. There is a warning
        if the reference does not have some of them.
    include
        Genes that must be selected, whatever the mask and the limits say. They count towards ``n_genes``.
    exclude
        Genes that must not be selected, or whole families: ``"mitochondrial"``, ``"ribosomal"``,
        ``"haemoglobin"``, ``"sex"``, ``"stress"`` and ``"vdj"``.
    mask_var
        The candidate genes, as a boolean column of ``var`` or an array. By default every gene is one.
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
        ``params``, ``base`` (ids), ``base_missing``, and the order sheet of
        :func:`scglean.get.ranking`, with ``gene_id``, ``symbol``, ``role``, ``reason``, ``group``,
        ``expression``, ``substitutes`` and, with batches, ``consistency``.

    See Also
    --------
    scglean.tl.evaluate : Measure how well the panel tells the types apart in held-out cells.
    scglean.tl.annotate : Label the cells that the panel has measured.

    References
    ----------
    The design is scglean's own. The clusters without ``groupby`` follow Zhong, Jiang and Wei (2026),
    Briefings in Bioinformatics, doi:10.1093/bib/bbag082.

    Examples
    --------
    >>> sg.tl.design_panel(ref, 100, groupby="cell_type", base=vendor_genes, batch_key="donor")
    >>> sg.get.ranking(ref, "panel").query("selected").to_csv("order.csv")
    """
    from scglean._adata.panel import order_sheet, read_constraints
    from scglean.estimators.panel import design_panel as design_on_arrays

    check_destination(adata, key_added, copy=copy)
    reading: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    source = read_source(adata, **reading, progress=progress)
    gene_arguments: dict[str, Any] = {
        "base": as_names(base),
        "include": as_names(include),
        "exclude": as_names(exclude),
        "mask_var": settle_mask(source, mask_var),
        "min_expression": min_expression,
        "max_expression": max_expression,
    }
    constraints, base_missing = read_constraints(source, n_genes, **gene_arguments)
    batches = read_batches(adata, batch_key)
    classes = None if groupby is None else read_classes(adata, groupby)

    settings: dict[str, Any] = {"check_counts": check_counts, "random_state": random_state}
    with source.explaining("design_panel"):
        panel = design_on_arrays(
            source.matrix, n_genes, classes, batches, constraints, **settings, progress=progress
        )

    params = {"n_genes": n_genes, "groupby": groupby, "batch_key": batch_key}
    clusters = pd.Categorical.from_codes(panel.classes.codes, panel.classes.names)
    return write_selection(
        adata,
        source,
        key_added,
        method="design_panel",
        params=params | gene_arguments | reading | settings,
        ranking=panel.ranking,
        n_selected=n_genes,
        details=order_sheet(source, panel),
        var={f"{key_added}_base": np.isin(np.arange(len(source.genes)), constraints.base)},
        uns={"base": source.genes.index[constraints.base].tolist(), "base_missing": base_missing},
        obs={f"{key_added}_cluster": clusters} if groupby is None else {},
        copy=copy,
    )
