"""Trials as the tables that ``evaluate`` stores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd

from scglean.estimators.evaluation.classification import (
    confusion,
    known_mean,
    macro_auc,
    macro_f1,
    pair_errors,
    recall,
)
from scglean.estimators.evaluation.intervals import Estimate
from scglean.estimators.evaluation.trial import RANKED, Study, Trial

#: Two classes are separable if fewer than this share of their members are taken for the other.
SEPARABLE = 0.1
#: A list is long enough when its macro-F1 is this close to the best of its selector.
ENOUGH = 0.01

Rows = Iterator[tuple[str, dict[str, Any]]]
#: A metric's name, and its (n_repeats, 1 + n_folds, ...) values with and without each fold.
Jackknife = dict[str, np.ndarray]


def tabulate(trials: Sequence[Trial], study: Study, gene_names: np.ndarray) -> dict[str, pd.DataFrame]:
    """Tables by name. Each row starts with ``selector``; a table with no rows is left out."""
    jackknives = {
        trial: {len(trial.contender.base) + size: _jackknife(study, s) for size, s in trial.scores.items()}
        for trial in trials
    }
    parts = defaultdict(list)
    for trial in trials:
        sources = (_accuracy(trial, jackknives[trial]), _genes(trial, gene_names), _stress(trial, gene_names))
        for table, columns in (row for source in sources for row in source):
            parts[table].append({"selector": trial.contender.name, **columns})
    for one, other in permutations(trials, 2):
        parts["differences"].extend(_differences(one, other, jackknives))
    return {name: _table(blocks) for name, blocks in parts.items() if blocks}


def _table(blocks: list[dict[str, Any]]) -> pd.DataFrame:
    """Each block holds scalars and equally long arrays. Text becomes categories, in order of appearance."""
    spread = [np.broadcast_arrays(*map(np.atleast_1d, block.values())) for block in blocks]
    columns = {name: np.concatenate(parts) for name, *parts in zip(blocks[0], *spread, strict=True)}
    for name, values in columns.items():
        if values.dtype.kind in "OU":
            columns[name] = pd.Categorical(values, categories=list(dict.fromkeys(values.tolist())))
    return pd.DataFrame(columns).rename(index=str)


def _jackknife(study: Study, scores: np.ndarray) -> Jackknife:
    truth, tables, areas = study.classes.codes, [], []
    for deal, of_repeat in zip(study.deals, scores, strict=False):
        weights = study.weights * (deal != np.arange(-1, deal.max() + 1)[:, None])
        tables.append(confusion(truth, of_repeat, weights))
        areas.append(macro_auc(truth, of_repeat, weights))
    stacked = np.array(tables)
    return {"auc": np.array(areas), "f1": macro_f1(stacked), "recall": recall(stacked), "confusion": stacked}


def _bounded(study: Study, jackknife: Jackknife, metric: str) -> dict[str, np.ndarray]:
    sizes = study.classes.sizes
    # A mean over classes is as uncertain as one share of this many samples.
    n_samples = sizes if metric == "recall" else len(sizes) ** 2 / (1 / sizes).sum()
    estimate = Estimate.of(jackknife[metric], study.n_units)
    low, high = estimate.share_interval(n_samples)
    return {metric: estimate.value, f"{metric}_low": low, f"{metric}_high": high}


def _accuracy(trial: Trial, jackknives: dict[int, Jackknife]) -> Rows:
    study, contender, names = trial.study, trial.contender, np.array(trial.study.classes.names)
    first, second = np.triu_indices(len(names), 1)
    f1 = {n_genes: jackknife["f1"][:, 0].mean() for n_genes, jackknife in jackknives.items()}
    enough = min(n_genes for n_genes in f1 if f1[n_genes] >= max(f1.values()) - ENOUGH)
    n_base = len(contender.base)
    yield (
        "selectors",
        {"kind": contender.kind, "n_base": n_base, "n_genes": n_base + contender.focus, "enough": enough},
    )
    for (size, scores), (n_genes, jackknife) in zip(trial.scores.items(), jackknives.items(), strict=True):
        errors = np.mean([pair_errors(study.classes.codes, s) for s in scores], axis=0)[first, second]
        row = {"n_genes": n_genes, **_bounded(study, jackknife, "auc"), **_bounded(study, jackknife, "f1")}
        row["unresolved_pairs"] = (errors >= SEPARABLE).sum()
        if study.evidence:
            row["neighbours_kept"], row["redundancy"] = known_mean(np.array(trial.structure[size]), 0)
        yield "scores", row
        yield "recall", {"n_genes": n_genes, "group": names, **_bounded(study, jackknife, "recall")}
        table = jackknife["confusion"][:, 0].sum(0)
        cells = {"group": names.repeat(len(names)), "predicted": np.tile(names, len(names))}
        yield "confusion", {"n_genes": n_genes, **cells, "share": (table / table.sum(1)[:, None]).ravel()}
        worst = np.argsort(-errors, kind="stable")
        pairs = {"group": names[first[worst]], "other": names[second[worst]], "error": errors[worst]}
        yield "pairs", {"n_genes": n_genes, **pairs, "separable": errors[worst] < SEPARABLE}


def _genes(trial: Trial, gene_names: np.ndarray) -> Rows:
    points, chosen = np.zeros(len(gene_names)), np.zeros(len(gene_names))
    for ranking, selection in zip(trial.rankings, trial.selections, strict=True):
        points[ranking] += RANKED - np.arange(len(ranking))
        chosen[selection] += 1
    genes = pd.unique(np.concatenate([*trial.rankings, *trial.selections]))
    genes = genes[np.argsort(-points[genes], kind="stable")]
    n_folds = len(trial.rankings)
    columns = {"frequency": chosen[genes] / n_folds, "rank_score": points[genes] / n_folds}
    yield "genes", {"gene": gene_names[genes], **columns, "rank": np.arange(1, len(genes) + 1)}


def _stress(trial: Trial, gene_names: np.ndarray) -> Rows:
    study, focus = trial.study, trial.contender.focus
    n_genes = len(trial.contender.base) + focus
    if trial.counts_per_cell:
        levels = (
            (1.0, *study.depths),
            (trial.scores[focus][0], *trial.thinned),
            np.mean(trial.counts_per_cell, 0),
        )
        for depth, scores, counts in zip(*levels, strict=True):
            f1 = _bounded(study, _jackknife(study, scores[None]), "f1")
            yield "depth", {"n_genes": n_genes, "depth": depth, "counts_per_cell": counts, **f1}
    if trial.failures:
        genes = np.array(list(trial.failures))
        losses = np.nan_to_num([known_mean(np.array(folds), 0) for folds in trial.failures.values()])
        n_folds = np.array([len(folds) for folds in trial.failures.values()])
        columns = {
            "gene": gene_names[genes],
            "n_folds": n_folds,
            "f1_loss": losses[:, 0],
            "group": np.array(study.classes.names)[losses[:, 1:].argmax(1)],
            "recall_loss": losses[:, 1:].max(1),
        }
        worst = np.argsort(-losses[:, 0], kind="stable")
        yield "failures", {"n_genes": n_genes, **{name: values[worst] for name, values in columns.items()}}


def _differences(one: Trial, other: Trial, jackknives: dict[Trial, dict[int, Jackknife]]) -> Iterator[dict]:
    """At equal sizes; and a selector at each of its sizes against a fixed list."""
    for (n_genes, ours), (theirs_n, theirs) in product(jackknives[one].items(), jackknives[other].items()):
        if n_genes == theirs_n or other.contender.kind == "list":
            row: dict[str, Any] = {
                "selector": one.contender.name,
                "baseline": other.contender.name,
                "n_genes": n_genes,
            }
            for metric in ("auc", "f1"):
                estimate = Estimate.of(ours[metric] - theirs[metric], one.study.n_units)
                row[metric] = estimate.value
                row[f"{metric}_low"], row[f"{metric}_high"] = estimate.difference_interval()
            yield row
