"""Honest cross-validation of selectors and gene lists."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from anndata import AnnData

from scglean._adata.results import check_destination, write_result
from scglean._adata.source import read_source
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names

Selector = str | Callable[[AnnData, int], Iterable[str]]


@entry_point
def evaluate(
    adata: AnnData,
    groupby: str,
    *,
    panels: Mapping[str, Iterable[str]] | Iterable[str] | None = None,
    selectors: Mapping[str, Selector] | Iterable[Selector] | Selector | None = None,
    n_genes: int | Iterable[int] | None = None,
    split_by: str | None = None,
    auto_split: bool = True,
    batch_key: str | None = None,
    covariates: str | Iterable[str] | None = None,
    equal_depth: bool = True,
    n_folds: int = 5,
    n_repeats: int | None = None,
    classifier: Any = "logistic",
    evidence: bool = True,
    depths: Sequence[float] = (0.5, 0.25, 0.1),
    independent: str | Iterable[str] = (),
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    prepare: str = "auto",
    max_cells: int = 10_000,
    key_added: str = "evaluation",
    progress: bool = True,
    random_state: int | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Measure how well selectors and gene lists predict ``groupby`` in samples that they have not seen.

    Selectors, preparation and classifier are all fitted anew on each fold's training samples.

    Parameters
    ----------
    adata
        The bulk samples or cells. Counts of cells are classified from the panel's genes alone, with no
        library size, as a targeted assay would have to.
    groupby
        The column of ``obs`` with the classes.
    panels
        Fixed gene lists, by name. One that is the top of a result made with these labels is
        chosen anew in each fold; one that only resembles such a result is refused.
    selectors
        Each is the key of a result, which is refitted with the parameters, mask and labels that it
        was run with (a signature with its own model); ``"clearf"``, ``"signature"``,
        ``"panel"`` or ``"fssc"``; a baseline (``"anova"``, ``"wilcoxon"``, ``"variable"``,
        ``"random"``); or ``f(train_adata, n_genes)``, which returns gene names, best first.
        A mapping gives them names. By default the baselines and, without ``panels``, every result.
    n_genes
        The numbers of genes to select; a panel's base comes on top. By default 5, 10, 20, 30, 50,
        100 and the sizes of the results and lists.
    split_by
        A column of ``obs``, such as the patient, whose groups are held out whole. Groups that each have
        several classes, as cohorts do, are each scored by themselves.
    auto_split
        Whether to also hold out whole, unasked, copies of a sample, and the patients, donors or samples
        that a column of ``obs`` names, if each has one label or its rows are related in another way.
    batch_key
        A column of ``obs``, such as the site, within whose levels samples are compared. Its effects are
        taken out of what the classifier and the baselines read, unless only panels are scored. By default
        it is that of the biomarker results among the ``selectors``.
    covariates
        Columns of ``obs``, such as age and sex, that are allowed for in the same way, and over which the
        gain is measured. By default they are those of the signatures among the ``selectors``.
    equal_depth
        Whether counts are thinned so that sequencing depth says nothing of the class. Panels for more than
        two classes are scored on the counts as they are, since an assay sees those.
    n_folds
        The number of folds, which are stratified by class.
    n_repeats
        How often the samples are assigned to folds anew: by default three times below 500 samples,
        and otherwise once.
    classifier
        ``"logistic"``, ``"network"`` (the ClearF++ paper's) or a scikit-learn classifier.
    evidence
        Whether to also measure neighbourhoods, redundancy, shallow counts and failed genes.
    depths
        The shares of the molecules that counts of cells are thinned to.
    independent
        The panels or results whose genes were chosen on other data, whatever they resemble. The name
        ``"var"`` says so of the genes that ``adata`` was cut down to.
    layer, use_raw
        Read a layer or ``raw.X`` in place of ``X``. A result is refitted on the matrix that it read.
    gene_symbols
        A column of ``var`` that names the genes, in ``panels`` and in the tables.
    prepare
        How the values are prepared in each fold, as in :func:`clearf_pp`.
    max_cells
        The most cells that take part. Of more, the largest classes are cut down, and weighted back up in
        the scores.
    key_added
        The key in ``uns`` under which the result is stored.
    progress
        Whether to show a progress bar.
    random_state
        The seed for the sample of cells, the folds and the classifier.
    copy
        Whether to return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. Sets ``uns["evaluation"]``, with ``params`` and these data frames, whose rows
    start with ``selector``. ``_low`` and ``_high`` bound 95% intervals.

    ``scores``
        For each ``n_genes``: ``auc``, ``f1``, ``unresolved_pairs``, ``neighbours_kept``, ``redundancy``.
    ``recall``, ``confusion``, ``pairs``
        For each ``n_genes``, by class or by pair of classes.
    ``differences``
        Paired differences in ``auc`` and ``f1`` from each ``baseline``.
    ``cohorts``
        With cohorts or batches, the ``auc`` and ``balanced_accuracy`` of each ``cohort``.
    ``gain``
        The ``auc`` of genes and covariates together, the ``covariates_auc``, and the ``gain``.
    ``columns``
        For each other ``column`` of ``obs`` that goes with the labels, the ``auc`` with its groups
        ``"held out"`` or ``"within"`` its levels, as ``how`` says.
    ``genes``
        Each ``gene``'s ``frequency`` of selection, and the fold-integrated ``rank_score`` and ``rank``.
    ``depth``, ``failures``
        Macro-F1 at each ``depth``, and the ``f1_loss`` when each ``gene`` fails.
    ``selectors``
        The ``n_genes`` that these last three tables are about, and how many are ``enough``. For the
        refit of a ``result``, its key, the ``fingerprint`` of its run, and how many of its candidates
        the data no longer had (``n_lacking``).

    See Also
    --------
    scglean.pl.evaluation : Plot the scores against the number of genes.
    scglean.report : Write them up with their caveats.

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988), *Biometrics* 44(3), for the variance of an AUC.
    Wang, Kim and Sohn (2023), ClearF++, *Bioengineering* 10(7), 824, for the fold-integrated rank.

    Examples
    --------
    >>> sg.tl.evaluate(adata, "diagnosis", selectors=["clearf", "anova", "random"], split_by="patient")
    >>> adata.uns["evaluation"]["scores"]
    """
    from scglean._adata.evaluation_run import EvaluationRun
    from scglean._adata.selectors import inherited_confounders
    from scglean._adata.study import Planner

    check_destination(adata, key_added, copy=copy)
    if adata.isbacked and adata.is_view:  # it cannot be subset again, and a copy was asked for
        adata = adata.to_memory()
    if isinstance(selectors, Iterator):  # it is read twice
        selectors = list(selectors)
    reading: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    source = read_source(adata, **reading, progress=progress)
    batch_key, covariates = inherited_confounders(adata, selectors, panels, batch_key, covariates)
    planner = Planner(groupby, split_by, auto_split, batch_key, covariates, n_folds, n_repeats, max_cells)
    run = EvaluationRun(planner, equal_depth, classifier, evidence, depths, prepare, random_state)
    params, uns = run.result(source, selectors, panels, n_genes, as_names(independent), progress=progress)
    params |= reading
    return write_result(adata, key_added, method="evaluate", params=params, uns=uns, source=source, copy=copy)
