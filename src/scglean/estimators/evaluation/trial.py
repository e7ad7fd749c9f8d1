"""One selector or list, taken through the folds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse

from scglean._calls.progress import progress_bar
from scglean._calls.threads import one_blas_thread
from scglean._labels.classes import Classes
from scglean.estimators.evaluation.classifiers import fit_predictor
from scglean.estimators.evaluation.evidence import failure_losses, reference_neighbours, thinned_scores
from scglean.estimators.evaluation.folds import Fold
from scglean.estimators.evaluation.structure import neighbours_kept, redundancy

#: The paper's fold-integrated rank gives points to this many genes in each fold.
RANKED = 100


@dataclass(frozen=True)
class Contender:
    """A way to get genes from a fold's training rows."""

    name: str
    kind: str  #: "selector", "baseline" or "list"
    #: For each of ``sizes``, columns. Under any larger key, a longer ranking, which is not scored.
    choose: Callable[[Fold], Mapping[int, np.ndarray]]
    sizes: Sequence[int]
    focus: int  #: the one of ``sizes`` that is put under stress
    base: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))  #: always measured too


@dataclass(frozen=True)
class Study:
    """The rows, and how they are split and classified."""

    sample: sparse.csr_array
    method: str  #: how ``sample`` is to be prepared
    classes: Classes
    weights: np.ndarray  #: the rows of the whole data that each row stands for
    deals: np.ndarray  #: (n_repeats, n_rows) fold numbers
    n_units: int  #: independent samples or groups
    classifier: Any
    depths: Sequence[float]
    evidence: bool

    def folds(self, rng: np.random.Generator) -> Iterator[tuple[int, Fold]]:
        """Each fold, with the number of its repeat."""
        for repeat, deal in enumerate(self.deals):
            for number in np.unique(deal):
                rows = np.flatnonzero(deal != number), np.flatnonzero(deal == number)
                seed = int(rng.integers(2**31))
                yield repeat, Fold(self.sample, self.method, self.classes, self.weights, *rows, seed)


class Findings:
    """What some of the folds have shown of one contender."""

    def __init__(self, contender: Contender, study: Study) -> None:
        shape = (*study.deals.shape, len(study.classes.names))
        self.scores = {size: np.zeros(shape) for size in contender.sizes}
        self.selections: list[np.ndarray] = []
        self.rankings: list[np.ndarray] = []
        self.structure: dict[int, list[tuple[float, float]]] = defaultdict(list)
        self.thinned = np.zeros((len(study.depths), *shape[1:]))
        self.counts_per_cell: list[list[float]] = []
        self.failures: dict[int, list[np.ndarray]] = defaultdict(list)

    def absorb(self, other: "Findings") -> None:
        """Add those of other folds, whose scores are zero wherever these are not."""
        for size, scores in other.scores.items():
            self.scores[size] += scores
        self.thinned += other.thinned
        self.selections += other.selections
        self.rankings += other.rankings
        self.counts_per_cell += other.counts_per_cell
        for size, measures in other.structure.items():
            self.structure[size] += measures
        for gene, losses in other.failures.items():
            self.failures[gene] += losses


class Trial(Findings):
    """A contender and its findings over all folds."""

    def __init__(self, contender: Contender, study: Study) -> None:
        super().__init__(contender, study)
        self.contender, self.study = contender, study


def run_trials(
    contenders: Sequence[Contender], study: Study, rng: np.random.Generator, *, progress: bool
) -> list[Trial]:
    """Take every contender through the same folds: in turn, or as ``joblib.parallel_config`` says."""
    trials = [Trial(contender, study) for contender in contenders]
    tasks = (delayed(_run_fold)(contenders, study, fold, repeat) for repeat, fold in study.folds(rng))
    with progress_bar("evaluate", len(study.deals) * len(np.unique(study.deals)), show=progress) as bar:
        for findings in Parallel(return_as="generator")(tasks):
            for trial, found in zip(trials, findings, strict=True):
                trial.absorb(found)
            bar.update()
    return trials


@one_blas_thread()
def _run_fold(contenders: Sequence[Contender], study: Study, fold: Fold, repeat: int) -> list[Findings]:
    fold = replace(fold)  # a copy, so that what it caches goes when the fold is done
    neighbours = reference_neighbours(fold) if study.evidence and not repeat else None
    return [_try(contender, study, fold, repeat, neighbours) for contender in contenders]


def _try(
    contender: Contender,
    study: Study,
    fold: Fold,
    repeat: int,
    neighbours: tuple[np.ndarray, np.ndarray] | None,
) -> Findings:
    """Choose genes on the training rows, and predict the others."""
    found, panels, classes = Findings(contender, study), contender.choose(fold), fold.classes
    found.selections.append(panels[contender.focus])
    found.rankings.append(panels[max(panels)][:RANKED])
    for size, scores in found.scores.items():
        columns = np.concatenate([panels[size], contender.base])
        features = fold.features(columns)
        train = features[fold.train]
        predict = fit_predictor(study.classifier, train, classes.codes[fold.train], len(classes.names))
        scores[repeat, fold.test] = predict(features[fold.test])
        if repeat or not study.evidence:
            continue
        kept = np.nan if neighbours is None else neighbours_kept(neighbours[1], features[neighbours[0]])
        found.structure[size].append((kept, redundancy(train)))
        if size != contender.focus:
            continue
        for gene, f1, recalls in zip(columns, *failure_losses(fold, features, predict), strict=False):
            found.failures[int(gene)].append(np.append(f1, recalls))
        if study.depths:
            outcomes = thinned_scores(fold, columns, study.depths, study.classifier)
            found.thinned[:, fold.test] = [scores for scores, _ in outcomes]
            full = float(np.median(fold.sample[fold.test][:, columns].sum(1)))
            found.counts_per_cell.append([full, *(counts for _, counts in outcomes)])
    return found
