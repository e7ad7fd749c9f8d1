"""A gene signature on AnnData."""

from collections.abc import Iterable
from typing import Any

from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar, settle_mask
from scglean._adata.results import check_destination, write_selection
from scglean._adata.source import read_source
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names

#: At most so many labelled samples are trained on. Of more, the largest classes are cut down.
_MAX_SAMPLES = 5000


@entry_point
def signature(
    adata: AnnData,
    groupby: str,
    *,
    n_genes: int | None = None,
    covariates: str | Iterable[str] = (),
    batch_key: str | None = None,
    positive: str | int | None = None,
    threshold: float = 0.5,
    split_by: str | None = None,
    auto_split: bool = True,
    n_folds: int = 5,
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: MaskVar = None,
    exclude: str | Iterable[str] = (),
    independent: str | Iterable[str] = (),
    gene_symbols: str | None = None,
    prepare: str = "auto",
    log_base: float | None = None,
    key_added: str = "signature",
    device: str = "cpu",
    random_state: int | None = 0,
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Select genes with ClearF++ (Wang, Kim and Sohn, 2023), and fit a calibrated model of the classes.

    Each sample is normalised by itself, so the model can be applied to one sample from another platform.
    Its probabilities take the classes to be equally common, since a study's mix is seldom a clinic's.

    Parameters
    ----------
    adata
        The bulk samples or cells, raw or already transformed. In bulk data NaN is a missing value.
    groupby
        The column of ``obs`` with the classes. Unlabelled samples are scored, but not trained on.
    n_genes
        The number of genes. By default it is the smallest of 5, 10, 20, 30, 50 and 100 that does as well on
        held-out samples as the best.
    covariates
        Columns of ``obs``, such as age and sex, that the model reads too. The genes are chosen for what they
        add to these, and new samples need them as well.
    batch_key
        A column of ``obs``, such as the site or cohort. Genes are compared within its levels, and those
        that differ much between them are avoided.
    positive
        Of two classes, the one to detect. By default it is the one whose name is not that of controls, or
        else the second.
    threshold
        The probability of the positive class from which a sample is called positive.
    split_by
        A column of ``obs``, such as the patient, whose groups are held out whole.
    auto_split
        Whether copies, patients and donors are also held out whole unasked, as in :func:`evaluate`.
    n_folds
        The number of folds that choose the number of genes and calibrate the model.
    layer
        The layer to read in place of ``X``.
    use_raw
        Whether to read ``raw.X`` in place of ``X``.
    mask_var
        The candidate genes, as a boolean column of ``var`` or an array. By default every gene is one.
    exclude
        Genes, or families such as ``"mitochondrial"`` and ``"sex"``, that must not be selected.
    independent
        With ``"var"``, the genes of ``adata`` and the candidates are taken to be chosen on other data,
        whatever they resemble. Otherwise genes that were picked with these labels are refused.
    gene_symbols
        A column of ``var`` with names of the genes. The usual ones are found without it.
    prepare
        What the values are, as in :func:`clearf_pp`. It decides the filter of low counts and the fold
        changes.
    log_base
        The base of values that are logged already, for the fold changes, if they do not show it.
    key_added
        The key of the result in ``uns``, and the prefix of its columns.
    device
        The torch device, such as ``"cuda"``, on which the genes are clustered.
    random_state
        The seed for the folds and for the clustering of the genes.
    progress
        Whether to show a progress bar while a large matrix is read.
    copy
        Whether to return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. Sets:

    ``obsm["signature_probabilities"]`` (float32)
        Each sample's probability of each class, from a model that was selected and fitted without it.
    ``obs["signature_probability"]`` (float32)
        Of two classes, that of the positive one.
    ``var["signature_rank"]`` (float), ``var["signature_selected"]`` (bool)
        1 is best. ``signature_score`` and ``signature_cluster`` are ClearF++'s, for the best 1,000 genes.
    ``uns["signature"]``
        ``params``, ``groups`` (the columns of the probabilities), which of them is ``positive``, the model
        as ``signature``, and the log loss of the ``lengths`` that were tried. Of the out-of-fold
        probabilities: ``performance``, ``classes``, ``roc``, ``calibration``, any ``cohorts``, and the AUC
        within any other ``columns`` of ``obs`` that predict the classes.

    See Also
    --------
    scglean.tl.predict : Score new samples.
    scglean.tl.evaluate : Refit all of this in each fold, beside baselines and the covariates alone.
    scglean.write_model : Save the model without the patients' data.

    References
    ----------
    Wang, Kim and Sohn (2023), Bioengineering 10(7), 824, doi:10.3390/bioengineering10070824.

    Examples
    --------
    >>> sg.tl.signature(discovery, "diagnosis", covariates=["age", "sex"], batch_key="site")
    >>> sg.tl.predict(validation, discovery, groupby="diagnosis")
    """
    from scglean._adata.signature_run import SignatureRun
    from scglean._adata.study import Planner

    check_destination(adata, key_added, copy=copy)
    reading: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    source = read_source(adata, **reading, progress=progress)
    mask_var = settle_mask(source, mask_var)
    planner = Planner(
        groupby,
        split_by,
        auto_split,
        batch_key,
        as_names(covariates),
        n_folds,
        1,
        _MAX_SAMPLES,
        min_class_size=1,
    )
    run = SignatureRun(
        planner,
        n_genes,
        positive,
        threshold,
        mask_var,
        as_names(exclude),
        prepare,
        log_base,
        device,
        random_state,
    )
    result = run.result(source, as_names(independent), key_added)
    params = run.params | reading
    return write_selection(adata, source, key_added, method="signature", params=params, copy=copy, **result)
