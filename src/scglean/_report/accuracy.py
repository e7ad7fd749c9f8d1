"""What the report says of a cross-validation."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from scglean import pl
from scglean._adata.evaluations import CurrentEvaluation
from scglean._adata.results import FORMAT_VERSION, read_result
from scglean._adata.tables import column
from scglean._report.parts import Plot, Section, Table, counted, listed

_METRICS = {"auc": "AUC", "f1": "macro-F1"}
_BASELINES = {
    "anova": "the genes of highest ANOVA F",
    "wilcoxon": "each class's Wilcoxon markers",
    "variable": "the most variable genes",
    "random": "genes drawn by chance",
}
#: A class with lower recall is mostly missed, and a gene that fewer folds choose is not a stable choice.
_HALF = 0.5
_FEW_SAMPLES = 30
#: A larger confusion matrix cannot be read. The worst pairs are shown all the same.
_MAX_PLOTTED = 60


def describe_accuracy(
    section: Section, adata: AnnData, evaluation: CurrentEvaluation, keys: Collection[str]
) -> None:
    """The first of the reported selectors (or else the first that was evaluated) beside the others."""
    result = evaluation.result
    assert result is not None
    selectors = result["selectors"].astype({"selector": str}).set_index("selector")
    lead = next(
        (name for name, subject in evaluation.subjects.items() if subject in keys), selectors.index[0]
    )
    n_genes = int(selectors.loc[lead, "n_genes"])
    if lead in evaluation.subjects:
        n_genes = _size(section, result, read_result(adata, evaluation.subjects[lead]), selectors.loc[lead])
    recall = _rows(result["recall"], lead, n_genes)
    metric = "auc" if len(recall) == 2 else "f1"
    table = _comparison(result, selectors, lead, n_genes, metric)
    own, rivals = table.loc[lead], table[table["kind"] == "baseline"].drop(lead, errors="ignore")
    split_by = result["params"].get("split_by")

    section.heading = "Accuracy"
    finding = (
        f"On held-out data, {counted(n_genes, 'gene')} of {lead} predict {evaluation.groupby} with "
        f"{'an' if metric == 'auc' else 'a'} {_METRICS[metric]} of {own[metric]:.2f} "
        f"(95% interval {own[f'{metric}_low']:.2f} to {own[f'{metric}_high']:.2f})"
    )
    if len(rivals):
        best = rivals.loc[rivals[metric].idxmax()]
        size = "" if best["n_genes"] == n_genes else f" with {counted(best['n_genes'], 'gene')}"
        finding += f"; the best baseline, {best.name}{size}, reaches {best[metric]:.2f}"
    section.findings.append(f"{finding}.")
    section.notes.append(
        "Each sample was scored by a classifier that was trained without it"
        + (", on genes that were chosen without it" if (selectors["kind"] != "list").all() else "")
        + (f", and each {split_by} was held out whole. " if split_by else ". ")
        + "An AUC of 0.5 is chance and 1 is perfect. Macro-F1 counts every class alike, however rare."
    )
    if len(lists := selectors.index[selectors["kind"] == "list"]):
        section.notes.append(
            f"Fixed lists were scored as they were given: {listed(lists)}. Any other selector chose "
            "its genes again in every fold."
        )
    if known := [f"{name} is {_BASELINES[name]}" for name in rivals.index if name in _BASELINES]:
        section.notes.append(f"Of the baselines, {listed(known)}.")
    section.tables.append(_shown(table, lead, metric))
    _doubt_the_score(section, adata, result, table, lead, metric)
    _doubt_the_details(section, result, lead, n_genes, selectors.loc[lead, "kind"])

    of_lead = {"selector": lead, "n_genes": n_genes}
    plots: list[tuple[str, Callable, dict]] = [
        ("Held-out score by the number of genes, with 95% intervals.", pl.evaluation, {})
    ]
    if len(recall) <= _MAX_PLOTTED:
        plots.append(("What each class is taken for. The diagonal is right.", pl.confusion, of_lead))
    if len(recall) > 2:
        plots.append(
            ("The most confused pairs of classes. A hatched one is not separable.", pl.pairs, of_lead)
        )
    if selectors.loc[lead, "kind"] != "list":
        plots.append(("How often the folds agree on each gene.", pl.stability, {"selector": lead}))
    if "depth" in result:
        plots.append(("The score in an assay that detects fewer molecules.", pl.depth, {}))
    if "failures" in result and (_rows(result["failures"], lead)["f1_loss"] > 0.01).any():
        plots.append(
            (
                "The genes whose failure costs most, and the class that suffers.",
                pl.failures,
                {"selector": lead},
            )
        )
    # The plots are given the evaluation as it is reported, and nothing that could rename it again.
    shown = AnnData(uns={section.key: {**result, "inputs": {"labels": {}}, "format_version": FORMAT_VERSION}})
    section.plots += [
        Plot.of(caption, draw, shown, section.key, **options) for caption, draw, options in plots
    ]


def _rows(table: pd.DataFrame, selector: str, n_genes: int | None = None) -> pd.DataFrame:
    rows = table[table["selector"] == selector]
    return rows if n_genes is None else rows[rows["n_genes"] == n_genes]


def _size(
    section: Section, result: Mapping[str, Any], subject: Mapping[str, Any], evaluated: pd.Series
) -> int:
    """The length of the list that the reader is given, if it was evaluated."""
    lead = evaluated.name
    if result["format_version"] == 1:
        section.worries.append(
            f"{section.key} was stored by scglean 0.1.0, which did not record what it evaluated. If {lead} "
            "was run again afterwards, evaluate it again."
        )
    if n_lacking := evaluated.get("n_lacking", 0):
        section.worries.append(
            f"{counted(n_lacking, 'gene')} that {lead} chose from had been dropped when it was evaluated. If "
            "its own result decided which, the score is too high."
        )
    n_genes = int(subject["n_selected"] + evaluated["n_base"])
    if len(_rows(result["scores"], lead, n_genes)):
        return n_genes
    section.worries.append(f"The accuracy is that of {evaluated['n_genes']} genes, but {lead} has {n_genes}.")
    return int(evaluated["n_genes"])


def _comparison(
    result: Mapping[str, Any], selectors: pd.DataFrame, lead: str, n_genes: int, metric: str
) -> pd.DataFrame:
    """Each selector at its size nearest to the lead's, with the paired difference where there is one."""
    scores = result["scores"].astype({"selector": str})
    nearest = (scores["n_genes"] - n_genes - 0.1).abs().groupby(scores["selector"], sort=False).idxmin()
    table = scores.loc[nearest].set_index("selector").join(selectors["kind"])
    paired = _rows(result["differences"], lead, n_genes) if "differences" in result else pd.DataFrame()
    for end in ("", "_low", "_high"):
        table[f"lead{end}"] = pd.Series(
            dict(zip(paired.get("baseline", ()), paired.get(metric + end, ()), strict=True)), dtype=float
        )
    return table


def _shown(table: pd.DataFrame, lead: str, metric: str) -> Table:
    def with_interval(name: str, form: str) -> list[str]:
        rows = table[[name, f"{name}_low", f"{name}_high"]].dropna().reindex(table.index).to_numpy()
        return ["" if pd.isna(v) else f"{v:{form}} ({low:{form}} to {high:{form}})" for v, low, high in rows]

    columns = {"selector": table.index, "genes": table["n_genes"].array}
    columns |= {label: with_interval(name, ".2f") for name, label in _METRICS.items()}
    if table["lead"].notna().any():
        columns[f"{_METRICS[metric]} gained by {lead}"] = with_interval("lead", "+.3f")
    columns["kind"] = table["kind"].array
    return Table.of("Held-out scores and paired differences, with 95% intervals.", pd.DataFrame(columns))


def _doubt_the_score(
    section: Section, adata: AnnData, result: Mapping[str, Any], table: pd.DataFrame, lead: str, metric: str
) -> None:
    worries = section.worries
    if not table.loc[lead, "auc_low"] > 0.5:
        worries.append(
            "The AUC's interval reaches down to 0.5: these genes may predict no better than chance."
        )
    if len(better := table.index[table["lead_high"] < 0]):
        worries.append(f"In {_METRICS[metric]}, {lead} does clearly worse than {listed(better)}.")
    # Lists of unequal length have no paired difference, so there the intervals are compared.
    overlaps = (
        table["lead"].isna() & (table[metric] >= table.loc[lead, f"{metric}_low"]) & (table.index != lead)
    )
    if len(level := table.index[(table["lead_low"] <= 0) & (table["lead_high"] >= 0) | overlaps]):
        worries.append(
            f"In {_METRICS[metric]}, {lead} is not clearly better than {listed(level, last='or')}."
        )
    if result["n_samples"] < _FEW_SAMPLES:
        worries.append(f"With only {result['n_samples']} samples, the genes need confirming in a new cohort.")
    if not result["params"].get("split_by"):
        for name in sorted(adata.obs.columns, key=str):
            if not re.search("patient|donor|subject|individual", str(name), re.IGNORECASE):
                continue
            people = column(adata.obs, name, "split_by", "obs")
            if 1 < people.nunique() < people.count():
                worries.append(
                    f"Samples of one {name} were both trained on and scored, which can flatter the score. "
                    f"Split the folds by {name}."
                )
                break


def _doubt_the_details(
    section: Section, result: Mapping[str, Any], lead: str, n_genes: int, kind: str
) -> None:
    recall, pairs = (_rows(result[name], lead, n_genes) for name in ("recall", "pairs"))
    if len(missed := recall.loc[recall["recall"] < _HALF, "group"]):
        section.worries.append(f"Most members of {listed(missed)} are taken for another class.")
    if len(recall) > 2 and len(mixed := pairs[~pairs["separable"]]):
        names = (f"{row.group} / {row.other}" for row in mixed.itertuples())
        section.worries.append(f"The genes do not separate {listed(names, 5)}.")
    frequency = _rows(result["genes"], lead)["frequency"]
    # Of the genes that a fold chooses, the share that most folds choose.
    if kind != "list" and (stable := frequency[frequency > _HALF].sum() / frequency.sum()) < _HALF:
        section.worries.append(
            f"Only {stable:.0%} of a fold's genes are chosen by most folds. Other samples would give a "
            "different list, so trust the set more than any one gene."
        )
