"""Pairs of classes: how far apart each gene puts them, and how it varies within them."""

import numpy as np
from scipy import sparse

from scglean._matrix.moments import group_moments

#: Pairs that are followed. With more than 35 classes, each keeps its nearest rivals and some others.
MAX_PAIRS = 600
#: Cells of a class that its covariances are taken from.
CELLS_PER_CLASS = 400
#: Share of a pair's covariance that comes from all classes, which steadies that of rare ones.
POOLED = 0.5


class ClassPairs:
    """The moments behind :func:`~scglean.estimators.selection.separation.separating_order`."""

    def __init__(
        self,
        values: np.ndarray | sparse.csr_array,
        classes: np.ndarray,
        batches: np.ndarray | None,
        noise: float,
        ridge: float,
    ) -> None:
        self.values, self.classes, self.noise, self.ridge = values, classes, noise, ridge
        self.present = np.unique(classes[classes >= 0])
        if len(self.present) < 2:
            raise ValueError(f"Separation needs at least two classes, but there are {len(self.present)}.")
        self.means, self.variances = _moments(values, classes, self.present)
        self.first, self.second = _rivals(self.means / np.sqrt(self.variances.mean(0) + noise + 1e-12))
        self.ends = self.present[np.column_stack([self.first, self.second])]
        own = np.eye(len(self.present), dtype=np.float32)
        self.membership = own[:, self.first] + own[:, self.second]  #: (n_classes, n_pairs)
        self.mixture = self.membership.T * ((1 - POOLED) / 2) + POOLED / len(own)
        self.lowest, self.highest = (self.means, self.means) if batches is None else self._extremes(batches)

    def contrast(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n_pairs, n_columns) differences of the means, and variances."""
        lowest, highest = self.lowest[:, columns], self.highest[:, columns]
        above, below = lowest[self.first] - highest[self.second], highest[self.first] - lowest[self.second]
        variance = (1 + self.ridge) * (self.mixture @ self.variances[:, columns]) + self.noise + 1e-12
        return np.maximum(above, 0) + np.minimum(below, 0), variance

    def strength(self) -> np.ndarray:
        """(n_genes,) the squared distance at which each gene alone puts its best pair."""
        difference, variance = self.contrast(np.arange(self.means.shape[1]))
        return (difference**2 / variance).max(0)

    def consistency(self) -> np.ndarray:
        """(n_genes,) the share of each gene's squared differences that holds in every batch."""
        held = (self.contrast(np.arange(self.means.shape[1]))[0] ** 2).sum(0)
        pooled = ((self.means[self.first] - self.means[self.second]) ** 2).sum(0)
        return np.minimum((held + 1e-6) / (pooled + 1e-6), 1)

    def shortlist(self, columns: np.ndarray, n_kept: int, merit: np.ndarray | None = None) -> np.ndarray:
        """Of ``columns``, each pair's best gene, then each pair's second best, and so on."""
        if len(columns) <= n_kept:
            return columns
        difference, variance = self.contrast(columns)
        score = difference**2 / variance * (1 if merit is None else merit[columns].astype(np.float32))
        best = np.argpartition(-score, n_kept - 1, axis=1)[:, :n_kept]
        turns = np.take_along_axis(best, np.argsort(-np.take_along_axis(score, best, 1), axis=1), 1).T.ravel()
        firsts = np.sort(np.unique(turns, return_index=True)[1])
        return columns[np.sort(turns[firsts[:n_kept]])]

    def deviations(self, columns: np.ndarray) -> list[np.ndarray]:
        """For each class, a matrix A whose AᵀA is its covariance, from evenly spaced cells."""
        blocks = []
        for label, variance in zip(self.present, self.variances[:, columns], strict=True):
            rows = np.flatnonzero(self.classes == label)
            rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), CELLS_PER_CLASS)).astype(int)]
            cells = self.values[rows][:, columns]
            cells = np.array(cells.toarray() if isinstance(cells, sparse.csr_array) else cells, np.float32)
            cells -= cells.mean(0)
            blocks.append(cells * np.sqrt(variance / np.maximum((cells**2).sum(0), 1e-6)))
        return blocks

    def _extremes(self, batches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each class's lowest and highest mean in any batch, forgiving two standard errors."""
        lowest, highest = self.means.copy(), self.means.copy()
        for batch in np.unique(batches):
            rows = np.flatnonzero(batches == batch)
            sizes = (self.classes[rows, None] == self.present).sum(0)[:, None]
            means, _ = _moments(self.values[rows], self.classes[rows], self.present)
            slack = np.where(sizes > 0, 2 * np.sqrt(self.variances / np.maximum(sizes, 1)), np.inf)
            np.minimum(lowest, means + slack, out=lowest)
            np.maximum(highest, means - slack, out=highest)
        return lowest, highest


def _moments(
    values: np.ndarray | sparse.csr_array, classes: np.ndarray, present: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means, variances = group_moments(values, classes, present[-1] + 1)
    return means[present].astype(np.float32), variances[present].astype(np.float32)


def _rivals(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_classes = len(means)
    if n_classes * (n_classes - 1) // 2 <= MAX_PAIRS:
        return np.triu_indices(n_classes, 1)
    lengths = (means**2).sum(1)
    by_distance = np.argsort(lengths[:, None] + lengths - 2 * means @ means.T, axis=1, kind="stable")
    places = np.geomspace(1, n_classes - 1, max(6, MAX_PAIRS // n_classes)).round().astype(int)
    rivals = np.zeros((n_classes, n_classes), dtype=bool)
    np.put_along_axis(rivals, by_distance[:, places], True, axis=1)
    first, second = np.nonzero(np.triu(rivals | rivals.T, 1))
    return first, second
