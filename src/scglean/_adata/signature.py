"""A signature's model as it is stored, and what it reads of new samples."""

import logging
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.covariates import read_covariates
from scglean._adata.results import read_result, result_keys
from scglean._adata.samples import is_control
from scglean._adata.source import Source
from scglean._adata.tables import column
from scglean._calls.arguments import nearest
from scglean._calls.messages import Argument, InputError, InputWarning, Suggestion
from scglean._genes.names import GeneNames, as_text
from scglean._labels.classes import UNKNOWN
from scglean._matrix.sampling import evenly_spaced
from scglean._matrix.summary import scan
from scglean._scale.detection import N_INSPECTED_ROWS
from scglean._scale.preparation import read_rows
from scglean.estimators.selection.confounders import Confounders
from scglean.estimators.signature.model import Model
from scglean.estimators.signature.normalisation import MIN_REFERENCE_GENES
from scglean.estimators.signature.prediction import (
    MAX_MISSING_SHARE,
    Prediction,
    is_upside_down,
    missing_share,
    predict,
    predict_cohort,
)

logger = logging.getLogger(__name__)

DEFAULT_KEY = "signature"
#: A cohort whose typical sample is more foreign than this has come from another platform or population.
_MAX_USUAL_FOREIGNNESS = 1.35
#: Up to a third of single samples from the training cohort pass that, so n samples get this over n on top.
_SINGLE_SAMPLE_ALLOWANCE = 0.65
#: A cohort of one class has scores that vary by less than this share of what the classes' distance gives.
_MIN_SPREAD_SHARE = 0.5


@dataclass(frozen=True)
class Signature:
    """A model with the names of its genes, classes, sites and covariates."""

    model: Model  #: whose columns are the places in ``genes``
    genes: GeneNames
    groups: list[str]
    positive: str  #: of two classes, the one that the threshold is for; otherwise ""
    threshold: float
    batch_key: str  #: "" without sites
    sites: list[str]
    coding: pd.DataFrame  #: of the covariates

    def to_arrays(self) -> dict[str, Any]:
        """Return what ``uns`` and the model's file hold."""
        return {
            "groups": self.groups,
            "positive": self.positive,
            "threshold": self.threshold,
            "n_genes": len(self.model.genes),
            "genes": self.genes.to_arrays(),
            "batch_key": self.batch_key,
            "sites": self.sites,
            "covariates": {name: values.to_list() for name, values in self.coding.items()},
            **self.model.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Signature":
        """The inverse of :meth:`to_arrays`."""
        return cls(
            Model.from_arrays(arrays),
            GeneNames.from_arrays(arrays["genes"]),
            list(as_text(arrays["groups"])),
            str(arrays["positive"]),
            float(arrays["threshold"]),
            str(arrays["batch_key"]),
            list(as_text(arrays["sites"])),
            pd.DataFrame(dict(arrays["covariates"])),
        )

    def check(self) -> None:
        """Raise ``ValueError`` if the parts do not fit each other, as after a slip in editing a file."""
        confounders = Confounders(np.zeros(1, dtype=np.int64), np.zeros((1, len(self.coding))))
        values = np.arange(len(self.genes), dtype=np.float32)[None]
        probabilities = predict(self.model, values, confounders).probabilities
        self.called(probabilities)
        if probabilities.shape[1] != len(self.groups) or not np.isfinite(probabilities).all():
            raise ValueError

    def called(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each sample's class: the positive one from the threshold on, or else the most probable."""
        if not self.positive:
            return probabilities.argmax(axis=1)
        positive = self.groups.index(self.positive)
        return np.where(probabilities[:, positive] >= self.threshold, positive, 1 - positive)

    def score(self, source: Source, *, adapt: bool = False, cohorts: np.ndarray | None = None) -> Prediction:
        """Score every sample of ``source``: by itself or, with ``adapt``, within each of the ``cohorts``."""
        columns = self._columns(source, adapt)
        self._check_values(source, adapt)
        is_measured = columns >= 0
        read, places = np.unique(columns[is_measured], return_inverse=True)
        rows = np.arange(source.adata.n_obs)
        sample = scan(source.matrix.genes(read), rows, allow_nan=True).sample
        values = np.full((len(rows), len(columns)), np.nan, dtype=np.float32)
        values[:, is_measured] = sample.toarray()[:, places]
        if is_upside_down(self.model, values):
            raise InputError(
                "The genes that were high in training are low in these samples, as in Ct values.",
                remedy="Make more RNA a higher value: subtract each Ct from that of a control gene.",
            )
        confounders = Confounders(self._sites(source.adata), self._covariates(source.adata))
        if not adapt:
            return predict(self.model, values, confounders)

        n_genes = len(self.model.genes)
        if is_measured[n_genes:].sum() >= MIN_REFERENCE_GENES:
            values = self.model.scale(values[:, :n_genes], values[:, n_genes:])
        else:
            is_logged = read_rows(source.matrix.genes(read), rows)[1] == "none"
            values = values[:, :n_genes] if is_logged else np.arcsinh(values[:, :n_genes])
        members = list(
            pd.Series(rows).groupby(np.zeros(len(rows)) if cohorts is None else cohorts).indices.values()
        )
        parts = [predict_cohort(self.model, values[own], confounders[own]) for own in members]
        order = np.argsort(np.concatenate(members))
        joined = (
            np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Prediction)
        )
        return Prediction(*(array[order] for array in joined))

    def lacking(self, source: Source) -> list[str]:
        """Return the signature's genes that the data do not have."""
        own = self.genes[np.arange(len(self.model.genes))]
        return list(own.symbol[source.genes.locate(own) < 0])

    def warn_of_doubts(self, prediction: Prediction, adata: AnnData, *, adapt: bool) -> None:
        """Warn of samples that got no class, of a shifted cohort, and of one that may be one class."""
        unknown = adata.obs_names[prediction.is_unknown]
        adapting = (
            "If they come from another platform, score them as a cohort with ",
            Suggestion("adapt", True),
            ".",
        )
        if len(unknown):
            problem = (
                f"{len(unknown)} of {adata.n_obs} samples are called {UNKNOWN!r}: they lack too many "
                f"values, or their genes or covariates are unlike any that the signature was trained on."
            )
            remedy = () if adapt else adapting
            _warn(InputWarning(problem, f" The first is {unknown[0]!r}.", remedy=remedy, is_recorded=True))
        usual = np.median(prediction.foreignness)
        limit = _MAX_USUAL_FOREIGNNESS + _SINGLE_SAMPLE_ALLOWANCE / adata.n_obs
        if not adapt and usual > limit and 2 * len(unknown) < adata.n_obs:
            problem = (
                f"The samples lie {usual:.1f} times as far from the training samples as those do from each "
                "other. Their order may hold, but their probabilities and classes may all be shifted."
            )
            _warn(InputWarning(problem, remedy=adapting))
        between_classes = self.model.discriminant(self.model.discriminant.means)
        if adapt and _spread(prediction.gene_log_odds) < _MIN_SPREAD_SHARE * _spread(between_classes):
            problem = (
                "The scores vary less than in training: either the classes differ less here, or the cohort "
                "is all of one class, which adapting hides."
            )
            _warn(
                InputWarning(
                    problem, remedy=("If it may be one class, pass ", Suggestion("adapt", False), ".")
                )
            )

    def _columns(self, source: Source, adapt: bool) -> np.ndarray:
        """Return the column of each gene that the model reads, or -1. Refuse data that lack too many."""
        n_genes = len(self.model.genes)
        columns = self._locate(source)
        lacking = self.lacking(source)
        share = float(missing_share(self.model, columns[:n_genes] < 0))
        problem = (
            f"The data lack {len(lacking)} of the signature's {n_genes} genes, which hold {share:.0%} of its "
            f"evidence: {lacking[:10]}."
        )
        retrain = "train the signature again on the genes that both data sets have."
        if share > MAX_MISSING_SHARE:
            raise InputError(problem, remedy=f"Check that the genes are named alike, or {retrain}")
        n_reference = int((columns[n_genes:] >= 0).sum())
        if len(columns) > n_genes and n_reference < MIN_REFERENCE_GENES and not adapt:
            raise InputError(
                f"The data have {n_reference} of the {len(columns) - n_genes} reference genes that a sample "
                f"is normalised by, and need {MIN_REFERENCE_GENES}.",
                remedy=(
                    "Pass all genes; or score a cohort with ",
                    Suggestion("adapt", True),
                    f"; or {retrain}",
                ),
            )
        if lacking:
            remedy = "The samples are scored on the others, with less confidence."
            _warn(InputWarning(problem, remedy=remedy, is_recorded=True))
        return columns

    def _check_values(self, source: Source, adapt: bool) -> None:
        """Refuse infinite values and, if the model has no reference genes to mend it, another scale."""
        n_rows = source.adata.n_obs
        if len(self.model.scale.reference):
            scan(source.matrix, np.empty(0, dtype=np.int64), allow_nan=True)
            return
        _, preparation = read_rows(source.matrix, np.arange(n_rows)[evenly_spaced(n_rows, N_INSPECTED_ROWS)])
        if not adapt and (preparation == "none") != (self.model.scale.preparation == "none"):
            logged, unlogged = ("new", "training") if preparation == "none" else ("training", "new")
            raise InputError(
                f"The {logged} samples look logged or scaled, and the {unlogged} ones do not. The signature "
                f"was trained on too few genes to normalise a sample by itself.",
                remedy=("Put them on one scale, or score a cohort with ", Suggestion("adapt", True), "."),
            )

    def _locate(self, source: Source) -> np.ndarray:
        """A gene may be both in the signature and a reference, and ``locate`` gives no column twice."""
        parts = np.split(np.arange(len(self.genes)), [len(self.model.genes)])
        return np.concatenate([source.genes.locate(self.genes[part]) for part in parts if len(part)])

    def _covariates(self, adata: AnnData) -> np.ndarray:
        if lacking := [name for name in self.coding["column"].unique() if name not in adata.obs.columns]:
            raise InputError(
                f"The signature reads the covariates {lacking}, which these samples lack.",
                remedy="Add them to the samples' table. An empty value counts as the training mean.",
            )
        return read_covariates(adata, self.coding)

    def _sites(self, adata: AnnData) -> np.ndarray:
        """Return the code of each sample's site if it was trained on, and otherwise -1."""
        if not self.batch_key:
            return np.zeros(adata.n_obs, dtype=np.int64)
        if self.batch_key not in adata.obs.columns:
            return np.full(adata.n_obs, -1)
        return pd.Index(self.sites).get_indexer(
            column(adata.obs, self.batch_key, "batch_key", "obs").astype(str)
        )


def read_signature(adata: AnnData, key: str) -> Signature:
    """Return a stored signature, with its classes under the names that they have now.

    Under the default key, the only signature will do, whatever its own key is.
    """
    keys = result_keys(adata, "signature")
    if key == DEFAULT_KEY and len(keys) == 1:
        key = keys[0]
    result = read_result(adata, key, "signature")
    arrays = result["signature"]
    renamed = dict(zip(arrays["groups"], result["groups"], strict=True))
    if len(set(renamed.values())) == len(renamed):
        arrays = arrays | {"groups": list(result["groups"]), "positive": renamed.get(arrays["positive"], "")}
    return Signature.from_arrays(arrays)


def positive_class(groups: list[str], positive: object, threshold: float) -> str:
    """Return the class that sensitivity is about. By default it is not that of the controls."""
    if not 0 < threshold < 1:
        raise InputError(Argument("threshold", threshold), " must be a probability between 0 and 1.")
    if len(groups) > 2:
        if positive is not None or threshold != 0.5:
            raise InputError(
                Argument("positive"),
                " and ",
                Argument("threshold"),
                f" are for two classes, not {len(groups)}.",
            )
        return ""
    if positive is None:
        chosen = groups[0] if is_control(groups[1]) and not is_control(groups[0]) else groups[1]
        logger.info("The positive class is %r.", chosen)
        return chosen
    if str(positive) not in groups:
        raise InputError(
            Argument("positive", positive),
            f" is not one of the classes {groups}.",
            remedy=nearest(str(positive), groups),
        )
    return str(positive)


def _spread(log_odds: np.ndarray) -> float:
    return float((log_odds - log_odds.mean(axis=1, keepdims=True)).var(axis=0).sum())


def _warn(warning: InputWarning) -> None:
    warnings.warn(warning, stacklevel=5)
