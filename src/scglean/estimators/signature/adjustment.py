"""Each gene's level in each class, site and covariate, and the values without the last two."""

from dataclasses import dataclass

import numpy as np

from scglean.estimators.selection.confounders import Confounders, indicators

#: A site with fewer samples does not show a spread or a level of its own that a new platform might share.
_MIN_SITE_SIZE = 5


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
    def fit(cls, values: np.ndarray, classes: np.ndarray, confounders: Confounders) -> "Adjustment":
        """Fit sites and covariates beside the classes, so that they take none of the classes' signal."""
        sites, places, sizes = np.unique(confounders.sites, return_inverse=True, return_counts=True)
        members = indicators(classes)
        design = confounders.design
        predictors = np.column_stack([design, members - 1 / members.shape[1]])
        effects = np.linalg.pinv(predictors).astype(np.float32)[: design.shape[1]] @ values
        levels = effects[: len(sites)]
        squares = np.bincount(places, ((values - design.astype(np.float32) @ effects) ** 2).mean(axis=1))
        is_large = sizes >= min(_MIN_SITE_SIZE, sizes.max())
        spreads = np.sqrt(squares / np.maximum(sizes - 1, 1)) + 1e-9
        scales = np.where(is_large, spreads / spreads[is_large].mean(), 1)
        large = levels[is_large]
        return cls(sites, levels, scales, effects[len(sites) :], large.mean(axis=0), large.var(axis=0))

    def genes(self, columns: np.ndarray) -> "Adjustment":
        """Return the model of these genes alone."""
        levels = self.levels[:, columns]
        slopes = self.slopes[:, columns]
        return Adjustment(
            self.sites, levels, self.scales, slopes, self.centre[columns], self.site_variance[columns]
        )

    def __call__(self, values: np.ndarray, confounders: Confounders) -> np.ndarray:
        """Return each sample's departure from what its site and covariates predict."""
        places = np.searchsorted(self.sites, confounders.sites)
        places[~np.isin(confounders.sites, self.sites)] = len(self.sites)
        departures = values - np.vstack([self.levels, self.centre])[places]
        if confounders.has_covariates:
            departures -= (confounders.covariates @ self.slopes).astype(np.float32)
        return departures / np.append(self.scales, 1).astype(np.float32)[places, None]
