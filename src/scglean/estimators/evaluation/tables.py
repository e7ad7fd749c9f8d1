"""The results of the folds, as the tables that ``evaluate`` stores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd

from scglean.estimators.evaluation.comparison import Comparison
from scglean.estimators.evaluation.cross_validation import FoldResult
from scglean.estimators.evaluation.held_out import HeldOut
from scglean.estimators.evaluation.scores import (
    known_mean,
    pair_errors,
    recall,
)
from scglean.estimators.evaluation.selectors import N_RANKED, Selector
from scglean.estimators.evaluation.study import Design

#: Two classes are separable if fewer than this share of their members are taken for the other.
MAX_PAIR_ERROR = 0.1
#: A list is long enough when its macro-F1 is this close to the best of its selector.
F1_TOLERANCE = 0.01

#: Some rows of a table: for each column, one value or an array with a value for each row.
Rows = dict[str, Any]


def tabulate(
    comparison: Comparison,
    selectors: Sequence[Selector],
    results: Sequence[list[FoldResult]],
    depths: Sequence[float],
    gene_names: np.ndarray,
) -> dict[str, pd.DataFrame]:
    """Return the tables by name. Each starts with a column ``selector``, and one without rows is left out."""
    design = comparison.design
    tables: dict[str, list[Rows]] = defaultdict(list)
    scored = []
    for selector, folds in zip(selectors, results, strict=True):
        # In the tables, the number of genes counts the base too.
        scores = {
            len(selector.base) + size: HeldOut.of(
                comparison, folds, [fold.predictions[size] for fold in folds]
            )
            for size in selector.sizes
        }
        scored.append((selector, scores))
        main = {"n_genes": len(selector.base) + selector.main_size}
        own_rows = [
            ("selectors", _summary(selector, scores)),
            *_accuracy(design, selector, folds, scores),
            *(("cohorts", rows) for rows in _cohorts(comparison, scores)),
            *(("gain", rows) for rows in _gain(comparison, selector, folds)),
            ("genes", _stability(folds, gene_names)),
            *(("depth", main | rows) for rows in _depth(comparison, folds, selector.main_size, depths)),
            *(("failures", main | rows) for rows in _failures(design, folds, gene_names)),
        ]
        for table, rows in own_rows:
            tables[table].append({"selector": selector.name, **rows})
    for (selector, scores), (other, other_scores) in permutations(scored, 2):
        for rows in _differences(scores, other_scores, at_any_size=other.kind == "list"):
            tables["differences"].append({"selector": selector.name, "baseline": other.name, **rows})
    return {name: as_table(rows) for name, rows in tables.items()}


def _summary(selector: Selector, scores: dict[int, HeldOut]) -> Rows:
    f1 = {n_genes: at_size.f1.value for n_genes, at_size in scores.items()}
    enough = min(n_genes for n_genes in f1 if f1[n_genes] >= max(f1.values()) - F1_TOLERANCE)
    n_base = len(selector.base)
    return {"kind": selector.kind, "n_base": n_base, "n_genes": n_base + selector.main_size, "enough": enough}


def _cohorts(comparison: Comparison, scores: dict[int, HeldOut]) -> Iterator[Rows]:
    """Yield the scores of each cohort or site by itself."""
    if comparison.cohorts is None:
        return
    for (n_genes, at_size), name in product(scores.items(), comparison.cohorts.categories):
        rows = np.flatnonzero(comparison.cohorts == name)
        if len(rows):
            own = at_size[rows]
            row = {"n_genes": n_genes, "cohort": name, "n_samples": len(rows)}
            yield row | own.columns("auc") | {"balanced_accuracy": known_mean(recall(own.confusion), 0)}


def _gain(comparison: Comparison, selector: Selector, folds: list[FoldResult]) -> Iterator[Rows]:
    """Yield the AUC of the genes with the covariates, that of the covariates alone, and the difference."""
    if not folds[0].with_covariates:
        return
    within_sites = comparison.across_risks()
    alone = HeldOut.of(within_sites, folds, [fold.with_covariates[0] for fold in folds])
    for size in selector.sizes:
        both = HeldOut.of(within_sites, folds, [fold.with_covariates[size] for fold in folds])
        row = {"n_genes": len(selector.base) + size, **both.columns("auc"), "covariates_auc": alone.auc.value}
        yield row | both.gain_over(alone, "auc", "gain")


def _accuracy(
    design: Design, selector: Selector, folds: list[FoldResult], scores: dict[int, HeldOut]
) -> Iterator[tuple[str, Rows]]:
    """Yield the rows of ``scores``, ``recall``, ``confusion`` and ``pairs`` at each size."""
    names = np.array(design.classes.names)
    first, second = np.triu_indices(len(names), 1)
    with_evidence = [fold for fold in folds if fold.redundancy]
    for size, (n_genes, at_size) in zip(selector.sizes, scores.items(), strict=True):
        by_repeat = [pair_errors(design.classes.codes, predicted) for predicted in at_size.predictions]
        errors = np.mean(by_repeat, axis=0)[first, second]

        row: Rows = {"n_genes": n_genes, **at_size.columns("auc"), **at_size.columns("f1")}
        row["unresolved_pairs"] = (errors >= MAX_PAIR_ERROR).sum()
        if with_evidence:
            row["neighbours_kept"] = known_mean(
                np.array([fold.neighbours_kept[size] for fold in with_evidence]), 0
            )
            row["redundancy"] = np.mean([fold.redundancy[size] for fold in with_evidence])
        yield "scores", row

        yield "recall", {"n_genes": n_genes, "group": names, **at_size.recall_columns()}

        counts = at_size.confusion
        shares = counts / counts.sum(axis=1, keepdims=True)
        cells = {"group": names.repeat(len(names)), "predicted": np.tile(names, len(names))}
        yield "confusion", {"n_genes": n_genes, **cells, "share": shares.ravel()}

        worst = np.argsort(-errors, kind="stable")
        pairs = {"group": names[first[worst]], "other": names[second[worst]], "error": errors[worst]}
        yield "pairs", {"n_genes": n_genes, **pairs, "separable": errors[worst] < MAX_PAIR_ERROR}


def _stability(folds: list[FoldResult], gene_names: np.ndarray) -> Rows:
    """Count how often each gene is chosen, and give it the paper's 100 points for a first place down to 1."""
    points = np.zeros(len(gene_names))
    n_chosen = np.zeros(len(gene_names))
    for fold in folds:
        points[fold.ranking] += N_RANKED - np.arange(len(fold.ranking))
        n_chosen[fold.selected] += 1
    genes = pd.unique(np.concatenate([fold.ranking for fold in folds] + [fold.selected for fold in folds]))
    genes = genes[np.argsort(-points[genes], kind="stable")]
    return {
        "gene": gene_names[genes],
        "frequency": n_chosen[genes] / len(folds),
        "rank_score": points[genes] / len(folds),
        "rank": np.arange(1, len(genes) + 1),
    }


def _depth(
    comparison: Comparison, folds: list[FoldResult], size: int, depths: Sequence[float]
) -> Iterator[Rows]:
    folds = [fold for fold in folds if fold.thinned]
    if not folds:
        return
    counts_per_cell = np.mean([fold.counts_per_cell for fold in folds], axis=0)
    by_fold = [[fold.predictions[size], *fold.thinned] for fold in folds]
    for level, depth in enumerate([1.0, *depths]):
        scores = HeldOut.of(comparison, folds, [predictions[level] for predictions in by_fold])
        yield {"depth": depth, "counts_per_cell": counts_per_cell[level], **scores.columns("f1")}


def _failures(design: Design, folds: list[FoldResult], gene_names: np.ndarray) -> Iterator[Rows]:
    by_gene = defaultdict(list)
    for fold in folds:
        for gene, losses in fold.failures.items():
            by_gene[gene].append(losses)
    if not by_gene:
        return
    losses = np.nan_to_num([known_mean(np.array(of_gene), 0) for of_gene in by_gene.values()])
    columns = {
        "gene": gene_names[list(by_gene)],
        "n_folds": np.array([len(of_gene) for of_gene in by_gene.values()]),
        "f1_loss": losses[:, 0],
        "group": np.array(design.classes.names)[losses[:, 1:].argmax(axis=1)],
        "recall_loss": losses[:, 1:].max(axis=1),
    }
    worst = np.argsort(-losses[:, 0], kind="stable")
    yield {name: values[worst] for name, values in columns.items()}


def _differences(
    scores: dict[int, HeldOut], others: dict[int, HeldOut], *, at_any_size: bool
) -> Iterator[Rows]:
    """Pair two selectors at equal sizes, or a selector at each of its sizes with a fixed list."""
    for n_genes, n_other_genes in product(scores, others):
        if n_genes != n_other_genes and not at_any_size:
            continue
        row: Rows = {"n_genes": n_genes}
        for metric in ("auc", "f1"):
            row |= scores[n_genes].gain_over(others[n_other_genes], metric, metric)
        yield row


def as_table(parts: list[Rows]) -> pd.DataFrame:
    """Stack rows into a table. Text becomes categories, in order of appearance."""
    spread = [np.broadcast_arrays(*map(np.atleast_1d, rows.values())) for rows in parts]
    columns = {}
    for place, name in enumerate(parts[0]):
        values = np.concatenate([arrays[place] for arrays in spread])
        is_text = values.dtype.kind in "OU"
        columns[name] = pd.Categorical(values, list(dict.fromkeys(values.tolist()))) if is_text else values
    return pd.DataFrame(columns).rename(index=str)
