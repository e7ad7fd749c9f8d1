"""Scoring new samples with a signature."""

from os import PathLike

from anndata import AnnData

from scglean._adata.labels import read_batches
from scglean._adata.results import check_destination, write_result
from scglean._adata.source import read_source
from scglean._calls.entry_point import entry_point


@entry_point
def predict(
    adata: AnnData,
    model: AnnData | str | PathLike[str],
    *,
    key: str = "signature",
    adapt: bool = False,
    groupby: str | None = None,
    batch_key: str | None = None,
    prevalence: float | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    key_added: str = "predicted",
    progress: bool = True,
    copy: bool = False,
) -> AnnData | None:
    """Score samples with a model of :func:`signature`.

    A sample's score depends on that sample alone, and on the order of its values more than on their scale:
    normalising a sample or taking its logarithm changes nothing.

    Parameters
    ----------
    adata
        The new samples, with all their genes and with the model's covariates in ``obs``. Genes are matched by
        id or symbol, and NaN is a missing value. Genes that hold up to a third of the evidence may be
        missing.
    model
        The data that the signature was trained on, their ``.h5ad`` file or ``.zarr`` store, or a file of
        :func:`scglean.write_model`.
    key
        The ``key_added`` of the signature. The default also finds the only one, whatever its key.
    adapt
        Whether to first give the cohort as a whole the training samples' level and spread. That mends the
        threshold on another platform, but needs at least 10 samples, among them some of each class.
    groupby
        A column of ``obs`` with known classes, to validate the scores against. It has no part in them.
    batch_key
        A column of ``obs`` with cohorts, each of which is adapted and validated by itself.
    prevalence
        The share of the positive class among such samples, to which the probabilities are adjusted. By
        default the classes are equally common. The predicted classes stay as they are.
    layer
        The layer to read in place of ``X``.
    use_raw
        Whether to read ``raw.X`` in place of ``X``.
    gene_symbols
        A column of ``var`` with names of the genes. The usual ones are found without it.
    key_added
        The key of the result in ``obs`` and ``uns``, and the prefix of its other keys.
    progress
        Whether to show a progress bar while a large matrix is read.
    copy
        Whether to return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. Sets:

    ``obs["predicted"]`` (category)
        The class, or ``"unknown"`` for a sample that lacks too many values or is unlike any trained on.
    ``obs["predicted_confidence"]`` (float32)
        The probability of that class, and 0 for ``"unknown"``.
    ``obs["predicted_foreignness"]`` (float32)
        The distance from the training samples, in units of their own spread. They have about 1.
    ``obsm["predicted_probabilities"]`` (float32)
        The probability of each class. An unknown sample's genes count a tenth.
    ``uns["predicted"]``
        ``params``, ``groups`` (the columns of the probabilities), ``missing`` (the signature's genes that
        were not measured) and, with ``groupby``, ``performance``, ``classes``, ``roc``, ``calibration`` and
        ``cohorts``.

    See Also
    --------
    scglean.tl.signature : Train the model.
    scglean.pl.roc : Plot the validation.

    References
    ----------
    Saerens, Latinne and Decaestecker (2002), Neural Computation 14(1), 21-41, for a cohort's mix of classes.

    Examples
    --------
    >>> sg.tl.predict(next_patient, "model.json")
    >>> next_patient.obs[["predicted", "predicted_confidence"]]
    """
    from scglean._adata.model_file import load_signature
    from scglean._adata.predictions import prediction_result

    check_destination(adata, key_added, copy=copy)
    signature = load_signature(model, key)
    source = read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, progress=progress)
    with source.explaining("predict"):
        prediction = signature.score(source, adapt=adapt, cohorts=read_batches(adata, batch_key))
    options = {"prevalence": prevalence, "groupby": groupby, "batch_key": batch_key}
    result = prediction_result(
        signature, prediction, source, key_added, prevalence=prevalence, groupby=groupby, batch_key=batch_key
    )
    signature.warn_of_doubts(prediction, adata, adapt=adapt)
    params = options | {
        "key": key,
        "adapt": adapt,
        "layer": layer,
        "use_raw": use_raw,
        "gene_symbols": gene_symbols,
    }
    return write_result(adata, key_added, method="predict", params=params, copy=copy, **result)
