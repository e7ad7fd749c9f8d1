"""Pairs of classes: how far apart each gene puts them, and how it varies within them."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from scglean._calls.messages import InputError
from scglean._calls.threads import in_parallel
from scglean._matrix.moments import gene_sums, group_means

#: A constant added to each gene's variance within a class. This value suits ``log1p`` counts.
NOISE = 0.1
#: The share by which that variance is raised. A larger one trusts the genes' correlations less.
RIDGE = 0.1
#: All pairs are followed up to this number (35 classes). Above it, each class keeps only some rivals.
_MAX_PAIRS = 600
_MIN_RIVALS = 6
#: A class's covariances are taken from at most so many of its cells.
_MAX_CELLS_PER_CLASS = 400
#: The share of a pair's covariance that comes from all classes, which steadies that of rare ones.
_POOLED_SHARE = 0.5
#: With fewer stored values, threads cost more than they save.
_MIN_VALUES_FOR_THREADS = 500_000


class ClassPairs:
    """The means and covariances from which the linear discriminant of each pair of classes follows.

    The arguments are those of :func:`~scglean.estimators.selection.separation.separating_order`.

    Attributes
    ----------
    codes
        The (n_pairs, 2) classes of each pair.
    membership
        An (n_classes, n_pairs) array that is 1 where the class belongs to the pair.
    positions
        The same as ``codes``, but counting only the classes that have cells.
    """

    def __init__(
        self,
        values: np.ndarray | sparse.csr_array,
        classes: np.ndarray,
        batches: np.ndarray | None,
        noise: float = NOISE,
        ridge: float = RIDGE,
        rivals: np.ndarray | None = None,
    ) -> None:
        self._values = values
        self._classes = classes
        self._noise = noise
        self._ridge = ridge
        self._present = np.unique(classes[classes >= 0])
        n_classes = len(self._present)
        if n_classes < 2:
            raise InputError(f"Separation needs at least two classes, but there are {n_classes}.")

        self._rows = [np.flatnonzero(classes == code) for code in self._present]
        self._means, self._variances = self._moments()
        self._lowest_means, self._highest_means = self._range_of_means(batches)
        if rivals is None:
            standardised_means = self._means / np.sqrt(self._variances.mean(0) + noise + 1e-12)
            self._first, self._second = _choose_pairs(standardised_means)
        else:
            self._first, self._second = np.searchsorted(self._present, rivals.T)

        self.positions = np.column_stack([self._first, self._second])
        self.codes = self._present[self.positions]
        identity = np.eye(n_classes, dtype=np.float32)
        self.membership = identity[:, self._first] + identity[:, self._second]

    def differences_and_variances(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's differences of means and its variances, both (n_pairs, n_columns).

        With batches, a difference is the gap between the two classes' ranges of batch means, and is 0
        where those overlap.
        """
        lowest = self._lowest_means[:, columns]
        highest = self._highest_means[:, columns]
        gap_above = np.maximum(lowest[self._first] - highest[self._second], 0)
        gap_below = np.minimum(highest[self._first] - lowest[self._second], 0)
        variances = self.membership.T @ halves_of_pairs(self._variances[:, columns])
        return gap_above + gap_below, (1 + self._ridge) * variances + self._noise + 1e-12

    def best_squared_distance(self) -> np.ndarray:
        """Return, for each gene, the D² at which it alone puts the pair that it separates best."""
        differences, variances = self.differences_and_variances(np.arange(self._values.shape[1]))
        return (differences**2 / variances).max(0)

    def consistency(self) -> np.ndarray:
        """Return, for each gene, the share of its squared differences that holds in every batch."""
        differences, _ = self.differences_and_variances(np.arange(self._values.shape[1]))
        in_every_batch = (differences**2).sum(0)
        overall = ((self._means[self._first] - self._means[self._second]) ** 2).sum(0)
        return np.minimum((in_every_batch + 1e-6) / (overall + 1e-6), 1)

    def shortlist(self, columns: np.ndarray, n_kept: int, merit: np.ndarray | None = None) -> np.ndarray:
        """Keep ``n_kept`` of ``columns``: each pair's best gene, then each pair's second best, and so on."""
        if len(columns) <= n_kept:
            return columns
        differences, variances = self.differences_and_variances(columns)
        scores = differences**2 / variances
        if merit is not None:
            scores *= merit[columns].astype(np.float32)
        best = np.argpartition(-scores, n_kept - 1, axis=1)[:, :n_kept]
        by_score = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1)
        in_turns = np.take_along_axis(best, by_score, axis=1).T.ravel()
        _, first_mentions = np.unique(in_turns, return_index=True)
        kept = in_turns[np.sort(first_mentions)[:n_kept]]
        return columns[np.sort(kept)]

    def centred_cells(self, columns: np.ndarray) -> list[np.ndarray]:
        """Return, for each class, an (n_cells, n_columns) matrix A whose AᵀA is its covariance.

        The correlations come from evenly spaced cells, and the variances from all.
        """

        def of_class(position: int) -> np.ndarray:
            rows = self._rows[position]
            n_rows = min(len(rows), _MAX_CELLS_PER_CLASS)
            cells = self._values[rows[np.linspace(0, len(rows) - 1, n_rows).astype(int)]][:, columns]
            if isinstance(cells, sparse.csr_array):
                cells = cells.toarray()
            cells = cells.astype(np.float32, copy=False)
            cells -= cells.mean(0)
            sums_of_squares = np.maximum(np.einsum("ij,ij->j", cells, cells), 1e-6)
            cells *= np.sqrt(self._variances[position, columns] / sums_of_squares)
            return cells

        return self._for_each_class(of_class)

    def _for_each_class(self, function: Callable[[int], np.ndarray]) -> list[np.ndarray]:
        run = in_parallel if self._values.size >= _MIN_VALUES_FOR_THREADS else map
        return list(run(function, range(len(self._present))))

    def _range_of_means(self, batches: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's lowest and highest mean in any batch, forgiving two standard errors."""
        if batches is None:
            return self._means, self._means
        lowest = self._means.copy()
        highest = self._means.copy()
        for batch in np.unique(batches):
            rows = np.flatnonzero(batches == batch)
            sizes = (self._classes[rows, None] == self._present).sum(0)[:, None]
            means = group_means(self._values[rows], self._classes[rows], self._present[-1] + 1)
            means = means[self._present].astype(np.float32)
            standard_errors = np.sqrt(self._variances / np.maximum(sizes, 1))
            margin = np.where(sizes > 0, 2 * standard_errors, np.inf)
            np.minimum(lowest, means + margin, out=lowest)
            np.maximum(highest, means - margin, out=highest)
        return lowest, highest

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The classes are taken one by one, since one fits in a core's cache."""

        def of_class(position: int) -> np.ndarray:
            cells = self._values[self._rows[position]]
            if isinstance(cells, np.ndarray):
                return np.array([cells.mean(0, dtype=np.float64), cells.var(0, dtype=np.float64)])
            means = gene_sums(cells, cells.data) / cells.shape[0]
            squares = gene_sums(cells, cells.data, squared=True) / cells.shape[0]
            return np.array([means, np.maximum(squares - means**2, 0)])

        moments = np.stack(self._for_each_class(of_class), axis=1)
        means, variances = moments.astype(np.float32)
        return means, variances


def halves_of_pairs(covariances: np.ndarray) -> np.ndarray:
    """Turn (n_classes, n_genes) covariances into what each class adds to the covariances of its pairs."""
    return (1 - _POOLED_SHARE) / 2 * covariances + _POOLED_SHARE / 2 * covariances.mean(0)


def _choose_pairs(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the second class of each pair to follow, from (n_classes, n_genes) means.

    If there are too many pairs, each class keeps its nearest rivals and ever fewer of the distant ones.
    """
    n_classes = len(means)
    if n_classes * (n_classes - 1) // 2 <= _MAX_PAIRS:
        return np.triu_indices(n_classes, 1)
    squared_norms = (means**2).sum(1)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * means @ means.T
    by_distance = np.argsort(squared_distances, axis=1, kind="stable")
    n_rivals = max(_MIN_RIVALS, _MAX_PAIRS // n_classes)
    ranks = np.geomspace(1, n_classes - 1, n_rivals).round().astype(int)
    is_rival = np.zeros((n_classes, n_classes), dtype=bool)
    np.put_along_axis(is_rival, by_distance[:, ranks], True, axis=1)
    first, second = np.nonzero(np.triu(is_rival | is_rival.T, 1))
    return first, second
