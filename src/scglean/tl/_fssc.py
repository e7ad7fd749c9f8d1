"""FSSC on AnnData."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from anndata import AnnData

from scglean._adata.clusters import write_clusters
from scglean._adata.gene_arguments import MaskVar, read_include_exclude, read_mask, settle_mask
from scglean._adata.labels import read_batches
from scglean._adata.restriction import read_restriction
from scglean._adata.results import check_destination
from scglean._adata.source import read_source
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names
from scglean._matrix.row_subset import RowSubset


@entry_point
def fssc(
    adata: AnnData,
    n_clusters: int | None = None,
    *,
    n_genes: int | None = None,
    resolution: float = 1.0,
    restrict_to: Sequence[Any] | None = None,
    order: Literal["cover", "path"] = "cover",
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    mask_var: MaskVar = ...,
    batch_key: str | None = None,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    likelihood: Literal["zinb", "nb"] = "zinb",
    schedule: Literal["fast", "paper"] = "fast",
    round_choice: Literal["auto", "plateau", "mpari"] = "auto",
    check_counts: bool = True,
    key_added: str | None = None,
    device: str = "auto",
    random_state: int | None = 0,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Cluster raw counts, and find the few genes that define the clusters (after Zhong et al. 2026).

    A count autoencoder embeds the cells, and a tree of merged groups gives the clusters. Each cluster gets
    its own markers, and is checked. For the short list, a greedy search for the genes that best separate the
    clusters orders the first 50. The other genes are ranked by the order in which a group lasso takes them
    out of the network. With ``schedule="paper"``, k-means and DEC give the clusters, without a tree, and
    the lasso gives the whole ranking.

    Parameters
    ----------
    adata
        The cells, with their raw counts.
    n_clusters
        The number of clusters. By default it is chosen from the data.
    n_genes
        The number of genes to select. By default it is the fewest that keep the clusters. It does
        not change the clusters or the ranking.
    resolution
        Values above 1 give more clusters, and values below 1 fewer. It is not used with ``n_clusters``.
    restrict_to
        A column of ``obs`` and some of its groups, such as ``("fssc", ["0", "3"])``, as in
        :func:`scanpy.tl.leiden`. Only their cells are clustered, with genes of their own, into ``"0-3,0"``,
        ``"0-3,1"`` and so on. The other cells keep their labels.
    order
        With ``"path"``, the lasso orders the first 50 genes too, as in the paper.
    layer
        The layer to read in place of ``X``.
    use_raw
        Whether to read ``adata.raw.X`` in place of ``X``.
    gene_symbols
        A column of ``var`` with names of the genes. The usual ones are found without it.
    mask_var
        The candidate genes, as a boolean column of ``var`` or an array. By default
        ``var["highly_variable"]`` where it exists; without it, or with None, 2,000 variable genes.
    batch_key
        A column of ``obs`` with donors, runs or conditions to keep out of the clusters and genes.
        Batches are corrected where populations that they share show an effect. Others, such as samples of
        different sorted cells, are left as they are.
    include
        Genes that are selected, and ranked first, whatever the mask says.
    exclude
        Genes that are not candidates, or whole families: ``"mitochondrial"``, ``"ribosomal"``,
        ``"haemoglobin"``, ``"sex"``, ``"stress"``, ``"vdj"``. Genes that the data lack are passed
        over, unless they look mistyped or none is found.
    likelihood
        The distribution of the counts: a negative binomial with zero inflation, or without.
    schedule
        ``"paper"`` is the authors' recipe, which takes hours on a usual data set.
    round_choice
        The round whose model is kept: the last on the ``"plateau"`` of agreement with the first
        clusters, or that of highest ``"mpari"``, which ``"auto"`` means for the paper's schedule.
    check_counts
        Whether to refuse values that do not look like counts.
    key_added
        The key of the result in ``uns``, and the name or prefix of its columns. By default it is
        ``"fssc"``, or ``"fssc_R"`` with ``restrict_to``.
    device
        Where to train: ``"cpu"``, ``"cuda"`` or ``"mps"``. By default it is a CUDA card if there is
        one that torch supports, for 4,000 cells or more.
    random_state
        The seed for the sample of cells, the network and the tree.
    progress
        Whether to show a progress bar.
    copy
        Whether to return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. With the default ``key_added`` it writes:

    ``obs["fssc"]`` : category
        The cluster, from ``"0"``, the largest.
    ``obs["fssc_confidence"]`` : float
        The probability of that cluster.
    ``obs["fssc_leaf"]`` : int
        The cell's leaf in the tree, for :func:`scglean.tl.cut`.
    ``obsm["X_fssc"]`` : float32
        The latent space, for :func:`scanpy.pp.neighbors`.
    ``var["fssc_rank"]`` : float, ``var["fssc_selected"]`` : bool
        1 is best, and NaN was not a candidate.
    ``uns["fssc"]`` : dict
        ``params``; ``path``, a row for each round; ``round``, the one whose ``model`` gives the
        labels; ``agreement``, the ARI with those labels of a logistic regression on the selected
        genes' counts, in cells that it was not trained on (NaN for a single cluster);
        ``cluster_evidence`` and ``runners_up`` for the number of clusters; ``has_structure``; with
        ``batch_key``, the names of the ``corrected_batches`` and the ``uncorrected_batches``.

    :func:`scglean.get.markers` and :func:`scglean.get.marker_table` give each cluster's markers, and
    :func:`scglean.get.tree` the tree and the clusters' checks.
    :func:`scglean.get.ranking` gives each ranked gene's ``group`` (the cluster where it is highest),
    ``log2_fold_change``, ``share_in`` and ``share_out`` (of cells that express it) and
    ``specificity`` (the cluster-specific score).

    See Also
    --------
    scglean.FSSC : The same method on arrays, which also labels new cells.
    scglean.tl.design_panel : Choose genes for types that you already have.

    References
    ----------
    Zhong, Jiang and Wei (2026), Briefings in Bioinformatics, doi:10.1093/bib/bbag082.

    Examples
    --------
    >>> adata = sg.datasets.pbmc_counts()
    >>> sg.tl.fssc(adata, n_genes=30)
    >>> sg.get.markers(adata)
    >>> sg.pl.tree(adata)
    """
    from scglean.estimators.fssc import FSSC

    if key_added is None:
        key_added = "fssc" if restrict_to is None else "fssc_R"
    check_destination(adata, key_added, copy=copy)
    include = as_names(include)
    exclude = as_names(exclude)
    where: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    source = read_source(adata, **where, progress=progress)
    included, excluded = read_include_exclude(source, include, exclude)
    mask_var = settle_mask(source, mask_var)
    mask = read_mask(source, mask_var)
    batches = read_batches(adata, batch_key)
    restriction, restriction_params = read_restriction(adata, restrict_to)
    estimator = FSSC(
        n_clusters,
        n_genes=n_genes,
        resolution=resolution,
        order=order,
        likelihood=likelihood,
        schedule=schedule,
        round_choice=round_choice,
        check_counts=check_counts,
        device=device,
        random_state=random_state,
        progress=progress,
    )
    with source.explaining("fssc", rows=restriction.rows):
        estimator.fit(
            source.matrix if restrict_to is None else RowSubset(source.matrix, restriction.rows),
            batches=None if batches is None else batches[restriction.rows],
            mask=mask,
            include=included,
            exclude=excluded,
            gene_names=source.genes,
        )
    choices = {"mask_var": mask_var, "batch_key": batch_key, "include": include, "exclude": exclude}
    params = estimator.get_params() | where | choices | restriction_params
    return write_clusters(source, key_added, estimator, restriction, params, copy=copy)
