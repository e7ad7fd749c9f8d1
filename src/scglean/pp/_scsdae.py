"""scSDAE on AnnData."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar, read_mask, required_columns, settle_mask
from scglean._adata.imputed import check_output, check_size, imputed_result, is_lazy
from scglean._adata.labels import read_batches
from scglean._adata.results import check_destination, write_result
from scglean._adata.samples import SampleKeys, read_samples
from scglean._adata.source import read_source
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
    """Fill in zeros with a stacked denoising autoencoder, and check it on molecules that it has not seen.

    Parameters
    ----------
    adata
        Counts or log-normalised values.
    layer, use_raw
        Read this layer, or ``adata.raw``, and not ``X``. Genes that only ``raw`` has count towards
        the size factors, but are not imputed.
    mask_var
        The genes to impute, which are also those that the network reads: a boolean column of
        ``var``, or an array. By default ``var["highly_variable"]`` where it exists; without it,
        or with None, the 2,000 most variable.
    include
        Further genes to impute, by name.
    gene_symbols
        The column of ``var`` that holds the names in ``include`` and in messages.
    batch_key
        A column of ``obs``. Each batch keeps its own level of every gene.
    sample_keys
        Columns of ``obs`` with donors, samples, sex or conditions. A gene that one of their levels
        lacks, or one of the batches, is not filled in there. By default the columns are found by
        their names (``donor_id``, ``orig.ident``, ``Sex``, ``treatment`` and the like); None uses none.
    alpha
        How strongly a zero holds its estimate down: larger values fill in less. ``"auto"`` is
        chosen on held-out molecules, or is 1 with ``schedule="paper"``.
    replace
        ``"zeros"`` keeps every observed value; ``"all"`` denoises those too.
    schedule
        ``"fast"``, or ``"paper"`` for the authors' network, noise, loss and lengths.
    target_sum
        The total that counts are normalised to; by default the median library.
    fallback
        Whether to impute nothing if the network does not beat every baseline of the self-check.
        ``"auto"`` is yes, except with ``schedule="paper"``. Either way there is a warning.
    output
        ``"layer"``, or ``"obsm"`` for a dense block of the imputed genes alone, at half the size.
    max_gb
        The most that the imputed values may take. A larger job is refused before it starts. From a
        matrix on disk or on Dask the layer is a lazy Dask array, if Dask is installed, and has no limit.
    check_counts
        False takes the values as counts, whatever they look like.
    key_added
        The name of the results.
    device
        ``"auto"``, ``"cpu"`` or an accelerator such as ``"cuda"``.
    random_state
        The seed.
    progress
        Whether to show a progress bar.
    copy
        Return a copy with the results, all in memory, and leave ``adata`` as it is.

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

    Examples
    --------
    >>> sg.pp.scsdae_impute(adata, include=["CD4"])
    >>> sg.pl.imputation(adata)
    >>> sc.pl.umap(adata, color="CD4", layer="scsdae")
    """
    include = as_names(include)
    params = {name: value for name, value in locals().items() if name not in ("adata", "copy")}
    check_destination(adata, key_added, copy=copy)
    source = read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, progress=progress)
    params["mask_var"] = settle_mask(source, mask_var)
    mask = read_mask(source, params["mask_var"])
    included = required_columns(source, include, "include")
    batches, only_in_raw = read_batches(adata, batch_key), np.flatnonzero(source.var_rows < 0)
    samples = read_samples(adata, sample_keys, batch_key)
    params["sample_keys"] = list(samples)
    check_output(source, included, key_added, output)
    lazy = is_lazy(source, output, copy=copy)
    check_size(source, mask, included, output, max_gb, lazy=lazy)

    from scglean.estimators.sdae import SDAE

    model = SDAE(**{name: params[name] for name in SDAE().get_params()})
    with source.explaining("scsdae_impute"):
        model.fit(
            source.matrix,
            batches=batches,
            samples=samples,
            mask=mask,
            include=included,
            exclude=only_in_raw,
            gene_names=source.genes,
        )
    result = imputed_result(
        source, model, batches, samples, key=key_added, output=output, use_raw=use_raw, lazy=lazy
    )
    return write_result(
        adata, key_added, method="scsdae_impute", params=params, source=source, **result, copy=copy
    )
