"""Panels in a fold: designed anew, and scored as ordered, beside baselines under their rules."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from scglean._matrix.matrix import Matrix
from scglean.estimators.evaluation.refits import SelectorRun, available_device, require_scored
from scglean.estimators.evaluation.selectors import N_RANKED, Orders, Selector, baseline
from scglean.estimators.evaluation.study import Fold
from scglean.estimators.panel import Constraints, Labels, Panel, design_panel
from scglean.estimators.panel.search import MIN_SEARCHED


class PanelRefit:
    """Repeats a run of ``design_panel`` in each fold, and lends its constraints to the baselines.

    ``scored_columns`` gives each of the run's genes' columns in the matrix that is scored, or -1.
    """

    def __init__(
        self, name: str, run: SelectorRun, scored_columns: np.ndarray, sizes: Sequence[int], main_size: int
    ) -> None:
        self.name = name
        self._run = run
        self._scored_columns = scored_columns
        self._sizes = sizes
        self._main_size = main_size
        own_size = run.params.get("n_genes", main_size)
        self._n_designed = own_size if max(sizes) <= MIN_SEARCHED else max(own_size, *sizes)

    def selector(self) -> Selector:
        """Return the panel itself."""
        return self._ordering(self.name, "selector", self._own_orders, self._main_size, "design_panel")

    def baseline(self, name: str, which: str, main_size: int) -> Selector:
        """Return a baseline that starts from the same base and included genes, and keeps the same limits."""
        main_size = main_size if main_size in self._sizes else self._main_size
        return self._ordering(name, "baseline", partial(self._baseline_orders, which), main_size, "")

    def _ordering(
        self,
        name: str,
        kind: Literal["selector", "baseline"],
        order: Callable[[Fold], Orders],
        main_size: int,
        method: str,
    ) -> Selector:
        base = self._scored_columns[self._run.base]
        selector = Selector(name, kind, lambda fold: order(fold).panels, self._sizes, main_size)
        is_thread_safe = self._run.labels is not None or self._run.stays_on_cpu
        return replace(
            selector, base=base[base >= 0], method=method, order=order, is_thread_safe=is_thread_safe
        )

    def _own_orders(self, fold: Fold) -> Orders:
        panel = self._designed(fold)
        orders = {size: panel.order(size) for size in self._sizes}
        for genes, _ in orders.values():
            require_scored(self.name, self._run, self._scored_columns, genes)
        return self._as_scored(orders, panel.ranking)

    def _baseline_orders(self, which: str, fold: Fold) -> Orders:
        n_scored = fold.study.values.shape[1]
        scored_ranking = baseline(which, which, [n_scored], n_scored).choose(fold)[n_scored]
        ranking = _own_columns(self._scored_columns, n_scored)[scored_ranking]
        ranking = ranking[ranking >= 0]
        candidates = self._designed(fold).candidates
        orders = {size: candidates.order(ranking, size) for size in self._sizes}
        return self._as_scored(orders, orders[max(orders)][0])

    def _as_scored(self, orders: dict[int, tuple[np.ndarray, np.ndarray]], ranking: np.ndarray) -> Orders:
        """Give the genes by their columns in the scored matrix, and add the ranking that is not scored."""
        panels = {}
        probe_shares = {}
        for size, (genes, shares) in orders.items():
            columns = self._scored_columns[genes]
            panels[size] = columns[columns >= 0]
            probe_shares[size] = shares[columns >= 0]
        ranked = self._scored_columns[ranking[:N_RANKED]]
        return Orders({N_RANKED: ranked[ranked >= 0]} | panels, probe_shares)

    def _designed(self, fold: Fold) -> Panel:
        """Design the fold's panel, once for itself and its baselines."""
        if self.name not in fold.memo:
            fold.memo[self.name] = _design(self._run[fold.train], self._n_designed)
        return fold.memo[self.name]


def _own_columns(scored_columns: np.ndarray, n_scored: int) -> np.ndarray:
    """Return, for each column of the scored matrix, its column in the run's, or -1."""
    own = np.full(n_scored, -1)
    own[scored_columns[scored_columns >= 0]] = np.flatnonzero(scored_columns >= 0)
    return own


def _design(run: SelectorRun, n_genes: int) -> Panel:
    params = run.params
    levels = dict(run.coarser_labels)
    if run.labels is not None:
        levels[np.ravel(params["groupby"]).tolist()[-1]] = run.labels
    conditions = {} if run.conditions is None else {params["condition_key"]: run.conditions}
    constraints = Constraints.of(
        run.genes,
        params,
        run.allowed,
        base=run.base,
        include=run.include,
        prefer=run.prefer,
        n_missing=run.n_missing,
    )
    return design_panel(
        Matrix(run.values),
        n_genes,
        Labels.of(levels, conditions),
        run.batches,
        replace(constraints, is_budget_firm=False),
        check_counts=params.get("check_counts", True),
        device="auto" if levels else available_device(params),
        random_state=params.get("random_state", 0),
        progress=False,
    )
