"""Genes that can do the job of one whose probe fails."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from scglean._matrix.moments import group_moments, mean_and_variance
from scglean.estimators.panel.picks import MIN_STATE_SIZE, STATES, Job, Pick
from scglean.estimators.panel.reference import Reference
from scglean.estimators.selection.class_pairs import NOISE

_MAX_SUBSTITUTES = 3
#: A substitute parts the gene's two groups by at least this share of the gene's own distance,
_MIN_SHARE_OF_DISTANCE = 1 / 3
#: and by at least so many standard errors.
_MIN_STANDARD_ERRORS = 3
#: One for a gene of variation correlates at least so well with it, within the type.
_MIN_CORRELATION = 0.25
#: The job of a gene that no search picked is not known, so its substitute must follow it over all the types.
_MIN_LIKENESS = 0.9
#: For each pair, only so many of the genes that part it best are weighed.
_N_WEIGHED = 50


def find_substitutes(cells: Reference, picks: Sequence[Pick], is_spare: np.ndarray) -> list[np.ndarray]:
    """Return, for each pick, the few columns flagged in ``is_spare`` that do its job best."""
    places_of_job = defaultdict(list)
    for place, pick in enumerate(picks):
        places_of_job[pick.job or _own_job(cells, pick.gene)].append(place)
    groups = {level: _Groups(cells, level) for level in {job.level for job in places_of_job}}
    genes = np.array([pick.gene for pick in picks], dtype=np.int64)
    spare = np.flatnonzero(is_spare)

    substitutes = [spare[:0]] * len(picks)
    for job, places in places_of_job.items():
        search = groups[job.level].correlated if job.higher == job.lower else groups[job.level].parting
        columns, scores = search(job, genes[places], spare)
        for place, row in zip(places, scores, strict=True):
            if picks[place].job is None:
                row *= groups[job.level].are_alike(genes[place], columns)
            able = np.flatnonzero(row > 0)
            substitutes[place] = columns[able[np.argsort(-row[able], kind="stable")[:_MAX_SUBSTITUTES]]]
    return substitutes


def _own_job(cells: Reference, gene: int) -> Job:
    """A gene that no search picked is taken to part its highest type from a middling one."""
    by_expression = np.argsort(cells.moments[0][:, gene], kind="stable")
    names = cells.classes.names
    middling = by_expression[(len(names) - 1) // 2]
    return Job(len(cells.labels.levels) - 1, names[by_expression[-1]], names[middling])


class _Groups:
    """The types of one level, or the states. Both searches return columns and their scores for each gene."""

    def __init__(self, cells: Reference, level: int) -> None:
        self._values = cells.log_normalised
        self._names: list[str | int]
        if level == STATES:
            self._codes = cells.labels.states(MIN_STATE_SIZE).codes
            self._names = list(range(self._codes.max() + 1))
        else:
            self._codes = cells.labels.levels[level].codes
            self._names = list(cells.labels.levels[level].names)
        self._sizes = np.bincount(self._codes[self._codes >= 0], minlength=len(self._names))
        is_finest = level == len(cells.labels.levels) - 1
        moments = cells.moments if is_finest else group_moments(self._values, self._codes, len(self._names))
        self._means, self._variances = moments
        centred = self._means - self._means.mean(0)
        self._profiles = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)

    def parting(self, job: Job, genes: np.ndarray, spare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score by the distance between the two groups, times the likeness of the means over all groups."""
        pair = [self._names.index(job.higher), self._names.index(job.lower)]
        differences = self._means[pair[0]] - self._means[pair[1]]
        distances = differences / np.sqrt(self._variances[pair].mean(0) + NOISE)
        standard_errors = np.sqrt((1 / self._sizes[pair]) @ self._variances[pair])
        sure = spare[differences[spare] > _MIN_STANDARD_ERRORS * standard_errors[spare]]
        columns = sure[np.argsort(-distances[sure], kind="stable")[:_N_WEIGHED]]
        likeness = 1 + self._profiles[:, genes].T @ self._profiles[:, columns]
        is_able = distances[columns] >= _MIN_SHARE_OF_DISTANCE * distances[genes, None]
        return columns, distances[columns] * likeness * is_able

    def are_alike(self, gene: int, columns: np.ndarray) -> np.ndarray:
        """Flag the columns whose means rise and fall with the gene's, if it differs between groups at all."""
        squared_errors = self._variances[:, gene] / np.maximum(self._sizes, 1)
        differs = np.ptp(self._means[:, gene]) > _MIN_STANDARD_ERRORS * np.sqrt(2 * squared_errors.max())
        likeness = self._profiles[:, gene] @ self._profiles[:, columns]
        return (differs & (likeness >= _MIN_LIKENESS)) | (len(self._names) == 1)

    def correlated(self, job: Job, genes: np.ndarray, spare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score by the correlation among the cells of the type."""
        values = self._values[np.flatnonzero(self._codes == self._names.index(job.higher))]
        n_cells = values.shape[0]
        means, variances = mean_and_variance(values)
        stds = np.sqrt(variances + 1e-3)
        standardised = ((values[:, genes].toarray() - means[genes]) / stds[genes]).astype(np.float32)
        correlations = (values.T @ standardised)[spare].T / (n_cells * stds[spare])
        # Among thousands of genes, chance alone reaches about four standard errors.
        least = max(_MIN_CORRELATION, 4 / np.sqrt(n_cells))
        return spare, correlations * (correlations >= least)
