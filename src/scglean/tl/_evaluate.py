"""Honest cross-validation of selectors and gene lists."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from anndata import AnnData

from scglean._adata.labels import read_classes, read_groups
from scglean._adata.results import check_destination, write_result
from scglean._adata.source import read_source
from scglean._calls.arguments import seeded
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names
from scglean._scale.preparation import STEPS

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
        Bulk samples or cells. Counts of cells are classified from the panel's genes alone, with no
        library size, as a targeted assay would have to.
    groupby
        The column of ``obs`` with the classes.
    panels
        Fixed gene lists, by name. One that is the top of a result made with these labels is
        chosen anew in each fold; one that only resembles such a result is refused.
    selectors
        Each is the key of a result, which is refitted with the parameters, mask and labels that it
        was run with; ``"clearf"``,
        ``"panel"`` or ``"fssc"``; a baseline (``"anova"``, ``"wilcoxon"``, ``"variable"``,
        ``"random"``); or ``f(train_adata, n_genes)``, which returns gene names, best first.
        A mapping gives them names. By default the baselines and, without ``panels``, every result.
    n_genes
        The numbers of genes to select; a panel's base comes on top. By default 5, 10, 20, 30, 50,
        100 and the sizes of the results and lists.
    split_by
        A column of ``obs``, such as the patient, whose groups are held out whole.
    n_folds, n_repeats
        By default three repeats below 500 samples, and otherwise one.
    classifier
        ``"logistic"``, ``"network"`` (the ClearF++ paper's) or a scikit-learn classifier.
    evidence
        Also measure neighbourhoods, redundancy, shallow counts and failed genes.
    depths
        Shares of the molecules that counts of cells are thinned to.
    independent
        Names of panels that were chosen on other data, whatever they resemble.
    layer, use_raw
        Read a layer or ``raw.X`` in place of ``X``. A result is refitted on the matrix that it read.
    gene_symbols
        A column of ``var`` that names the genes, in ``panels`` and in the tables.
    prepare
        As in :func:`clearf_pp`.
    max_cells
        Of more, the largest classes are cut down, and weighted back up in the scores.
    key_added
        Where in ``uns`` the result goes.
    progress
        Show a bar.
    random_state
        The seed of the folds.
    copy
        Return a changed copy and leave ``adata`` alone.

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
    ``genes``
        Each ``gene``'s ``frequency`` of selection, and the fold-integrated ``rank_score`` and ``rank``.
    ``depth``, ``failures``
        Macro-F1 at each ``depth``, and the ``f1_loss`` when each ``gene`` fails.
    ``selectors``
        The ``n_genes`` that these last three tables are about, and how many are ``enough``. For the
        refit of a ``result``, its key, the ``fingerprint`` of its run, and how many of its candidates
        the data no longer had (``n_lacking``).

    Examples
    --------
    >>> sg.tl.evaluate(adata, "diagnosis", selectors=["clearf", "anova", "random"], split_by="patient")
    >>> adata.uns["evaluation"]["scores"]
    """
    from scglean.estimators.evaluation.design import design_study
    from scglean.estimators.evaluation.tables import tabulate
    from scglean.estimators.evaluation.trial import run_trials
    from scglean.tl._contenders import Contenders
    from scglean.tl._lineup import line_up

    check_destination(adata, key_added, copy=copy)
    reading = {"layer": layer, "use_raw": use_raw, "prepare": prepare}
    settings: dict[str, Any] = {"n_folds": n_folds, "n_repeats": n_repeats, "max_cells": max_cells}
    settings |= {"classifier": classifier, "prepare": prepare, "depths": depths, "evidence": evidence}
    if adata.isbacked and adata.is_view:  # it cannot be subset again, and a copy was asked for
        adata = adata.to_memory()
    source = read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, progress=progress)
    classes, groups, rng = read_classes(adata, groupby), read_groups(adata, split_by), seeded(random_state)
    with source.explaining("evaluate"):
        rows, study = design_study(source.matrix, classes, groups, rng, **settings)
    maker = Contenders(source, rows, study.sample, groupby, reading, as_names(independent))
    trials = run_trials(line_up(maker, study, selectors, panels, n_genes), study, rng, progress=progress)
    settings |= {
        "classifier": str(classifier),
        "n_repeats": len(study.deals),
        "n_folds": study.deals.max() + 1,
    }
    settings |= {"groupby": groupby, "split_by": split_by, "gene_symbols": gene_symbols}
    tables = tabulate(trials, study, source.names.to_numpy(dtype=object))
    tables["selectors"] = maker.with_origins(tables["selectors"])
    return write_result(
        adata,
        key_added,
        method="evaluate",
        params=settings | reading | {"random_state": random_state},
        source=source,
        uns={"preparation": STEPS[study.method], "n_samples": len(rows), **tables},
        copy=copy,
    )
