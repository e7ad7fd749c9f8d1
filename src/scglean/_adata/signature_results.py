"""What ``signature`` stores of its training."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from scglean._adata.labels import read_batches
from scglean._adata.samples import names_units
from scglean._adata.signature import Signature
from scglean._adata.source import Source
from scglean._adata.study import Plan
from scglean._matrix.moments import group_means
from scglean._scale.preparation import STEPS, Preparation, prepared_scale
from scglean.estimators.clearf.effects import describe_effects
from scglean.estimators.evaluation.performance import describe_performance, gene_boxes
from scglean.estimators.evaluation.study import Study
from scglean.estimators.signature.adjustment import MIN_SITE_SIZE
from scglean.estimators.signature.model import Model
from scglean.estimators.signature.prediction import predict
from scglean.estimators.signature.training import Training


def named_signature(
    training: Training, source: Source, plan: Plan, batch_key: str | None, positive: str, threshold: float
) -> Signature:
    """Give the trained model the names of the data. It forgets the sites that would give a patient away."""
    model = training.model
    sites = []
    if (batches := read_batches(source.adata, batch_key)) is not None:
        design = plan.study.design
        n_units = pd.Series(design.units).groupby(design.confounders.sites).nunique()
        kept = n_units.index[(n_units >= MIN_SITE_SIZE) & (not names_units(batch_key))].to_numpy()
        model = replace(model, adjustment=model.adjustment.knowing(kept))
        sites = np.unique(batches)[kept].tolist()
    return Signature(
        Model.from_arrays(model.to_arrays()),
        source.genes[training.model.columns],
        plan.study.design.classes.names,
        positive,
        float(threshold),
        "" if batch_key is None else str(batch_key),
        sites,
        plan.coding,
    )


def training_result(
    training: Training,
    signature: Signature,
    source: Source,
    plan: Plan,
    study: Study,
    log_base: float | None,
    key: str,
) -> dict[str, Any]:
    """Return the arguments of ``write_selection`` that hold a signature's outcome."""
    design = study.design
    ranking = training.ranking
    probabilities = np.empty((source.adata.n_obs, len(signature.groups)), dtype=np.float32)
    if len(design.rows) < len(probabilities):  # the model has not seen the other rows
        probabilities[:] = signature.score(source).probabilities
    probabilities[design.rows] = training.probabilities
    obs = {}
    if signature.positive:
        obs[f"{key}_probability"] = probabilities[:, signature.groups.index(signature.positive)]

    details, scale = _effects(plan.study, ranking.genes, log_base)
    details.insert(0, "score", ranking.scores)
    details["cluster"] = ranking.clusters
    var = {f"{key}_{name}": np.full(len(source.genes), np.nan) for name in ("score", "cluster")}
    var[f"{key}_score"][ranking.genes] = ranking.scores
    var[f"{key}_cluster"][ranking.genes] = ranking.clusters

    fitted = predict(training.model, study.values[:, training.model.columns].toarray(), design.confounders)
    called = signature.called(training.probabilities)
    uns = {
        "signature": signature.to_arrays(),
        "groups": signature.groups,
        "positive": signature.groups.index(signature.positive) if signature.positive else -1,
        "threshold": signature.threshold,
        "preparation": STEPS[study.preparation],
        "scale": scale,
        "n_samples": len(design.rows),
        "lengths": pd.DataFrame(
            {"n_genes": training.losses.keys(), "log_loss": training.losses.values()}
        ).rename(index=str),
        "boxes": gene_boxes(fitted.values, design.classes.codes, signature.groups),
        **plan.record(study),
        **describe_performance(
            plan.comparison.across_risks(), training.probabilities, called, is_cross_validated=True
        ),
    }
    return {
        "ranking": ranking.genes,
        "n_selected": training.n_genes,
        "details": details,
        "uns": uns,
        "var": var,
        "obs": obs,
        "obsm": {f"{key}_probabilities": probabilities},
    }


def _effects(study: Study, genes: np.ndarray, log_base: float | None) -> tuple[pd.DataFrame, str]:
    """Return the genes' fold changes on the data's own scale, within the sites, and that scale's name."""
    design = study.design
    scale = prepared_scale(study.values, study.preparation, log_base)
    prepared = Preparation.fit(study.values, study.preparation)(study.values)
    codes = design.classes.codes
    confounders = design.confounders
    values = prepared[:, genes]
    if confounders.has_sites or confounders.has_covariates:
        values = confounders.removed_from(values.toarray(), codes, np.arange(len(codes)))
    means = group_means(values, codes, len(design.classes.names))
    means -= design.classes.sizes @ means / len(codes)
    return describe_effects(prepared, genes, design.classes, means, scale), str(scale)
