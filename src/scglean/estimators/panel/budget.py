"""Spending a budget for crowding: which genes are ordered, and with how many of their probes.

Each type has a price for its molecules. At given prices, every gene takes the number of probes at which its
worth most exceeds its cost, and the genes of highest surplus make the panel. The price of a type rises while
it is over the budget and falls while it is under, which is the subgradient method for the Lagrangian dual.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

#: The probes of a gene that is ordered in full, as in Xenium's first chemistry.
N_PROBES = 8
#: As ordered, a gene must give its highest type at least so many molecules per 10,000.
MIN_DETECTABLE = 1.0
#: At this expression (one count in a cell of 2,000), counting noise takes half of what a gene could tell.
_HALF_WORTH = 5.0
#: A gene's worth falls as 1 / (this + its rank), so that the first markers are the last to lose probes.
_RANK_OFFSET = 10
#: A gene from beyond the wanted ones does not do the job of one that it replaces, so it is worth less.
_STAND_IN_WORTH = 0.25
#: The prices aim a little below the budget, so that most of their steps give a panel that fits.
_AIM = 0.98
_N_PRICE_STEPS = 100
#: Keeps a panel within the budget however its load is summed.
_ROUNDING_MARGIN = 1e-5

_SHARES = np.arange(1, N_PROBES + 1) / N_PROBES


@dataclass(frozen=True)
class Budget:
    """The loads that the genes would bring, and the limit on them."""

    loads: np.ndarray  #: (n_groups, n_genes) molecules per 10,000, with all probes
    base_load: np.ndarray  #: (n_groups,)
    expression: np.ndarray  #: (n_genes,) per 10,000 in the highest type, which decides if a gene is detected
    max_load: float

    @property
    def room(self) -> np.ndarray:
        """What the base leaves of each group's budget."""
        return np.maximum(self.max_load * (1 - _ROUNDING_MARGIN) - self.base_load, 1e-9)

    @property
    def fewest_probes(self) -> np.ndarray:
        """For each gene, the probes that it needs to be detected, or all if it never is."""
        needed = np.ceil(N_PROBES * MIN_DETECTABLE / np.maximum(self.expression, MIN_DETECTABLE))
        return needed.astype(np.int64)

    def lightest(self, genes: np.ndarray, n_genes: int, n_forced: int) -> tuple[np.ndarray, int]:
        """Return the probes of ``genes`` in the detectable panel of least load, and the budget that it needs.

        The first ``n_forced`` genes are in it, and a gene that is not has 0.
        """
        # In canonical order, so that the answer is the same before the search and after it.
        order = np.concatenate([np.arange(n_forced), n_forced + np.argsort(genes[n_forced:])])
        fewest = self.fewest_probes[genes[order]]
        loads = self.loads[:, genes[order]] * (fewest / N_PROBES)
        log_prices = np.zeros(len(loads))
        least = np.inf
        for step in range(1, _N_PRICE_STEPS + 1):
            is_taken = _best(-np.exp(log_prices) @ loads, n_genes, n_forced)
            totals = self.base_load + loads @ is_taken
            if totals.max() < least:
                least = totals.max()
                probes = fewest * is_taken
            log_prices += (totals / max(totals.max(), 1e-9) - 1) / np.sqrt(step)
        return probes[np.argsort(order)], ceil(least * (1 + 2 * _ROUNDING_MARGIN))

    def allocate(self, genes: np.ndarray, n_genes: int, n_forced: int) -> np.ndarray:
        """Return the probes of ``genes``, which are listed best first, in a panel of ``n_genes`` that fits.

        The first ``n_forced`` genes are in it, and a gene that is not has 0.
        """
        loads = self.loads[:, genes] / self.room[:, None]
        if loads[:, :n_genes].sum(1).max() <= 1:
            return N_PROBES * (np.arange(len(genes)) < n_genes)
        worth = self._worth(genes, n_genes)
        panels = _priced_panels(worth, loads, n_genes, n_forced) or [
            self.lightest(genes, n_genes, n_forced)[0]
        ]
        probes = max(panels, key=lambda probes: worth[probes > 0, probes[probes > 0] - 1].sum())
        taken = np.flatnonzero(probes)
        probes[taken] = _topped_up(probes[taken], worth[taken], loads[:, taken])
        return probes

    def _worth(self, genes: np.ndarray, n_genes: int) -> np.ndarray:
        """Return each gene's worth with 1 to 8 probes, which is −∞ where it would not be detected."""
        ranks = np.arange(len(genes))
        importance = np.where(ranks < n_genes, 1, _STAND_IN_WORTH) / (_RANK_OFFSET + ranks)
        expression = self.expression[genes, None]
        retained = _SHARES * (expression + _HALF_WORTH) / (_SHARES * expression + _HALF_WORTH)
        is_detected = self.fewest_probes[genes, None] <= _SHARES * N_PROBES
        return np.where(is_detected, importance[:, None] * retained, -np.inf)


def _best(surplus: np.ndarray, n_genes: int, n_forced: int) -> np.ndarray:
    """Flag the first ``n_forced`` genes, and those of highest surplus up to ``n_genes`` in all."""
    surplus[:n_forced] = np.inf
    is_taken = np.zeros(len(surplus), dtype=bool)
    is_taken[np.argpartition(-surplus, n_genes - 1)[:n_genes]] = True
    return is_taken


def _priced_panels(worth: np.ndarray, loads: np.ndarray, n_genes: int, n_forced: int) -> list[np.ndarray]:
    """Return the probes of each panel that fits, as the prices settle. ``loads`` are shares of the room."""
    prices = np.full(len(loads), 0.1 * worth[:n_genes, -1].sum() / len(loads))
    panels: list[np.ndarray] = []
    for step in range(1, 3 * _N_PRICE_STEPS):
        surplus = worth - np.outer(prices @ loads, _SHARES)
        probes = (surplus.argmax(1) + 1) * _best(surplus.max(1), n_genes, n_forced)
        totals = loads @ probes / N_PROBES
        if totals.max() <= 1:
            panels.append(probes)
        excess = np.clip(totals / _AIM - 1, -1, 1)
        if step < _N_PRICE_STEPS:
            prices *= np.exp(3 * excess / np.sqrt(step))
        elif totals.max() <= 1:
            break
        else:  # from here on prices only rise, until the panel fits
            prices *= np.where(totals > 1, np.exp(0.05 + excess), 1)
    return panels


def _topped_up(probes: np.ndarray, worth: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """Spend the room that is left, a probe at a time, each where it adds most worth for the room it takes."""
    genes = np.arange(len(probes))
    of_one_probe = loads / N_PROBES
    while True:
        left = np.maximum(1 - of_one_probe @ probes, 1e-12)
        shares_of_left = (of_one_probe / left[:, None]).max(0)
        can_grow = (probes < N_PROBES) & (shares_of_left <= 1)
        if not can_grow.any():
            return probes
        gains = worth[genes, np.minimum(probes, N_PROBES - 1)] - worth[genes, probes - 1]
        probes[np.where(can_grow, gains / (shares_of_left + 1e-12), -1).argmax()] += 1
