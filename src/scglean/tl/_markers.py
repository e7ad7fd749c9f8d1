"""Each group's markers, on AnnData."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar, read_allowed, settle_mask
from scglean._adata.labels import read_batches, read_classes
from scglean._adata.markers import marker_entries
from scglean._adata.results import check_destination, write_result
from scglean._adata.source import read_source
from scglean._calls.arguments import check_count
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names


@entry_point
def markers(
    adata: AnnData,
    groupby: str,
    *,
    n_genes: int = 10,
    batch_key: str | None = None,
    exclude: Iterable[str] = (),
    mask_var: MaskVar = None,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    key_added: str = "markers",
    progress: bool = True,
    random_state: int | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Find each group's own markers, and its best gate of up to three, as in Aevermann et al. (2021).

    A group's genes are ranked by how well each alone picks out its cells from all others: by their average
    precision. Its gate is a rule such as "CD79A > 2.1 and MS4A1 > 0", which is chosen on two thirds of the
    cells and scored on the rest. There are no p-values, since clusters come from these same genes.

    Parameters
    ----------
    adata
        Cells with raw counts, or with normalised or log-normalised values, which give the same answer.
        Scaled values are refused. The matrix may be backed or on Dask.
    groupby
        The column of ``obs`` with the groups, such as clusters or cell types. Cells without a label and
        groups of one or two cells take no part.
    n_genes
        The number of markers for each group. A group gets fewer if fewer genes are higher in it.
    batch_key
        A column of ``obs``, such as the donor. The table then says in what share of the batches each marker
        holds. The ranking stays the same.
    exclude
        Genes that must not be markers, or whole families: ``"mitochondrial"``, ``"ribosomal"``,
        ``"haemoglobin"``, ``"sex"``, ``"stress"`` and ``"vdj"``.
    mask_var
        The candidate genes, as a boolean column of ``var`` or an array. By default every gene is one.
    layer
        The layer to read in place of ``X``.
    use_raw
        Whether to read ``raw.X`` in place of ``X``.
    gene_symbols
        A column of ``var`` with names of the genes. The usual ones are found without it.
    key_added
        The key of the result in ``uns``, and the prefix of its column.
    progress
        Whether to show a progress bar for long work.
    random_state
        The seed for holding out cells and, beyond 20,000, for sampling them.
    copy
        Whether to return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. Sets:

    ``uns["markers"]``
        ``params``, and the tables that :func:`scglean.get.marker_table` and :func:`scglean.get.gates` read.
    ``var["markers_marker_rank"]`` (float)
        The order of the markers as the groups take turns, from 1; NaN for the other genes.

    See Also
    --------
    scglean.get.markers : Each group's markers by name, as scanpy's plots take them.
    scglean.pl.heatmap : Their expression in each group.
    scglean.tl.design_panel : One short list that tells all the groups apart.

    References
    ----------
    The gates' score follows Aevermann et al. (2021), A machine learning method for the discovery of minimum
    marker gene combinations for cell type identification from single-cell RNA sequencing, Genome Research,
    doi:10.1101/gr.275569.121. The ranking and the search for a gate are scglean's own.

    Examples
    --------
    >>> sg.tl.markers(adata, "leiden", batch_key="donor")
    >>> sc.pl.dotplot(adata, sg.get.markers(adata, "markers", 3), groupby="leiden")
    >>> sg.get.gates(adata)
    """
    from scglean.estimators.markers import markers_of_matrix

    check_destination(adata, key_added, copy=copy)
    check_count("n_genes", n_genes)
    reading: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    source = read_source(adata, **reading, progress=progress)
    gene_arguments: dict[str, Any] = {"exclude": as_names(exclude), "mask_var": settle_mask(source, mask_var)}
    candidates = read_allowed(source, **gene_arguments)
    classes = read_classes(adata, groupby)
    batches = read_batches(adata, batch_key)
    if batches is not None:
        _, batches = np.unique(batches, return_inverse=True)

    settings: dict[str, Any] = {"n_genes": n_genes, "random_state": random_state}
    with source.explaining("markers", accepts_logs=True):
        found = markers_of_matrix(source.matrix, classes, batches=batches, candidates=candidates, **settings)

    uns, var = marker_entries(source, key_added, found)
    return write_result(
        adata,
        key_added,
        method="markers",
        params={"groupby": groupby, "batch_key": batch_key} | gene_arguments | reading | settings,
        uns=uns,
        source=source,
        var={name: source.to_var(values) for name, values in var.items()},
        copy=copy,
    )
