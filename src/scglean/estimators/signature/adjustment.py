"""Each gene's level in each class, site and covariate, and the values without the last two."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from scglean._matrix.storage import spans
from scglean.estimators.selection.confounders import Confounders, indicators

#: A site with fewer samples does not show a spread or a level of its own that a new platform might share.
MIN_SITE_SIZE = 5
#: A block of so many values stays in a core's cache while several steps work on it.
_BLOCK_VALUES = 2**17
_MIN_BLOCK_ROWS = 32


@dataclass(frozen=True)
class Adjustment:
    """A linear model of every gene. Each array has a column for each gene."""

    sites: np.ndarray  #: the codes of the sites that were seen
    levels: np.ndarray  #: (n_sites, n_genes) in an even mix of the classes
    scales: np.ndarray  #: (n_sites,) each site's spread, relative to the others'
    slopes: np.ndarray  #: (n_covariates, n_genes)
    centre: np.ndarray  #: (n_genes,) the level that an unknown site is taken to have
    site_variance: np.ndarray  #: (n_genes,) how far the sites lie from that

    @classmethod
    def fit(
        cls, values: np.ndarray, rows: np.ndarray, classes: np.ndarray, confounders: Confounders
    ) -> "Adjustment":
        """Fit sites and covariates beside the classes, so that they take none of the classes' signal.

        ``classes`` and ``confounders`` are those of the ``rows`` of ``values``, which alone count.
        """
        sites, places, sizes = np.unique(confounders.sites, return_inverse=True, return_counts=True)
        members = indicators(classes)
        design = confounders.design
        predictors = np.column_stack([design, members - 1 / members.shape[1]])
        weights = np.zeros((design.shape[1], len(values)), dtype=np.float32)
        weights[:, rows] = np.linalg.pinv(predictors)[: design.shape[1]]
        effects = weights @ values
        levels = effects[: len(sites)]
        is_large = sizes >= min(MIN_SITE_SIZE, np.median(sizes[places]))
        scales = np.ones(len(sites))
        if len(sites) > 1:
            mean_squares = np.empty(len(rows))
            for span, block in _blocks(values, rows):
                block -= design[span].astype(np.float32) @ effects
                mean_squares[span] = (block**2).mean(axis=1)
            spreads = np.sqrt(np.bincount(places, mean_squares) / np.maximum(sizes - 1, 1)) + 1e-9
            scales[is_large] = spreads[is_large] / spreads[is_large].mean()
        large = levels[is_large]
        return cls(sites, levels, scales, effects[len(sites) :], large.mean(axis=0), large.var(axis=0))

    def genes(self, columns: np.ndarray) -> "Adjustment":
        """Return the model of these genes alone."""
        levels = self.levels[:, columns]
        slopes = self.slopes[:, columns]
        return Adjustment(
            self.sites, levels, self.scales, slopes, self.centre[columns], self.site_variance[columns]
        )

    def moments(
        self, values: np.ndarray, rows: np.ndarray, classes: np.ndarray, confounders: Confounders
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the adjusted genes' means in each class that occurs, and their variance in the ``rows``."""
        members = indicators(classes).T.astype(np.float32)
        places = self._places(confounders)
        sums = np.zeros((len(members), values.shape[1]))
        squares = np.zeros(values.shape[1])
        first = self(values[rows[:1]], confounders[np.arange(1)])
        for span, block in _blocks(values, rows):
            self._adjust(block, places[span], confounders.covariates[span])
            block -= first  # a constant gene then has no variance at all
            sums += members[:, span] @ block
            squares += np.einsum("ij,ij->j", block, block)
        variance = np.maximum(squares / len(rows) - (sums.sum(axis=0) / len(rows)) ** 2, 0)
        return first + sums / members.sum(axis=1, keepdims=True), variance

    def knowing(self, sites: np.ndarray) -> "Adjustment":
        """Return the model that knows only the sites of these ascending codes, numbered anew from 0."""
        places = np.searchsorted(self.sites, sites)
        return replace(
            self, sites=np.arange(len(sites)), levels=self.levels[places], scales=self.scales[places]
        )

    def __call__(self, values: np.ndarray, confounders: Confounders) -> np.ndarray:
        """Return each sample's departure from what its site and covariates predict."""
        departures = values.astype(np.result_type(values, self.levels), order="C")
        self._adjust(departures, self._places(confounders), confounders.covariates)
        return departures

    def _places(self, confounders: Confounders) -> np.ndarray:
        """Return each sample's place among the sites. That of an unknown site follows the last."""
        places = np.searchsorted(self.sites, confounders.sites)
        places[~np.isin(confounders.sites, self.sites)] = len(self.sites)
        return places

    def _adjust(self, values: np.ndarray, places: np.ndarray, covariates: np.ndarray) -> None:
        is_one_site = np.array_equal(self.levels, self.centre[None])  # which then has the scale 1
        if is_one_site:
            values -= self.centre
        else:
            values -= np.vstack([self.levels, self.centre])[places]
        if covariates.shape[1]:
            values -= np.dot(covariates, self.slopes).astype(np.float32)
        if not is_one_site:
            values /= np.append(self.scales, 1).astype(np.float32)[places, None]


def _blocks(values: np.ndarray, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield a copy of a few of the ``rows`` at a time, with their places among those."""
    for span in spans(len(rows), max(_BLOCK_VALUES // values.shape[1], _MIN_BLOCK_ROWS)):
        yield span, values[rows[span]]
