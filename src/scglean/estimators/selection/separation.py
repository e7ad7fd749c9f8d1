"""Greedy selection: add the gene that best separates the pairs of classes still most confused.

Each pair of classes has a linear discriminant on the genes taken so far, at Mahalanobis distance
D, and so an error of Φ(−D/2). The next gene is the one that most lowers the classes' errors.
A near-copy of a taken gene adds little to any D, and a pair already apart has little to lose.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scglean.estimators.selection.class_pairs import ClassPairs

#: Genes in one round. Later genes would only fit the discriminants' noise, so the next round
#: starts afresh, and finds second markers for what the first round's genes separate.
ROUND = 64
#: Genes that are weighed at each step, of those best for some pair when taken alone.
SHORTLIST = 800


@dataclass(frozen=True)
class Separation:
    """The genes added, best first."""

    order: np.ndarray  #: (n_genes,) columns
    pairs: np.ndarray  #: (n_genes, 2) the classes that each did most to separate: (higher, lower)
    backs_up: np.ndarray  #: (n_genes,) added when the classes were already apart, or in a later round


def separating_order(
    values: np.ndarray | sparse.csr_array,
    classes: np.ndarray,
    n_genes: int,
    *,
    chosen: Sequence[int] | np.ndarray = (),
    merit: np.ndarray | None = None,
    batches: np.ndarray | None = None,
    noise: float = 0.1,
    ridge: float = 0.1,
    enough: float = 0.0,
) -> Separation:
    """Order up to ``n_genes`` genes so that every head of the list separates the classes well.

    Parameters
    ----------
    values
        (n_cells, n_candidates) on a log scale. Ties go to the earlier column.
    classes
        Each cell's class, from 0; cells below 0 are left out. Every class counts alike, whatever
        its size, and at least two must have cells.
    chosen
        Columns that are already taken. They are not in the result, which adds what they lack.
    merit
        A factor on each gene's gain. A gene of merit 0 is never added.
    batches
        Each cell's batch, from 0. A difference then counts only as far as it holds in every batch.
    noise, ridge
        Added to each gene's variance within a class: a constant, and a share of that variance.
        The constant suits ``log1p`` counts. A larger ridge trusts the genes' correlations less.
    enough
        A round ends early when no pair's error is above this.
    """
    pairs = ClassPairs(values, classes, batches, noise, ridge)
    chosen = np.asarray(chosen, dtype=np.int64)
    merit = np.ones(values.shape[1]) if merit is None else merit.astype(np.float64)
    merit[chosen] = 0
    free = pairs.shortlist(np.flatnonzero(merit > 0), max(SHORTLIST, 2 * n_genes), merit)
    columns = np.concatenate([free, pairs.shortlist(chosen, SHORTLIST // 4)])
    state, is_free = _Discriminants(pairs, columns), np.arange(len(columns)) < len(free)
    waiting = np.ones(len(columns), dtype=bool)
    for _ in range(min(len(chosen), ROUND)):  # of a long list, the most useful come first
        waiting[state.add_best(waiting & ~is_free, 1.0)[0]] = False
    merit = np.where(is_free, merit[columns], 2 * merit.max())  # the others cost nothing
    few_chosen, fresh = len(chosen) <= ROUND // 2, False
    added: list[tuple[int, int, int, bool]] = []
    while len(added) < min(n_genes, len(free)):
        apart = bool(np.exp(log_error(state.distance).max()) < enough)
        if state.n_taken == (ROUND if few_chosen else 2 * ROUND) or (apart and few_chosen):
            state.start_round()
            fresh = True
        gene, higher, lower = state.add_best(waiting, merit)
        waiting[gene] = False
        if is_free[gene]:
            added.append((columns[gene], higher, lower, fresh or apart))
    table = np.array(added, dtype=np.int64).reshape(-1, 4)
    return Separation(table[:, 0], table[:, 1:3], table[:, 3] > 0)


def log_error(distance: np.ndarray) -> np.ndarray:
    """ln Φ(−D/2) from D², by Börjesson and Sundberg's approximation (within 0.3% of the error)."""
    z = np.sqrt(distance) / 2
    return -distance / 8 - np.log(0.661 * z + 0.339 * np.sqrt(distance / 4 + 5.51)) - 0.9189


class _Discriminants:
    """For each pair, every gene's difference and variance that the taken genes leave unexplained."""

    def __init__(self, pairs: ClassPairs, columns: np.ndarray) -> None:
        self.pairs, self.columns = pairs, columns
        self.deviations = pairs.deviations(columns)
        self.distance = np.zeros(len(pairs.ends), dtype=np.float32)
        self.factor = np.empty((len(pairs.ends), 2 * ROUND, len(columns)), dtype=np.float32)
        self.start_round()

    def start_round(self) -> None:
        self.difference, self.variance = self.pairs.contrast(self.columns)
        self.first_difference, self.least_variance = self.difference.copy(), 1e-3 * self.variance
        self.distance = np.minimum(self.distance / 4, 8)  # the pairs that stayed close keep their claim
        self.n_taken = 0

    def add_best(self, waiting: np.ndarray, merit: np.ndarray | float) -> tuple[int, int, int]:
        """Take the best waiting gene. Returns it, and the pair that it helped most."""
        now = log_error(self.distance)
        after = log_error(self.distance[:, None] + self.difference**2 / self.variance)
        # Errors are scaled up when all are small, so that the closest pair never underflows.
        shift = min(now.max() + 3, 0)
        errors, saved = np.exp(now - shift), np.exp(now - shift)[:, None] - np.exp(after - shift)
        # A class's loss is ln(1 + its errors): to be confused with many is not many times worse.
        odds = 1 + self.pairs.membership @ errors
        gain = -np.log1p(-(self.pairs.membership @ saved) / odds[:, None]).sum(0)
        gene = int(np.where(waiting, gain * merit, -np.inf).argmax())
        pair = int(saved[:, gene].argmax())
        self._condition_on(gene)
        first, second = self.pairs.ends[pair]
        return (gene, first, second) if self.first_difference[pair, gene] >= 0 else (gene, second, first)

    def _condition_on(self, gene: int) -> None:
        """One step of a Cholesky factorisation of every pair's covariance."""
        taken, spread = self.factor[:, : self.n_taken], np.sqrt(self.variance[:, [gene]])
        covariance = self.pairs.mixture @ np.array([cells[:, gene] @ cells for cells in self.deviations])
        column = (covariance - (taken[:, None, :, gene] @ taken)[:, 0]) / spread
        step = self.difference[:, [gene]] / spread
        self.factor[:, self.n_taken] = column
        self.n_taken += 1
        self.distance += step[:, 0] ** 2
        self.difference -= step * column
        self.variance = np.maximum(self.variance - column**2, self.least_variance)
