"""What ``predict`` stores of its scores, and of their validation."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.labels import read_batches
from scglean._adata.signature import Signature
from scglean._adata.source import Source
from scglean._adata.study import repeated_units
from scglean._adata.tables import column
from scglean._calls.messages import Argument, InputError, InputWarning
from scglean._genes.names import as_text
from scglean._labels.classes import UNKNOWN, Classes
from scglean.estimators.evaluation.comparison import Comparison
from scglean.estimators.evaluation.performance import describe_performance, gene_boxes
from scglean.estimators.evaluation.study import Design
from scglean.estimators.selection.confounders import Confounders
from scglean.estimators.signature.prediction import Prediction


def prediction_result(
    signature: Signature,
    prediction: Prediction,
    source: Source,
    key: str,
    *,
    prevalence: float | None,
    groupby: str | None,
    batch_key: str | None,
) -> dict[str, Any]:
    """Return the arguments of ``write_result`` that hold the scores and, given labels, their validation."""
    balanced = prediction.probabilities
    called = np.where(prediction.is_unknown, -1, signature.called(balanced))
    probabilities = balanced if prevalence is None else _at_prevalence(signature, balanced, prevalence)
    names = list(dict.fromkeys([*signature.groups, UNKNOWN]))
    labels = pd.Categorical.from_codes(np.where(called < 0, names.index(UNKNOWN), called), names)
    confidence = np.where(called < 0, 0, probabilities[np.arange(len(called)), called])
    obs = {
        key: labels if UNKNOWN in labels else labels.set_categories(signature.groups),
        f"{key}_confidence": confidence.astype(np.float32),
        f"{key}_foreignness": prediction.foreignness.astype(np.float32),
    }
    n_genes = len(signature.model.genes)
    uns = {
        "groups": signature.groups,
        "positive": signature.groups.index(signature.positive) if signature.positive else -1,
        "threshold": signature.threshold,
        "genes": signature.genes.symbol[:n_genes].to_numpy(dtype=object),
        "missing": signature.lacking(source),
    }
    if groupby is not None:
        uns |= _validation(signature, prediction, called, source.adata, groupby, batch_key)
    return {"uns": uns, "obs": obs, "obsm": {f"{key}_probabilities": probabilities.astype(np.float32)}}


def _at_prevalence(signature: Signature, probabilities: np.ndarray, prevalence: float) -> np.ndarray:
    if not signature.positive or not 0 < prevalence < 1:
        raise InputError(
            Argument("prevalence", prevalence),
            " must lie between 0 and 1, and is for a signature of two classes.",
        )
    weighted = probabilities * np.where(
        np.array(signature.groups) == signature.positive, prevalence, 1 - prevalence
    )
    return weighted / weighted.sum(axis=1, keepdims=True)


def _validation(
    signature: Signature,
    prediction: Prediction,
    called: np.ndarray,
    adata: AnnData,
    groupby: str,
    batch_key: str | None,
) -> dict[str, Any]:
    """Score the predictions against known labels, of which the model must know at least two."""
    labels = column(adata.obs, groupby, "groupby", "obs")
    codes = pd.Index(as_text(signature.groups)).get_indexer(as_text(labels))
    others = sorted(set(as_text(labels[(codes < 0) & labels.notna().to_numpy()])))
    if len(np.unique(codes[codes >= 0])) < 2:
        raise InputError(
            f"obs[{groupby!r}] has fewer than two of the signature's classes, {signature.groups}",
            f", and has {others[:10]}." if others else ".",
            remedy=("Name the classes alike, or leave out ", Argument("groupby"), "."),
        )
    if others:
        message = f"The signature does not know {others[:10]} of obs[{groupby!r}]: they are not validated."
        warnings.warn(InputWarning(message), stacklevel=5)
    rows = np.flatnonzero(codes >= 0)
    batches = read_batches(adata, batch_key)
    cohorts = None if batches is None else pd.Categorical(batches[rows])
    classes = Classes(codes[rows].astype(np.int64), signature.groups)
    units = repeated_units(adata, rows, besides=groupby)
    no_folds = np.zeros((1, len(rows)), dtype=np.int64)
    design = Design(rows, classes, np.ones(len(rows)), no_folds, units, Confounders.none(len(rows)))
    comparison = Comparison.of(design, None, cohorts)
    performance = describe_performance(
        comparison, prediction.probabilities[rows], called[rows], is_cross_validated=False
    )
    return performance | {"boxes": gene_boxes(prediction.values[rows], classes.codes, signature.groups)}
