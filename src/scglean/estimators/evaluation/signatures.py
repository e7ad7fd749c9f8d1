"""A signature in a study: trained on all of its rows, or refitted whole in each fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from scglean._matrix.matrix import Matrix
from scglean._scale.preparation import read_rows
from scglean.estimators.evaluation.refits import SelectorRun, available_device
from scglean.estimators.evaluation.selectors import N_RANKED, FoldModel, Panels, Selector
from scglean.estimators.evaluation.study import Fold, Study, assign_folds
from scglean.estimators.signature.prediction import predict

if TYPE_CHECKING:
    from scglean.estimators.signature.training import Training

_N_FOLDS = 5


def train_signature(
    fold: Fold,
    allowed: np.ndarray,
    n_genes: int | None,
    n_folds: int,
    device: str,
    rng: np.random.Generator,
    other_sizes: Sequence[int] = (),
) -> "Training":
    """Train on a fold's training rows. The inner folds that choose the length and calibrate split no unit."""
    from scglean.estimators.signature.training import Samples, train  # torch takes seconds to load

    study = fold.study
    rows = fold.train
    design = study.design
    classes = design.classes[rows]
    confounders = design.confounders[rows]
    units = np.unique(design.units[rows], return_inverse=True)[1]
    folds = assign_folds(classes, units, confounders.sites, n_folds, 1, rng)[0]
    samples = Samples(
        study.values[rows], fold.preparation, fold.prepared[rows], classes, confounders, folds, allowed
    )
    return train(samples, n_genes, device, rng, other_sizes)


def refit_signature(
    name: str,
    run: SelectorRun,
    scored_columns: np.ndarray | None,
    sizes: Sequence[int],
    main_size: int,
    chosen_size: int | None,
) -> Selector:
    """Repeat a signature in each fold, where its own model takes the place of the classifier.

    At ``chosen_size``, the length that a stored signature chose for itself, each fold chooses its own.
    ``scored_columns`` are given if the run read another matrix than the scored one, as in :func:`refit`.
    """
    allowed = run.allowed
    n_folds = run.params.get("n_folds", _N_FOLDS)
    device = available_device(run.params)
    columns = np.arange(len(allowed)) if scored_columns is None else scored_columns

    def fit(fold: Fold, sizes: Sequence[int]) -> FoldModel:
        if scored_columns is not None:
            read = read_rows(Matrix(run.values), np.arange(run.values.shape[0]), run.params["prepare"])
            fold = replace(fold, study=Study(fold.study.design, *read).for_biomarkers(equal_depth=True))
        study = fold.study
        rng = np.random.default_rng(fold.seed)
        fixed = [size for size in sizes if size != chosen_size]
        n_genes = None if chosen_size in sizes else fixed[0]
        training = train_signature(fold, allowed, n_genes, n_folds, device, rng, fixed)
        ranking = columns[training.ranking.genes]
        ranking = ranking[ranking >= 0]
        panels = {N_RANKED: ranking[:N_RANKED]}
        of_genes = {}
        of_both = {}
        held_out = study.values[fold.test]
        for size in sizes:
            model = training.model if size == chosen_size else training.models[size]
            confounders = study.design.confounders[fold.test]
            scored = predict(model, held_out[:, model.columns].toarray(), confounders)
            panels[size] = ranking[: len(model.genes)]
            of_genes[size] = softmax(scored.gene_log_odds, axis=1)
            if confounders.has_covariates:
                of_both[size] = scored.probabilities
        return FoldModel(panels, of_genes, of_both)

    def choose(fold: Fold) -> Panels:
        return fit(fold, sizes).panels

    return Selector(
        name,
        "selector",
        choose,
        sizes,
        main_size,
        method="signature",
        own_model=fit,
        is_thread_safe=run.stays_on_cpu,
    )
