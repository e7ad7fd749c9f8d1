"""What the report says of a cross-validation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from anndata import AnnData

from scglean._adata.evaluations import CurrentEvaluation
from scglean._adata.results import read_result
from scglean._adata.tables import column
from scglean._report.allowances import Allowances, held_out_whole, with_intervals
from scglean._report.panel import describe_evidence
from scglean._report.parts import Plot, Section, Table, counted, listed
from scglean.estimators.evaluation.selectors import BIOMARKER_METHODS
from scglean.pl._evaluation import draw_depth, draw_scores
from scglean.pl._evaluation_tables import EvaluationTables
from scglean.pl._weak_points import draw_confusion, draw_failures, draw_pairs, draw_stability

_METRIC_LABELS = {"auc": "AUC", "f1": "macro-F1"}
_BASELINES = {
    "anova": "the genes of highest ANOVA F",
    "wilcoxon": "each class's Wilcoxon markers",
    "variable": "the most variable genes",
    "random": "genes drawn by chance",
}
_CHANCE_AUC = 0.5
#: A class with lower recall is mostly missed.
_MIN_RECALL = 0.5
#: A list is unstable if a smaller share of a fold's genes is chosen by most folds.
_MIN_STABLE_SHARE = 0.5
#: A list from fewer samples needs a new cohort, whatever its score.
_MIN_SAMPLES = 30
#: A larger confusion matrix cannot be read. The worst pairs are shown all the same.
_MAX_PLOTTED_CLASSES = 60
#: Failures of genes are plotted only if one costs more macro-F1 than this.
_MIN_PLOTTED_LOSS = 0.01
#: A column of ``obs`` with one of these in its name says which samples are of one person.
_PERSON_WORDS = ("patient", "donor", "subject", "individual")


@dataclass(frozen=True)
class _Featured:
    """The one list of genes that a section is about, and that the others are compared with."""

    name: str
    n_genes: int
    n_classes: int
    is_fixed_list: bool  #: it was scored as given, and not chosen again in each fold
    method: str  #: the function of ``tl`` that chose it, if a stored result says so

    @property
    def is_biomarker(self) -> bool:
        return self.method in BIOMARKER_METHODS

    @property
    def metric(self) -> str:
        """The score that is quoted."""
        return "auc" if self.n_classes == 2 or self.method == "signature" else "f1"


def describe_accuracy(
    section: Section, adata: AnnData, evaluation: CurrentEvaluation, reported_keys: Collection[str]
) -> None:
    """Add the held-out scores of one selector, beside those of the others that were evaluated."""
    result = evaluation.result
    assert result is not None
    featured = _choose_featured(section, adata, evaluation, reported_keys)
    scores = _comparable_scores(result, featured)
    baselines = scores[scores["kind"] == "baseline"].drop(featured.name, errors="ignore")

    section.heading = "Accuracy"
    allowances = Allowances(result, featured.name, featured.n_genes, evaluation.groupby)
    finding = _finding(scores, baselines, featured, evaluation.groupby, allowances.condition)
    section.findings.append(" ".join(filter(None, [allowances.gain, finding, *allowances.other_figures])))
    section.notes += _notes(result, baselines)
    section.notes += allowances.notes
    if featured.name in evaluation.subjects:
        selection = read_result(adata, evaluation.subjects[featured.name])
        if selection["method"] == "design_panel":
            describe_evidence(section, result, featured.name)
    section.content.append(_score_table(scores, featured))
    section.content += allowances.tables
    section.worries += _score_worries(scores, featured)
    section.worries += allowances.worries
    section.worries += _sample_worries(adata, result)
    section.worries += _class_worries(result, featured)
    unstable = _stability_worries(result, featured)
    if featured.is_biomarker:  # that is so of nearly every signature, and there is nothing to do about it
        section.notes += unstable
    else:
        section.worries += unstable
    section.content += _plots(EvaluationTables(section.key, result), featured)


def _selectors(result: Mapping[str, Any]) -> pd.DataFrame:
    return result["selectors"].astype({"selector": str}).set_index("selector")


def _rows(table: pd.DataFrame, selector: str, n_genes: int | None = None) -> pd.DataFrame:
    rows = table[table["selector"] == selector]
    return rows if n_genes is None else rows[rows["n_genes"] == n_genes]


def _choose_featured(
    section: Section, adata: AnnData, evaluation: CurrentEvaluation, reported_keys: Collection[str]
) -> _Featured:
    """Take the first selector that the report shows, or else the first that was evaluated.

    Its length is that of the list which the reader is given, if that length was evaluated. Any way in
    which the evaluation differs from that list becomes a worry of the section.
    """
    result = evaluation.result
    assert result is not None
    selectors = _selectors(result)
    reported = [name for name, key in evaluation.subjects.items() if key in reported_keys]
    name = reported[0] if reported else selectors.index[0]
    evaluated = selectors.loc[name]
    n_genes = int(evaluated["n_genes"])
    method = ""
    if name in evaluation.subjects:
        if result["format_version"] == 1:
            section.worries.append(
                f"{section.key} was stored by scglean 0.1.0, which did not record what it evaluated. If "
                f"{name} was run again or the labels were changed afterwards, evaluate it again."
            )
        n_lacking = evaluated.get("n_lacking", 0)
        if n_lacking:
            section.worries.append(
                f"{counted(n_lacking, 'gene')} that {name} chose from had been dropped when it was "
                "evaluated. If its own result decided which, the score is too high."
            )
        selection = read_result(adata, evaluation.subjects[name])
        method = selection["method"]
        n_in_list = int(selection["n_selected"] + evaluated["n_base"])
        if len(_rows(result["scores"], name, n_in_list)):
            n_genes = n_in_list
        else:
            section.worries.append(f"The accuracy is that of {n_genes} genes, but {name} has {n_in_list}.")
    n_classes = len(_rows(result["recall"], name, n_genes))
    return _Featured(name, n_genes, n_classes, evaluated["kind"] == "list", method)


def _comparable_scores(result: Mapping[str, Any], featured: _Featured) -> pd.DataFrame:
    """Return a row of scores for each selector, at its length nearest to the featured list's.

    ``gain``, ``gain_low`` and ``gain_high`` are the featured list's paired difference from that selector,
    with its interval. They are NaN where the two were not paired.
    """
    scores = result["scores"].astype({"selector": str})
    # The 0.1 gives a tie to the longer list, which is the harder one to beat.
    distances = (scores["n_genes"] - featured.n_genes - 0.1).abs()
    nearest_rows = distances.groupby(scores["selector"], sort=False).idxmin()
    table = scores.loc[nearest_rows].set_index("selector").join(_selectors(result)["kind"])
    if "differences" not in result:
        return table.assign(gain=float("nan"), gain_low=float("nan"), gain_high=float("nan"))
    differences = _rows(result["differences"], featured.name, featured.n_genes)
    differences = differences.astype({"baseline": str}).set_index("baseline")
    for suffix in ("", "_low", "_high"):
        table[f"gain{suffix}"] = differences[featured.metric + suffix].astype(float)
    return table


def _finding(
    scores: pd.DataFrame, baselines: pd.DataFrame, featured: _Featured, groupby: str, condition: str
) -> str:
    metric = featured.metric
    own = scores.loc[featured.name]
    article = "an" if metric == "auc" else "a"
    finding = (
        f"On held-out data{condition}, {counted(featured.n_genes, 'gene')} of {featured.name} "
        f"predict {groupby} with {article} {_METRIC_LABELS[metric]} of {own[metric]:.2f} "
        f"(95% interval {own[f'{metric}_low']:.2f} to {own[f'{metric}_high']:.2f})"
    )
    if len(baselines):
        best = baselines.loc[baselines[metric].idxmax()]
        length = "" if best["n_genes"] == featured.n_genes else f" with {counted(best['n_genes'], 'gene')}"
        finding += f"; the best baseline, {best.name}{length}, reaches {best[metric]:.2f}"
    return f"{finding}."


def _notes(result: Mapping[str, Any], baselines: pd.DataFrame) -> list[str]:
    """Explain how the scores were made, and what the baselines are."""
    selectors = _selectors(result)
    fixed_lists = selectors.index[selectors["kind"] == "list"]
    held_out = held_out_whole(result)
    design = "Each sample was scored by a classifier that was trained without it"
    if not len(fixed_lists):
        design += ", on genes that were chosen without it"
    if held_out:
        design += f", and each {listed(held_out)} was held out whole"
    scale = "An AUC of 0.5 is chance and 1 is perfect. Macro-F1 counts every class alike, however rare."
    notes = [f"{design}. {scale}"]
    if len(fixed_lists):
        notes.append(
            f"Fixed lists were scored as they were given: {listed(fixed_lists)}. Any other selector chose "
            "its genes again in every fold."
        )
    definitions = [f"{name} is {_BASELINES[name]}" for name in baselines.index if name in _BASELINES]
    if definitions:
        notes.append(f"Of the baselines, {listed(definitions)}.")
    return notes


def _score_table(scores: pd.DataFrame, featured: _Featured) -> Table:
    columns = {"selector": scores.index, "genes": scores["n_genes"].array}
    for metric, label in _METRIC_LABELS.items():
        columns[label] = with_intervals(scores, metric, ".2f")
    if scores["gain"].notna().any():
        heading = f"{_METRIC_LABELS[featured.metric]} gained by {featured.name}"
        columns[heading] = with_intervals(scores, "gain", "+.3f")
    columns["kind"] = scores["kind"].array
    return Table.of("Held-out scores and paired differences, with 95% intervals.", pd.DataFrame(columns))


def _score_worries(scores: pd.DataFrame, featured: _Featured) -> list[str]:
    """Say if the list does not clearly beat chance, or another selector."""
    own = scores.loc[featured.name]
    label = _METRIC_LABELS[featured.metric]
    worries = []
    if not own["auc_low"] > _CHANCE_AUC:  # true of NaN too
        worries.append(
            "The AUC's interval reaches down to 0.5: these genes may predict no better than chance."
        )
    better = scores.index[scores["gain_high"] < 0]
    if len(better):
        worries.append(f"In {label}, {featured.name} does clearly worse than {listed(better)}.")
    gain_may_be_zero = (scores["gain_low"] <= 0) & (scores["gain_high"] >= 0)
    # Lists of unequal length have no paired difference, so there the intervals are compared.
    is_unpaired = scores["gain"].isna() & (scores.index != featured.name)
    reaches_interval = scores[featured.metric] >= own[f"{featured.metric}_low"]
    is_tied = gain_may_be_zero | (is_unpaired & reaches_interval)
    if featured.is_biomarker:  # a study wants genes that work, whichever method would have found as good ones
        is_tied &= (scores["kind"] != "baseline") | (scores.index == "random")
    tied = scores.index[is_tied]
    if len(tied):
        worries.append(f"In {label}, {featured.name} is not clearly better than {listed(tied, last='or')}.")
    return worries


def _sample_worries(adata: AnnData, result: Mapping[str, Any]) -> list[str]:
    """Say if the samples are few, or if one person's samples could lie on both sides of a fold."""
    worries = []
    if result["n_samples"] < _MIN_SAMPLES:
        worries.append(f"With only {result['n_samples']} samples, the genes need confirming in a new cohort.")
    if held_out_whole(result):
        return worries
    for name in sorted(adata.obs.columns, key=str):
        if not any(word in str(name).lower() for word in _PERSON_WORDS):
            continue
        people = column(adata.obs, name, "split_by", "obs")
        if 1 < people.nunique() < people.count():
            worries.append(
                f"Samples of one {name} were both trained on and scored, which can flatter the score. "
                f"Split the folds by {name}."
            )
            break
    return worries


def _class_worries(result: Mapping[str, Any], featured: _Featured) -> list[str]:
    """Name the classes that are mostly missed, and the pairs that are not separated."""
    worries = []
    recall = _rows(result["recall"], featured.name, featured.n_genes)
    missed = recall.loc[recall["recall"] < _MIN_RECALL, "group"]
    if len(missed):
        worries.append(f"Most members of {listed(missed)} are taken for another class.")
    pairs = _rows(result["pairs"], featured.name, featured.n_genes)
    inseparable = [f"{row.group} / {row.other}" for row in pairs.itertuples() if not row.separable]
    if featured.n_classes > 2 and inseparable:
        worries.append(f"The genes do not separate {listed(inseparable, max_names=5)}.")
    return worries


def _stability_worries(result: Mapping[str, Any], featured: _Featured) -> list[str]:
    """Say if the folds mostly choose different genes."""
    if featured.is_fixed_list:
        return []
    frequency = _rows(result["genes"], featured.name)["frequency"]
    # Of the genes that a fold chooses, this is the share that most folds choose.
    stable_share = frequency[frequency > 0.5].sum() / frequency.sum()
    if stable_share < _MIN_STABLE_SHARE:
        return [
            f"Only {stable_share:.0%} of a fold's genes are chosen by most folds. Other samples would give a "
            "different list, so trust the set more than any one gene."
        ]
    return []


def _plots(tables: EvaluationTables, featured: _Featured) -> list[Plot]:
    """Draw each plot of the evaluation that has something to show."""
    plots = [Plot.of("Held-out score by the number of genes, with 95% intervals.", draw_scores, tables)]
    if featured.n_classes <= _MAX_PLOTTED_CLASSES:
        caption = "What each class is taken for. The diagonal is right."
        plots.append(Plot.of(caption, draw_confusion, tables, featured.name, featured.n_genes))
    if featured.n_classes > 2:
        caption = "The most confused pairs of classes. A hatched one is not separable."
        plots.append(Plot.of(caption, draw_pairs, tables, featured.name, featured.n_genes))
    if not featured.is_fixed_list:
        plots.append(
            Plot.of("How often the folds agree on each gene.", draw_stability, tables, featured.name)
        )
    if "depth" in tables.result:
        plots.append(Plot.of("The score in an assay that detects fewer molecules.", draw_depth, tables))
    if "failures" in tables.result:
        losses = _rows(tables.table("failures"), featured.name)["f1_loss"]
        if (losses > _MIN_PLOTTED_LOSS).any():
            caption = "The genes whose failure costs most, and the class that suffers."
            plots.append(Plot.of(caption, draw_failures, tables, featured.name))
    return plots
