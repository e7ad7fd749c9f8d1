"""Scoring new samples: each by itself, or as a cohort."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import softmax

from scglean._calls.messages import Argument, InputError, Suggestion
from scglean.estimators.selection.confounders import Confounders
from scglean.estimators.signature.discriminant import covariate_log_odds
from scglean.estimators.signature.model import Model

#: A sample may lack genes that hold up to this share of the signature's evidence.
MAX_MISSING_SHARE = 1 / 3
#: Fewer samples do not show a cohort's level and spread.
MIN_COHORT_SIZE = 10
#: A sample is unlike any seen if it lies so many times as far from its nearest class as training samples
#: do. Or its reference genes lie so far off, and keep less than this share of their usual order, if any.
_MAX_FOREIGNNESS = 5.0
_MAX_FOREIGNNESS_OF_PROFILE = 2.0
_MIN_PROFILE_SHARE = 0.5
_MIN_PROFILE = 0.5
#: So is one with a covariate so many standard deviations out, as an age of 999 or in days is.
_MAX_COVARIATE = 10.0
#: Values are upside down if Kendall's tau with the training levels is lower, beyond doubt.
_MAX_REVERSED_CORRELATION = -0.35
_MAX_REVERSED_P_VALUE = 1e-3
#: The evidence of an unknown sample counts this much: its order among others is kept, and no confidence.
_UNKNOWN_WEIGHT = 0.1
_N_MIX_ITERATIONS = 5
#: The estimate of a cohort's mix starts from so many samples of each class.
_PRIOR_SAMPLES = 2


@dataclass(frozen=True)
class Prediction:
    """The scores of some samples."""

    gene_log_odds: np.ndarray  #: (n_samples, n_classes)
    covariate_log_odds: np.ndarray
    foreignness: np.ndarray  #: the distance from the nearest class; about 1 in the training samples
    is_unknown: np.ndarray
    values: np.ndarray  #: (n_samples, n_genes) the signature's genes, normalised and adjusted

    @property
    def probabilities(self) -> np.ndarray:
        return softmax(self.gene_log_odds + self.covariate_log_odds, axis=1)


def missing_share(model: Model, is_missing: np.ndarray) -> np.ndarray:
    """Return the share of the signature's evidence that the flagged genes hold, for each row of flags."""
    weights = model.discriminant.weights
    means = model.discriminant.means
    evidence = np.abs(((weights - weights.mean(axis=0)) * (means - means.mean(axis=0))).sum(axis=0)) + 1e-12
    return is_missing @ evidence / evidence.sum()


def is_upside_down(model: Model, values: np.ndarray) -> bool:
    """Whether the genes that were high in training are low in these rows, as in the Ct values of a qPCR."""
    levels = np.concatenate([model.adjustment.centre, model.typical.reference_means])
    is_measured = ~np.isnan(values).all(axis=0)
    medians = np.nanmedian(values[:, is_measured], axis=0)
    if len(np.unique(medians)) < 3 or levels[is_measured].std() < np.median(model.typical.sd):
        return False
    # Kendall's p-value is exact for a few genes, where Spearman's can be 0.
    correlation, p_value = stats.kendalltau(medians, levels[is_measured])
    return bool(correlation < _MAX_REVERSED_CORRELATION and p_value < _MAX_REVERSED_P_VALUE)


def predict(model: Model, values: np.ndarray, confounders: Confounders) -> Prediction:
    """Score each row by itself. ``values`` are those of the model's ``columns``, with NaN if missing."""
    n_genes = len(model.genes)
    normalised = model.scale(values, values[:, n_genes:])
    adjusted = model.adjustment(normalised[:, :n_genes], confounders)
    is_new_site = ~np.isin(confounders.sites, model.adjustment.sites)
    variance = model.typical.sd**2 + is_new_site[:, None] * model.adjustment.site_variance
    foreignness = _distance_to_nearest_class(model, adjusted, variance)
    is_unknown = foreignness > _MAX_FOREIGNNESS
    if len(model.scale.reference):
        typical = model.typical
        reference = normalised[:, n_genes:]
        distances = _root_mean_square((reference - typical.reference_means) / typical.reference_sd)
        foreignness = np.maximum(foreignness, distances)
        is_unknown |= (distances > _MAX_FOREIGNNESS_OF_PROFILE) & _lacks_the_profile(model, reference)
    return _prediction(model, adjusted, confounders, foreignness, is_unknown)


def predict_cohort(model: Model, values: np.ndarray, confounders: Confounders) -> Prediction:
    """Score rows after giving each gene the training level, and all genes together the training spread.

    The cohort's mix of classes is estimated along the way (Saerens et al. 2002), and its level set for that.
    """
    if len(values) < MIN_COHORT_SIZE:
        raise InputError(
            Argument("adapt", True),
            f" needs cohorts of at least {MIN_COHORT_SIZE} samples, but one has {len(values)}.",
            remedy=("Score each sample by itself, with ", Suggestion("adapt", False), "."),
        )
    departures = values - _known_mean(values, 0)
    spreads = np.sqrt(_known_mean(departures**2, 0))
    varies = spreads > 0
    departures[:, ~varies] = np.nan  # a constant was not measured
    if varies.any():
        explained = (confounders.covariates - confounders.covariates.mean(axis=0)) @ model.adjustment.slopes
        expected = np.sqrt(model.typical.total_sd**2 + explained.var(axis=0))
        departures = departures * np.median(expected[varies] / spreads[varies]) - explained

    means = model.discriminant.means
    mix = np.full(len(means), 1 / len(means))
    for _ in range(_N_MIX_ITERATIONS):
        counts = softmax(model.discriminant(departures + mix @ means), axis=1).sum(axis=0) + _PRIOR_SAMPLES
        mix = counts / counts.sum()
    adjusted = departures + mix @ means
    foreignness = _distance_to_nearest_class(model, adjusted, model.typical.sd**2)
    return _prediction(model, adjusted, confounders, foreignness, foreignness > _MAX_FOREIGNNESS)


def _prediction(
    model: Model,
    adjusted: np.ndarray,
    confounders: Confounders,
    foreignness: np.ndarray,
    is_unknown: np.ndarray,
) -> Prediction:
    is_out_of_range = (np.abs(confounders.covariates) > _MAX_COVARIATE).any(axis=1)
    is_unknown = is_unknown | is_out_of_range | (missing_share(model, np.isnan(adjusted)) > MAX_MISSING_SHARE)
    log_odds = model.discriminant(adjusted) * np.where(is_unknown, _UNKNOWN_WEIGHT, 1)[:, None]
    of_covariates = covariate_log_odds(model.covariate_model, confounders.covariates)
    of_covariates[is_out_of_range] = 0
    return Prediction(log_odds, of_covariates, foreignness, is_unknown, adjusted)


def _distance_to_nearest_class(model: Model, adjusted: np.ndarray, variance: np.ndarray) -> np.ndarray:
    distances = [
        _root_mean_square((adjusted - mean) / np.sqrt(variance)) for mean in model.discriminant.means
    ]
    return np.min(distances, axis=0)


def _lacks_the_profile(model: Model, reference: np.ndarray) -> np.ndarray:
    """Flag the samples whose high and low genes are not the training samples', as in another tissue."""
    profile = model.typical.reference_means - model.typical.reference_means.mean()
    usual = np.sqrt(profile.var() / (profile.var() + np.mean(model.typical.reference_sd**2)))
    if usual < _MIN_PROFILE:
        return np.zeros(len(reference), dtype=bool)
    centred = reference - _known_mean(reference, 1)[:, None]
    correlation = _known_mean(centred * profile, 1) / (_root_mean_square(centred) * profile.std() + 1e-12)
    return correlation < _MIN_PROFILE_SHARE * usual


def _known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    return np.nansum(values, axis) / np.maximum((~np.isnan(values)).sum(axis), 1)


def _root_mean_square(values: np.ndarray) -> np.ndarray:
    return np.sqrt(_known_mean(values**2, 1))
