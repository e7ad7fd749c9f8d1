"""What the report says of a signature's probabilities: out of fold, or in new samples."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean import pl
from scglean._adata.provenance import RecordedLabels
from scglean._labels.classes import UNKNOWN
from scglean._report.allowances import cohort_table, column_figures, column_worries, with_intervals
from scglean._report.parts import Plot, Section, Table, counted, listed

Result = Mapping[str, Any]

#: Beyond these slopes, the probabilities of a validation are too sure or too timid to be quoted.
_SLOPE_LIMITS = (0.5, 2.0)
#: A threshold has not carried over if the balanced accuracy is this far below the AUC.
_MAX_ACCURACY_GAP = 0.2
_MAX_PLOTTED_CLASSES = 8


def describe_signature(
    section: Section, adata: AnnData, result: Result, gene_symbols: str | None, *, is_evaluated: bool
) -> None:
    """Add the out-of-fold performance, after the genes. Any evaluation has the AUC to quote."""
    section.heading = "Signature"
    covariates = list(result["params"]["covariates"])
    model = f"The signature, with {listed(covariates)}," if covariates else "The signature"
    finding = f"{model} was made from {_class_counts(result)}. In samples that it was fitted without, "
    if not is_evaluated:
        finding += f"it has {_auc(result)}, and "
        section.worries += _chance_worries(result)
        if covariates:
            section.worries.append(f"What the genes add to {listed(covariates)} was not evaluated.")
    section.findings.append(f"{finding}{_operating_point(result)}.")
    if "columns" in result and not is_evaluated:
        columns = result["columns"].dropna(subset="auc")
        performance = result["performance"]
        section.findings += column_figures(columns, performance["auc"], result["params"]["groupby"])
        section.worries += column_worries(columns, performance["auc_low"])
    if is_evaluated:
        section.notes.append(
            "The curves are of the stored probabilities. The AUC to quote is that under Accuracy, which also "
            "repeats the calibration and the choice of length in each fold."
        )
    if result["params"]["n_genes"] is None:
        section.notes.append(
            f"Of {listed(result['lengths']['n_genes'])} genes, {result['n_selected']} were the fewest that "
            f"did as well on held-out samples as the best."
        )
    _add_performance(section, adata, result, gene_symbols, with_cohorts=not is_evaluated)


def describe_prediction(
    section: Section, adata: AnnData, result: Result, labels: RecordedLabels | None
) -> None:
    """Add the predicted classes and, if the true ones were given, the external validation."""
    section.heading = "Predictions"
    if labels is not None:
        sizes = labels.current.value_counts()
        calls = listed([f"{n_samples:,} as {name}" for name, n_samples in sizes.items()])
        how = "as a cohort" if result["params"]["adapt"] else "each by itself"
        section.findings.append(
            f"A signature of {counted(len(result['genes']), 'gene')} scored "
            f"{counted(sizes.sum(), 'sample')}, {how}: {calls}."
        )
        if n_unknown := sizes.get(UNKNOWN, 0):
            section.worries.append(
                f"No class was given to {counted(n_unknown, 'sample')}, for lack of values or for being "
                f"unlike any that the signature was trained on."
            )
    if len(result["missing"]):
        section.worries.append(f"The data lack these genes of the signature: {listed(result['missing'])}.")
    if "performance" not in result:
        return
    section.heading = "External validation"
    section.findings.append(
        f"Against the known classes of {_class_counts(result)}, it has {_auc(result)}, and "
        f"{_operating_point(result)}."
    )
    section.worries += _chance_worries(result) or _threshold_worries(result)
    _add_performance(section, adata, result, None, with_cohorts=True)


def signature_methods(result: Result, clearf_mark: str) -> str:
    """Describe a signature for the methods paragraph."""
    params = result["params"]
    n_reference = len(result["signature"]["scale"]["quantiles"])
    text = "The values were taken to be normalised already. "
    if n_reference:
        text = f"Each sample was quantile-normalised by itself, against {n_reference} reference genes. "
    allowed_for = [name for name in (params.get("batch_key"), *params["covariates"]) if name is not None]
    if allowed_for:
        text += f"Each gene was adjusted for {listed(allowed_for)}. "
    held_out = (
        f", with each {listed(result['held_out_whole'])} held out whole"
        if len(result["held_out_whole"])
        else ""
    )
    return (
        f"{text}Genes were ranked by scglean's adaptation of ClearF++ {clearf_mark}, discounted where they "
        f"vary little, with the classes taking turns. A regularised linear discriminant of the first "
        f"{result['n_selected']} was calibrated, for equally common classes, in {params['n_folds']} folds "
        f"that each selected their own genes{held_out}."
    )


def predict_methods(result: Result, cite: Callable[[str], str]) -> str:
    """Describe a prediction for the methods paragraph."""
    text = "The samples were scored by a frozen signature"
    if result["params"]["adapt"]:
        return f"{text}, after their cohort was given its level and spread without the use of any label."
    return f"{text}, each without reference to the others."


def _class_counts(result: Result) -> str:
    counts = [f"{row.n_samples:,} {row.group}" for row in result["classes"].itertuples()]
    return f"{counted(result['performance']['n_samples'], 'sample')} ({', '.join(counts)})"


def _auc(result: Result) -> str:
    own = result["performance"]
    return f"an AUC of {own['auc']:.2f} (95% interval {own['auc_low']:.2f} to {own['auc_high']:.2f})"


def _operating_point(result: Result) -> str:
    if result["positive"] < 0:
        accuracy = result["performance"]["balanced_accuracy"]
        return f"the most probable class is right for {accuracy:.0%} of a class's samples on average"
    own = result["classes"].iloc[result["positive"]]
    rates = [
        f"{name} of {own[name]:.0%} ({own[f'{name}_low']:.0%} to {own[f'{name}_high']:.0%})"
        for name in ("sensitivity", "specificity")
    ]
    detects = f"a probability of {result['threshold']:g} or more detects {own['group']}"
    return f"{detects} with a {' and a '.join(rates)}"


def _chance_worries(result: Result) -> list[str]:
    if result["performance"]["auc_low"] > 0.5:
        return []
    return ["The AUC's interval reaches down to 0.5: these genes may predict no better than chance."]


def _threshold_worries(result: Result) -> list[str]:
    performance = result["performance"]
    slope = performance["calibration_slope"]
    if performance["auc"] - performance["balanced_accuracy"] > _MAX_ACCURACY_GAP:
        remedy = "Set a new one." if result["params"]["adapt"] else "Adapt the signature to this cohort."
        return [f"The samples are in about the right order, but the threshold has not carried over. {remedy}"]
    if not np.isnan(slope) and not _SLOPE_LIMITS[0] < slope < _SLOPE_LIMITS[1]:
        fault = "sure" if slope < 1 else "timid"
        return [
            f"With a calibration slope of {slope:.2f}, the probabilities are too {fault} to quote as risks."
        ]
    return []


def _add_performance(
    section: Section, adata: AnnData, result: Result, gene_symbols: str | None, *, with_cohorts: bool
) -> None:
    classes = result["classes"]
    columns = {"class": classes["group"].array, "samples": classes["n_samples"].array}
    columns |= {name: with_intervals(classes, name, ".2f") for name in ("sensitivity", "specificity")}
    content: list[Table | Plot | str] = [Table.of("Each class, with 95% intervals.", pd.DataFrame(columns))]
    if with_cohorts and "cohorts" in result:
        content.append(cohort_table(result["cohorts"], "cohort"))
    if len(classes) <= _MAX_PLOTTED_CLASSES:
        captions = {
            pl.roc: "The ROC curve. The dot is where the classes are called.",
            pl.calibration: "Calibration. Points on the diagonal mean that the probabilities come true.",
        }
        content += [
            Plot.of(caption, draw, adata, section.key, show=False) for draw, caption in captions.items()
        ]
        caption = "The top genes in each class: medians, quartiles, and the 10th and 90th percentiles."
        content.append(Plot.of(caption, pl.boxes, adata, section.key, gene_symbols=gene_symbols, show=False))
    section.content[:0] = content
    section.notes.append(
        "The probabilities take the classes to be equally common, unless a prevalence was given."
    )
