"""ClearF++ on AnnData."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar, read_candidates, settle_mask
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
    """Rank the genes that tell the classes of ``groupby`` apart, by ClearF++ (Wang, Kim and Sohn, 2023).

    ClearF++ scores every gene. By default, a greedy search then orders the first 128 from among each
    class's best-scored genes, so that they separate every pair of classes with few near-copies.

    Parameters
    ----------
    adata
        The bulk samples or cells, raw or already transformed. In bulk data NaN is a missing value.
    groupby
        The column of ``obs`` with the classes. Unlabelled samples are left out.
    n_genes
        The number of genes to select. By default it is 50, or all if there are fewer.
    layer
        The layer to read in place of ``X``.
    use_raw
        Whether to read ``raw.X`` in place of ``X``.
    mask_var
        The candidate genes, as a boolean column of ``var`` or an array. By default every gene is one.
    exclude
        Genes, or families such as ``"mitochondrial"`` and ``"sex"``, that must not be selected.
    gene_symbols
        A column of ``var`` with names of the genes. The usual ones are found without it.
    batch_key
        A column of ``obs``, such as the site. Each batch's shift of each gene is removed before scoring.
    n_feature_clusters
        The number of gene clusters. ``"auto"`` takes one for each principal component above the noise,
        from 5 to 20. With 1 the method is ClearF-one.
    clustering
        How the genes are clustered: ``"dec"`` (deep embedded clustering), ``"kmeans"``, or None for a
        single cluster.
    embedding
        How the samples are embedded: ``"rbf"`` for kernel PCA, or ``"linear"`` for PCA. With
        ``clustering=None``, PCA also finds genes that matter only together.
    n_components
        The number of dimensions of the embedding. Several, with a single cluster, give the original ClearF.
    gamma
        The inverse width of the RBF kernel. By default it is one over the cluster's number of genes.
    order
        With ``"cover"``, every class gets its genes and near-copies are passed over. ``"score"`` is the
        paper's order, by score alone.
    prepare
        How the values are prepared: ``"cells"`` (total-count scaling, log), ``"bulk_counts"`` (low-count
        filter, median-of-ratios, log), ``"log"``, ``"arcsinh"`` (for intensities with negative values),
        or ``"none"``. ``"auto"`` tells from the values.
    log_base
        The base of values that are logged already, for the fold changes. By default it is found
        from the values or, where they do not show it, taken to be 2 in bulk data and e in cells.
    key_added
        The key of the result in ``uns``, and the prefix of its columns.
    device
        The torch device, such as ``"cuda"``, on which the genes are clustered.
    random_state
        The seed for sampling and for the clustering of the genes.
    progress
        Whether to show a progress bar while a large matrix is read.
    copy
        Whether to return a changed copy and leave ``adata`` alone.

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

    See Also
    --------
    scglean.tl.evaluate : Estimate how well the list will do on new samples, choosing it afresh in each fold.
    scglean.ClearF : The same method as a scikit-learn selector.

    References
    ----------
    Wang, Kim and Sohn (2023), Bioengineering 10(7), 824, doi:10.3390/bioengineering10070824.

    Examples
    --------
    >>> sg.tl.clearf_pp(adata, "diagnosis", n_genes=30)
    >>> sg.get.ranking(adata, "clearf").head(30)
    """
    from scglean._adata.preselection import n_screened
    from scglean.estimators.clearf import ClearF

    check_destination(adata, key_added, copy=copy)
    reading = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    source = read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, progress=progress)
    mask_var = settle_mask(source, mask_var)
    exclude = as_names(exclude)
    is_candidate = read_candidates(source, mask_var, exclude)
    classes = read_classes(adata, groupby)
    batches = read_batches(adata, batch_key)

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
    with source.explaining("clearf_pp"):
        model.fit(source.matrix, classes, batches, is_candidate)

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
            "n_screened": n_screened(source, groupby),
        },
        copy=copy,
    )
