"""scSDAE on AnnData."""

from collections.abc import Iterable

from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar
from scglean._adata.imputed import read_request, write_imputation
from scglean._adata.samples import SampleKeys
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names


@entry_point
def scsdae_impute(
    adata: AnnData,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: MaskVar = ...,
    include: str | Iterable[str] = (),
    gene_symbols: str | None = None,
    batch_key: str | None = None,
    sample_keys: SampleKeys = ...,
    alpha: float | str = "auto",
    replace: str = "zeros",
    schedule: str = "fast",
    target_sum: float | None = None,
    fallback: bool | str = "auto",
    output: str = "layer",
    max_gb: float = 4.0,
    check_counts: bool = True,
    key_added: str = "scsdae",
    device: str = "auto",
    random_state: int | None = 0,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Fill in zeros with a stacked denoising autoencoder (scSDAE; Chi and Deng, 2020).

    The network predicts each gene from a cell's other genes. Some molecules are held out of its
    training, and it must predict them better than simple fills do: this is the self-check.

    Parameters
    ----------
    adata
        The cells, with counts or log-normalised values.
    layer
        The layer to read in place of ``X``.
    use_raw
        Whether to read ``adata.raw``. Genes that only ``raw`` has count towards the size factors, but
        are not imputed.
    mask_var
        The genes to impute, which are also those that the network reads: a boolean column of
        ``var``, or an array. By default it is ``var["highly_variable"]`` where that exists. Without
        it, or with None, the 2,000 most variable genes are imputed.
    include
        The names of further genes to impute.
    gene_symbols
        The column of ``var`` that holds the names in ``include`` and in messages.
    batch_key
        The column of ``obs`` with each cell's batch. Each batch keeps its own level of every gene.
    sample_keys
        Columns of ``obs`` with donors, samples, sex or conditions. A gene that one of their levels
        lacks, or one of the batches, is not filled in there. By default the columns are found by
        their names (``donor_id``, ``orig.ident``, ``Sex``, ``treatment`` and the like); None uses none.
    alpha
        How strongly a zero holds its estimate down: larger values fill in less. With ``"auto"`` it is
        chosen on the held-out molecules, or is 1 with ``schedule="paper"``.
    replace
        With ``"zeros"`` every observed value is kept, and with ``"all"`` those are denoised too.
    schedule
        How the network is built and trained: ``"fast"``, or ``"paper"`` for the authors' network,
        noise, loss and number of steps.
    target_sum
        The total that each cell's counts are normalised to. By default it is that of the median cell.
    fallback
        Whether to impute nothing if the network does not beat every baseline of the self-check.
        ``"auto"`` means yes, except with ``schedule="paper"``. Either way there is a warning.
    output
        Where the values go: ``"layer"``, or ``"obsm"`` for a dense block of the imputed genes alone,
        at half the size.
    max_gb
        The most memory that the imputed values may take, in gigabytes. A larger job is refused before
        it starts. From a matrix on disk or on Dask the layer is a lazy Dask array, if Dask is
        installed, and has no limit.
    check_counts
        Whether to find out what scale the values are on. With False they are taken as counts.
    key_added
        The name under which the results are stored.
    device
        Where the network is trained: ``"cpu"``, an accelerator such as ``"cuda"``, or ``"auto"``.
    random_state
        The seed of the sample of cells, the held-out molecules and the training.
    progress
        Whether to show a progress bar.
    copy
        Whether to return a copy with the results, all in memory, and leave ``adata`` as it is.

    Returns
    -------
    None, or the copy. With the default ``key_added`` it sets:

    ``layers["scsdae"]`` : CSR matrix of float32
        Every gene in the units of ``normalize_total`` and ``log1p``, or in those of log-normalised input.
    ``obsm["scsdae"]`` : float32
        With ``output="obsm"``, in place of the layer: the genes of ``uns["scsdae"]["genes"]``.
    ``obsm["X_scsdae"]`` : float32
        The network's bottleneck.
    ``var["scsdae_imputed"]`` : bool
        False for the genes that keep their observed values.
    ``uns["scsdae"]`` : dict
        ``self_check`` (a table), ``passed``, ``imputed``, ``held_out_molecules``, ``alpha``,
        ``history`` (a table), ``stopped_at``, ``genes``, ``sample_keys`` (the columns used),
        ``model`` and ``params``.

    See Also
    --------
    scglean.SDAE : The same method on arrays, which can also impute new cells.
    scglean.pl.imputation : Draw the self-check.

    References
    ----------
    Chi W, Deng M (2020). Sparsity-penalized stacked denoising autoencoders for imputing single-cell
    RNA-seq data. Genes 11(5), 532. doi:10.3390/genes11050532

    Examples
    --------
    >>> sg.pp.scsdae_impute(adata, include=["CD4"])
    >>> sg.pl.imputation(adata)
    >>> sc.pl.umap(adata, color="CD4", layer="scsdae")
    """
    include = as_names(include)
    params = {name: value for name, value in locals().items() if name not in ("adata", "copy")}
    request = read_request(adata, params, copy=copy)

    from scglean.estimators.sdae import SDAE

    model = SDAE(**{name: params[name] for name in SDAE().get_params()})
    with request.source.explaining("scsdae_impute"):
        model.fit(request.source.matrix, **request.fit_arguments())
    return write_imputation(request, model)
