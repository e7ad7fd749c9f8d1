"""Fitting a signature: normalise, cross-validate to choose its length and to calibrate, and fit on all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.special import softmax

from scglean._calls.arguments import check_count
from scglean._calls.messages import Argument
from scglean._calls.threads import in_parallel, serial_libraries, side_by_side
from scglean._labels.classes import Classes
from scglean._matrix.errors import MatrixError
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import gene_sums, varies
from scglean._scale.preparation import Preparation
from scglean._torch.device import CPU, resolve_device
from scglean.estimators.selection.candidates import canonical_order
from scglean.estimators.selection.confounders import Confounders
from scglean.estimators.selection.variability import by_variability
from scglean.estimators.signature.adjustment import Adjustment
from scglean.estimators.signature.discriminant import (
    Discriminant,
    calibrate,
    covariate_log_odds,
    fit_covariates,
)
from scglean.estimators.signature.model import Model, Scale, Typical
from scglean.estimators.signature.normalisation import choose_reference, mean_quantiles
from scglean.estimators.signature.selection import Ranking, platform_noise, rank_genes

#: The lengths that are tried.
SIZES = (5, 10, 20, 30, 50, 100)
#: A longer list must lower the log loss by more than this.
_LOSS_TOLERANCE = 0.02
#: The values are made dense. Of more than so many, the least variable genes are left out.
_MAX_VALUES = 20_000_000
#: Among bulk counts, a gene with few reads changes more with the protocol: by up to this factor in variance.
_MAX_FAINTNESS = 30.0
#: A smaller fit is mostly Python, which threads only slow down.
_MIN_VALUES_FOR_THREADS = 1_000_000


@dataclass(frozen=True)
class Samples:
    """Labelled samples, as they were read."""

    values: sparse.csr_array
    preparation: Preparation  #: fitted on these samples
    prepared: sparse.csr_array
    classes: Classes
    confounders: Confounders
    folds: np.ndarray  #: the fold in which each is held out
    allowed: np.ndarray  #: flags for the genes that may be selected


@dataclass(frozen=True)
class Training:
    """The models of one set of samples, at several lengths."""

    ranking: Ranking  #: of columns of the samples' values
    models: dict[int, Model]
    n_genes: int  #: the length that was chosen, or asked for
    losses: dict[int, float]  #: the held-out log loss at each length
    out_of_fold: Callable[[], np.ndarray]  #: is put off, since a refit in an evaluation has no use for it

    @property
    def model(self) -> Model:
        return self.models[self.n_genes]

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The (n_samples, n_classes) probabilities, each from a model that was made without the sample."""
        return self.out_of_fold()


@dataclass(frozen=True)
class _Fit:
    """What some normalised samples say of every gene."""

    adjustment: Adjustment
    ranking: Ranking
    discriminants: dict[int, Discriminant]
    covariate_model: np.ndarray
    best: np.ndarray  #: the adjusted values of the best genes, in all samples and not only in these


@serial_libraries()
def train(
    samples: Samples,
    n_genes: int | None,
    device: str,
    rng: np.random.Generator,
    other_sizes: Sequence[int] = (),
) -> Training:
    """Fit a signature of ``n_genes`` or of the best length, and those of any ``other_sizes``."""
    classes = samples.classes.codes
    clustering_device = resolve_device(device, len(classes))
    genes, scale, values = _normalised(samples)
    faintness = _faintness(samples, genes)
    candidates = np.flatnonzero(samples.allowed[genes])
    if not len(candidates):
        remedy = "Widen ", Argument("mask_var"), ", or check the matrix."
        raise MatrixError("has no candidate gene that varies", remedy)
    if n_genes is not None:
        check_count("n_genes", n_genes, maximum=len(candidates), of="candidate genes")
    choices = sorted({min(size, len(candidates)) for size in SIZES}) if n_genes is None else [n_genes]
    sizes = sorted({*choices, *other_sizes})

    def adjusted(adjustment: Adjustment, columns: np.ndarray) -> np.ndarray:
        return adjustment.genes(columns)(values.take(columns, axis=1), samples.confounders)

    def fit(rows: np.ndarray, rng: np.random.Generator) -> _Fit:
        confounders = samples.confounders[rows]
        n_classes = len(samples.classes.names)
        adjustment = Adjustment.fit(values, rows, classes[rows], confounders)
        means, variance = adjustment.moments(values, rows, classes[rows], confounders)
        noise = platform_noise(variance, adjustment.site_variance) * faintness
        ranking = rank_genes(
            lambda columns: adjusted(adjustment, columns)[rows],
            classes[rows],
            means,
            variance,
            noise,
            candidates,
            rng,
            clusters_genes=len(rows) == len(classes),
            device=clustering_device,
        )
        top = ranking.genes[: max(sizes)]
        best = adjusted(adjustment, top)
        discriminants = {
            size: Discriminant.fit(best[rows, :size], classes[rows], n_classes, noise[top[:size]])
            for size in sizes
        }
        return _Fit(
            adjustment,
            ranking,
            discriminants,
            fit_covariates(confounders.covariates, classes[rows], n_classes),
            best,
        )

    folds = [fold for fold in np.unique(samples.folds) if np.ptp(classes[samples.folds != fold])]
    row_sets = [np.arange(len(classes)), *(np.flatnonzero(samples.folds != fold) for fold in folds)]
    generators = [rng, *map(np.random.default_rng, rng.integers(2**31, size=len(folds)))]
    tasks = list(zip(row_sets, generators, strict=True))
    run = in_parallel if values.size >= _MIN_VALUES_FOR_THREADS and clustering_device == CPU else map
    final, *fits = run(lambda task: fit(*task), tasks)

    offsets = np.zeros((len(classes), len(samples.classes.names)))
    log_odds = {size: offsets.copy() for size in sizes}
    for fold, fitted in zip(folds, fits, strict=True):
        test = np.flatnonzero(samples.folds == fold)
        offsets[test] = covariate_log_odds(fitted.covariate_model, samples.confounders.covariates[test])
        for size, discriminant in fitted.discriminants.items():
            log_odds[size][test] = discriminant(fitted.best[test, :size])

    calibrations = {size: calibrate(log_odds[size], offsets, classes) for size in sizes}
    by_column = np.argsort(genes)
    reference = values.take(by_column[np.searchsorted(genes[by_column], scale.reference)], axis=1)
    models = {
        size: _model(final, size, factor, genes, scale, reference, classes)
        for size, (factor, _) in calibrations.items()
    }
    losses = {size: calibrations[size][1] for size in choices}
    return Training(
        Ranking(genes[final.ranking.genes], final.ranking.scores, final.ranking.clusters),
        models,
        _shortest_good(losses),
        losses,
        partial(_out_of_fold, {size: log_odds[size] for size in choices}, offsets, classes, samples.folds),
    )


def _normalised(samples: Samples) -> tuple[np.ndarray, Scale, np.ndarray]:
    """Return the usable genes in canonical order, the scale that they are put on, and their dense values."""
    classes = samples.classes.codes
    preparation = samples.preparation
    prepared = samples.prepared
    known = with_values(samples.values, np.nan_to_num(samples.values.data))
    genes, varies_as_read, varies_as_prepared = side_by_side(
        lambda: canonical_order(known), lambda: varies(known), lambda: varies(prepared)
    )
    is_usable = preparation.usable & varies_as_read & varies_as_prepared
    genes = genes[is_usable[genes]]
    if len(genes) * len(classes) > _MAX_VALUES:
        by_interest = by_variability(prepared[:, genes])
        by_interest = by_interest[np.argsort(~samples.allowed[genes][by_interest], kind="stable")]
        genes = genes[np.sort(by_interest[: _MAX_VALUES // len(classes)])]

    logged = prepared[:, genes]
    reference, dense = side_by_side(
        lambda: choose_reference(logged, classes, samples.confounders.design),
        lambda: samples.values[:, genes].toarray(),
    )
    scale = Scale(
        genes[reference],
        mean_quantiles(logged[:, reference].toarray()),
        preparation.method,
        preparation.zeros_are_missing,
    )
    values = scale(dense, dense.take(reference, axis=1))
    is_missing = np.isnan(values)
    if is_missing.any():
        means = np.nansum(values, axis=0) / np.maximum((~is_missing).sum(axis=0), 1)
        values = np.where(is_missing, means, values).astype(np.float32)
    return genes, scale, values


def _faintness(samples: Samples, genes: np.ndarray) -> np.ndarray:
    """Return how many times fewer reads each gene has than the upper quartile, and at least 1."""
    if samples.preparation.method != "bulk_counts":
        return np.ones(len(genes))
    reads = gene_sums(samples.values, np.nan_to_num(samples.values.data))[genes]
    return np.clip(np.quantile(reads, 0.75) / reads, 1, _MAX_FAINTNESS)


def _model(
    fit: _Fit,
    size: int,
    factor: float,
    genes: np.ndarray,
    scale: Scale,
    reference: np.ndarray,
    classes: np.ndarray,
) -> Model:
    top = fit.ranking.genes[:size]
    discriminant = fit.discriminants[size]
    return Model(
        genes[top],
        scale,
        fit.adjustment.genes(top),
        Discriminant(discriminant.means, factor * discriminant.weights),
        fit.covariate_model,
        Typical.fit(fit.best[:, :size], discriminant.means[classes], reference),
    )


def _shortest_good(losses: dict[int, float]) -> int:
    """Return the smallest length whose loss is nearly the best."""
    return min(size for size, loss in losses.items() if loss <= min(losses.values()) + _LOSS_TOLERANCE)


@serial_libraries()
def _out_of_fold(
    log_odds: dict[int, np.ndarray], offsets: np.ndarray, classes: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Return each fold's probabilities, at the length and with the calibration that the others favour."""
    probabilities = np.empty_like(offsets)
    for fold in np.unique(folds):
        rest = folds != fold
        fits = {size: calibrate(own[rest], offsets[rest], classes[rest]) for size, own in log_odds.items()}
        size = _shortest_good({size: loss for size, (_, loss) in fits.items()})
        probabilities[~rest] = softmax(fits[size][0] * log_odds[size][~rest] + offsets[~rest], axis=1)
    return probabilities
