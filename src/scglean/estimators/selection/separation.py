"""Greedy separation: add the gene that best separates the pairs of classes that are still confused.

Each pair of classes has a linear discriminant on the genes taken so far. If the two classes lie at
Mahalanobis distance D, it mistakes a share Φ(−D/2) of their cells. The next gene is the one that most
lowers these errors. A near-copy of a taken gene adds little to any D, and a pair that is already apart
has little error to lose, so the search turns to whatever is still missing.

The search runs in rounds. After some dozens of genes, further ones would only fit the discriminants'
noise. A new round therefore forgets the genes taken so far, and finds second markers for the same pairs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from scglean.estimators.selection.class_pairs import NOISE, RIDGE, ClassPairs, halves_of_pairs
from scglean.estimators.selection.greedy import forward_selection
from scglean.estimators.selection.pair_cholesky import PairCholesky

#: The number of genes in one round.
ROUND_SIZE = 64
#: Only so many genes, the best for some pair when taken alone, are weighed at each step.
SHORTLIST_SIZE = 800
#: Of the genes that were chosen beforehand, only so many are taken into account.
_MAX_CHOSEN = 200
#: At least this share of a gene's variance counts as its own, so that a copy never divides by zero.
_MIN_RESIDUAL_SHARE = 1e-3
#: A new round starts from this share of each pair's D², up to a limit, so that close pairs stay first.
_CARRIED_SHARE = 0.25
_MAX_CARRIED = 8
#: When all errors are tiny, they are scaled up until the largest has this logarithm, and none underflows.
_MIN_LARGEST_LOG_ERROR = -3
#: A pair whose error is below this share of the largest adds only rounding to the gains, and is not weighed.
_MIN_ERROR_SHARE = 1e-7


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
    noise: float = NOISE,
    ridge: float = RIDGE,
    enough: float = 0.0,
    rivals: np.ndarray | None = None,
) -> Separation:
    """Order up to ``n_genes`` genes so that the first few, however many, separate the classes well.

    Parameters
    ----------
    values
        The (n_cells, n_candidates) expression, on a log scale. Ties go to the earlier column.
    classes
        Each cell's class, from 0. Cells below 0 are left out. Every class counts alike, whatever
        its size, and at least two must have cells.
    n_genes
        The number of genes to add.
    chosen
        Columns that are already taken. They are not in the result, which adds what they lack.
    merit
        A factor on each gene's gain. A gene of merit 0 is never added.
    batches
        Each cell's batch, from 0. A difference then counts only as far as it holds in every batch.
    noise, ridge
        A constant, and a share of the variance, that are added to each gene's variance within a class.
    enough
        The classes count as apart when no pair's error is above this.
    rivals
        The (n_pairs, 2) classes to tell apart. By default every class is a rival of every other.
    """
    pairs = ClassPairs(values, classes, batches, noise, ridge, rivals)
    chosen = np.asarray(chosen, dtype=np.int64)
    merit = np.ones(values.shape[1]) if merit is None else merit.astype(np.float64)
    merit[chosen] = 0

    # The criterion sees the shortlisted candidates, followed by the chosen genes.
    candidates = pairs.shortlist(np.flatnonzero(merit > 0), max(SHORTLIST_SIZE, 2 * n_genes), merit)
    columns = np.concatenate([candidates, pairs.shortlist(chosen, _MAX_CHOSEN)])
    is_chosen = np.arange(len(columns)) >= len(candidates)
    criterion = PairSeparation(pairs, columns)

    # The most useful chosen genes go in first. Any others compete with the candidates, and are favoured
    # because they cost nothing.
    merit = np.where(is_chosen, 2 * merit.max(), merit[columns])
    for gene in islice(forward_selection(criterion, is_chosen), ROUND_SIZE):
        merit[gene] = 0

    # A long list of chosen genes fills much of a round. It must not be forgotten before the search has
    # found what it lacks, so the round is then twice as long and never ends early.
    has_many_chosen = len(chosen) > ROUND_SIZE // 2
    round_size = 2 * ROUND_SIZE if has_many_chosen else ROUND_SIZE

    order: list[int] = []
    separated_pairs = []
    backs_up = []
    is_first_round = True
    search = forward_selection(criterion, merit)
    while len(order) < min(n_genes, len(candidates)):
        are_apart = criterion.largest_error() < enough
        if criterion.n_genes == round_size or (are_apart and not has_many_chosen):
            criterion.start_new_round()
            is_first_round = False
        gene = next(search)
        if not is_chosen[gene]:
            order.append(columns[gene])
            separated_pairs.append(criterion.last_pair)
            backs_up.append(are_apart or not is_first_round)
    return Separation(
        order=np.array(order, dtype=np.int64),
        pairs=np.array(separated_pairs, dtype=np.int64).reshape(-1, 2),
        backs_up=np.array(backs_up, dtype=bool),
    )


class PairSeparation:
    """The greedy criterion Σ ln(1 + a class's errors against its rivals), summed over the classes.

    The logarithm keeps a class that is confused with many others from counting many times over.

    Adding a gene raises a pair's D² by d² / v. Here d is the gene's difference between the two means and
    v its variance within the classes, both after regression on the genes taken so far. These residuals are
    kept up to date as (n_pairs, n_columns) arrays, so that a step weighs all genes at once.
    """

    def __init__(self, pairs: ClassPairs, columns: np.ndarray) -> None:
        self._pairs = pairs
        self._centred_cells = pairs.centred_cells(columns)
        self._differences, variances = pairs.differences_and_variances(columns)
        self._residual_differences = self._differences.copy()
        self._cholesky = PairCholesky(
            pairs.positions, variances, 2 * ROUND_SIZE, _MIN_RESIDUAL_SHARE * variances
        )
        self._squared_distances = np.zeros(len(pairs.codes), dtype=np.float32)

    @property
    def n_genes(self) -> int:
        """The number of genes added in this round."""
        return self._cholesky.rank

    def largest_error(self) -> float:
        """Return the error of the pair that is most confused."""
        return float(pair_error(self._squared_distances).max())

    def gains(self, merit: np.ndarray) -> np.ndarray:
        """Return ``merit`` times the fall in the criterion that each gene would bring."""
        largest_log_error = float(log_ndtr(-math.sqrt(self._squared_distances.min()) / 2))
        log_factor = max(_MIN_LARGEST_LOG_ERROR - largest_log_error, 0)
        errors = pair_error(self._squared_distances, log_factor)
        self._weighed = np.flatnonzero(errors >= _MIN_ERROR_SHARE * errors.max())

        with_gene = self._residual_differences[self._weighed]
        with_gene **= 2
        with_gene /= self._cholesky.residual_variances[self._weighed]
        with_gene += self._squared_distances[self._weighed, None]
        self._errors_saved = errors[self._weighed, None] - pair_error(with_gene, log_factor)

        class_errors = self._pairs.membership @ errors
        class_errors_saved = self._pairs.membership[:, self._weighed] @ self._errors_saved
        # ln(1 + errors) − ln(1 + errors − saved), in a form that keeps small savings exact.
        class_gains = -np.log1p(-class_errors_saved / (1 + class_errors[:, None]))
        return class_gains.sum(0) * merit

    def add(self, gene: int) -> None:
        """Add the gene to every discriminant. ``last_pair`` is then the (higher, lower) pair helped most."""
        pair = self._weighed[self._errors_saved[:, gene].argmax()]
        first, second = self._pairs.codes[pair]
        self.last_pair = (first, second) if self._differences[pair, gene] >= 0 else (second, first)

        class_covariances = np.array([cells[:, gene] @ cells for cells in self._centred_cells])
        effect_sizes = self._residual_differences[:, [gene]] / self._cholesky.residual_std(gene)
        loadings = self._cholesky.add(gene, halves_of_pairs(class_covariances))
        self._squared_distances += effect_sizes[:, 0] ** 2
        loadings *= effect_sizes
        self._residual_differences -= loadings

    def start_new_round(self) -> None:
        """Forget the genes taken so far, but not which pairs they left close."""
        self._cholesky.reset()
        self._residual_differences = self._differences.copy()
        self._squared_distances = np.minimum(_CARRIED_SHARE * self._squared_distances, _MAX_CARRIED)


def pair_error(squared_distances: np.ndarray, log_factor: float = 0.0) -> np.ndarray:
    """Return Φ(−D/2) from D², times ``exp(log_factor)``.

    This is Börjesson and Sundberg's approximation (within 0.3%): φ(z) / (0.661 z + 0.339 √(z² + 5.51)) at
    z = D/2. SciPy's exact function made a whole panel design 13% to 37% slower with 22 and 31 types.
    """
    denominators = np.sqrt(squared_distances)
    denominators *= 0.661 / 0.339
    denominators += np.sqrt(squared_distances + 4 * 5.51)
    exponents = squared_distances / -8
    exponents += log_factor - math.log(0.339 / 2 * math.sqrt(2 * math.pi))
    np.maximum(exponents, -70, out=exponents)  # lower, errors would be denormal and slow
    errors = np.exp(exponents, out=exponents)
    errors /= denominators
    return errors
