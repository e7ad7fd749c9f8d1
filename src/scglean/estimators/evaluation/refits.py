"""scglean's own selectors, run again on the training rows of a fold. It all happens on arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._calls.messages import InputError, Suggestion
from scglean._genes.names import GeneNames
from scglean._labels.classes import as_classes
from scglean._matrix.matrix import Matrix
from scglean.estimators.evaluation.selectors import N_RANKED, Panels, Selector, top_genes
from scglean.estimators.evaluation.study import Fold


@dataclass(frozen=True)
class SelectorRun:
    """All that a selector was given, for the rows of a study. A gene is a column of ``values``."""

    method: str  #: the name of the function of ``tl``
    params: Mapping[str, Any]  #: its arguments, of which only the settings are read
    values: sparse.csr_array
    genes: GeneNames
    labels: pd.Categorical | None
    batches: np.ndarray | None
    mask: np.ndarray | None
    include: np.ndarray
    exclude: np.ndarray
    base: np.ndarray
    prefer: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    n_missing: int = 0  #: the included genes that the data never had
    coarser_labels: Mapping[str, pd.Categorical] = field(default_factory=dict)  #: by their columns' names
    conditions: pd.Categorical | None = None

    def __getitem__(self, rows: np.ndarray) -> "SelectorRun":
        labels = None if self.labels is None else self.labels[rows]
        batches = None if self.batches is None else self.batches[rows]
        coarser_labels = {name: level[rows] for name, level in self.coarser_labels.items()}
        conditions = None if self.conditions is None else self.conditions[rows]
        return replace(
            self,
            coarser_labels=coarser_labels,
            conditions=conditions,
            values=self.values[rows],
            labels=labels,
            batches=batches,
        )

    @property
    def allowed(self) -> np.ndarray:
        """Flags for the genes that are in the mask and not excluded."""
        allowed = np.ones(len(self.genes), dtype=bool) if self.mask is None else self.mask.copy()
        allowed[self.exclude] = False
        return allowed

    @property
    def stays_on_cpu(self) -> bool:
        """Whether a repeat of the run is sure to train on the CPU."""
        from scglean._torch.device import device_names

        return self.params.get("device") == "cpu" or device_names() == ["cpu"]


def refit(
    name: str, run: SelectorRun, scored_columns: np.ndarray, sizes: Sequence[int], main_size: int
) -> Selector:
    """Repeat a run in each fold.

    The run may have read another matrix than the one that is scored. ``scored_columns`` gives each of
    its genes' columns there, or -1.
    """
    rank = RANKERS[run.method]

    def choose(fold: Fold) -> Panels:
        ranking = rank(run[fold.train], max(sizes))
        require_scored(name, run, scored_columns, ranking[: max(sizes)])
        columns = scored_columns[ranking[: max(N_RANKED, *sizes)]]
        return top_genes(columns[columns >= 0], sizes)

    base = scored_columns[run.base]
    return Selector(
        name,
        "selector",
        choose,
        sizes,
        main_size,
        base[base >= 0],
        run.method,
        is_thread_safe=run.stays_on_cpu,
    )


def require_scored(name: str, run: SelectorRun, scored_columns: np.ndarray, genes: np.ndarray) -> None:
    """Refuse genes that the scored matrix lacks."""
    lacking = genes[scored_columns[genes] < 0]
    if len(lacking):
        problem = f"{name!r} chose {run.genes.shown[lacking[0]]!r}, which only raw has."
        raise InputError(problem, remedy=("Pass ", Suggestion("use_raw", True), "."))


def available_device(params: Mapping[str, Any]) -> str:
    """Return a run's device, unless the run comes from a machine with another one."""
    from scglean._torch.device import device_names

    device = params.get("device", "cpu")
    return device if device in device_names() else "auto"


def _estimator(kind: type, params: Mapping[str, Any]) -> Any:
    """Make an estimator with a run's settings."""
    settings = {name: params[name] for name in signature(kind).parameters if name in params}
    settings.pop("progress", None)
    if "device" in settings:
        settings["device"] = available_device(params)
    return kind(**settings)


def _rank_by_fssc(run: SelectorRun, n_genes: int) -> np.ndarray:
    from scglean.estimators.fssc import FSSC

    if run.labels is not None:  # only the cells that have one were clustered
        run = run[np.flatnonzero(run.labels.codes >= 0)]
    model = _estimator(FSSC, run.params)
    model.fit(run.values, batches=run.batches, mask=run.mask, include=run.include, exclude=run.exclude)
    return model.ranking_


def _rank_by_clearf(run: SelectorRun, n_genes: int) -> np.ndarray:
    from scglean.estimators.clearf import ClearF

    model = _estimator(ClearF, run.params)
    classes = as_classes(run.labels, f"obs[{run.params['groupby']!r}]")
    return model.fit(Matrix(run.values), classes, run.batches, run.allowed).ranking_


#: For each selector but ``design_panel``, which has the module ``panels``:
#: a function that ranks the genes of a run, well enough for so many to be taken.
#: Each imports its method when it is called, since a method's torch takes seconds to load.
RANKERS: dict[str, Callable[[SelectorRun, int], np.ndarray]] = {
    "fssc": _rank_by_fssc,
    "clearf_pp": _rank_by_clearf,
}
