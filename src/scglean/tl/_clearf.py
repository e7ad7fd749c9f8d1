"""ClearF++ on AnnData."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar, read_include_exclude, read_mask, settle_mask
from scglean._adata.labels import read_batches, read_classes
from scglean._adata.results import check_destination, write_selection
from scglean._adata.source import read_source
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names
from scglean._scale.preparation import STEPS


@entry_point
def clearf_pp(
    adata: AnnData,
    groupby: str,
    *,
    n_genes: int | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: MaskVar = None,
    exclude: str | Iterable[str] = (),
    gene_symbols: str | None = None,
    batch_key: str | None = None,
    n_feature_clusters: int | str = "auto",
    clustering: str | None = "dec",
    embedding: str = "rbf",
    n_components: int = 1,
    gamma: float | None = None,
    order: str = "cover",
    prepare: str = "auto",
    log_base: float | None = None,
    key_added: str = "clearf",
    device: str = "cpu",
    random_state: int | None = 0,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Rank the genes that tell the classes of ``groupby`` apart, by ClearF++.

    ClearF++ scores every gene. By default, a greedy search then orders the first 128 from among each
    class's best-scored genes, so that they separate every pair of classes with few near-copies.

    To learn how well the list will do on new samples, use :func:`evaluate`, which chooses it
    afresh in each fold.

    Parameters
    ----------
    adata
        Bulk samples or cells, raw or already transformed. In bulk data NaN is a missing value.
    groupby
        The column of ``obs`` with the classes. Unlabelled samples are left out.
    n_genes
        How many to select; by default 50, or all if there are fewer.
    layer, use_raw
        Read a layer or ``raw.X`` in place of ``X``.
    mask_var
        The candidates, as a boolean column of ``var`` or an array. By default every gene.
    exclude
        Genes, or families such as ``"mitochondrial"`` and ``"sex"``, that are no candidates.
    gene_symbols
        A column of ``var`` with names of the genes. The usual ones are found without it.
    batch_key
        A column of ``obs``. Each batch's shift of each gene is removed before scoring.
    n_feature_clusters
        Clusters of genes. ``"auto"`` takes one for each principal component above the noise,
        from 5 to 20. With 1 the method is ClearF-one.
    clustering
        ``"dec"``, ``"kmeans"``, or None for a single cluster.
    embedding
        ``"rbf"`` for kernel PCA, or ``"linear"`` for PCA. With ``clustering=None``, PCA also finds
        genes that matter only together.
    n_components
        Dimensions of the embedding. Several, with a single cluster, give the original ClearF.
    gamma
        The RBF kernel's inverse width; by default one over the cluster's number of genes.
    order
        ``"cover"`` gives every class its genes and passes over near-copies. ``"score"`` is the
        paper's order, by score alone.
    prepare
        ``"cells"`` (total-count scaling, log), ``"bulk_counts"`` (low-count filter,
        median-of-ratios, log), ``"log"``, ``"arcsinh"`` (for intensities with negative values),
        ``"none"``, or ``"auto"`` to tell from the values.
    log_base
        The base of values that are logged already, for the fold changes. By default it is found
        from the values or, where they do not show it, taken to be 2 in bulk data and e in cells.
    key_added
        The prefix of the results.
    device
        Where DEC's small network runs.
    random_state
        The seed.
    progress
        Show a bar while a large matrix is read.
    copy
        Return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. Sets, with NaN for genes that were no candidates:

    ``var["clearf_score"]`` (float)
        The paper's score.
    ``var["clearf_cluster"]`` (float)
        The gene's cluster, from 0.
    ``var["clearf_rank"]`` (float), ``var["clearf_selected"]`` (bool)
        1 is best.
    ``uns["clearf"]``
        ``params``, ``preparation`` (what was done to the values), ``scale`` (what the fold
        changes take them to be), ``n_feature_clusters``,
        ``n_samples`` and the table of :func:`scglean.get.ranking`, with ``score``, ``group``,
        ``direction``, ``log2_fold_change`` and ``cluster``.

    Examples
    --------
    >>> sg.tl.clearf_pp(adata, "diagnosis", n_genes=30)
    >>> sg.get.ranking(adata, "clearf").head(30)
    """
    from scglean.estimators.clearf import ClearF

    check_destination(adata, key_added, copy=copy)
    reading = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    source = read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, progress=progress)
    mask_var = settle_mask(source, mask_var)
    exclude, mask = as_names(exclude), read_mask(source, mask_var)
    allowed = ~np.isin(np.arange(len(source.genes)), read_include_exclude(source, (), exclude)[1])
    model = ClearF(
        n_genes,
        n_feature_clusters=n_feature_clusters,
        clustering=clustering,
        embedding=embedding,
        n_components=n_components,
        gamma=gamma,
        order=order,
        prepare=prepare,
        log_base=log_base,
        device=device,
        random_state=random_state,
    )
    classes, batches = read_classes(adata, groupby), read_batches(adata, batch_key)
    with source.explaining("clearf_pp"):
        model.fit(source.matrix, classes, batches, allowed if mask is None else allowed & mask)
    params = {name: value for name, value in model.get_params().items() if name != "prepared_output"}
    params |= {"groupby": groupby, "mask_var": mask_var, "exclude": exclude, "batch_key": batch_key}
    return write_selection(
        adata,
        source,
        key_added,
        method="clearf_pp",
        params=params | reading,
        ranking=model.ranking_,
        n_selected=model.n_genes_,
        details=model.details_,
        var={
            f"{key_added}_score": model.scores_,
            f"{key_added}_cluster": np.where(model.clusters_ >= 0, model.clusters_, np.nan),
        },
        uns={
            "preparation": STEPS[model.preparation_.method],
            "scale": str(model.scale_),
            "n_feature_clusters": int(model.clusters_.max()) + 1,
            "n_samples": model.n_samples_,
        },
        copy=copy,
    )
