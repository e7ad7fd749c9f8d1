"""The model that labels a cell, fitted on samples of the reference and the query."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from scglean.estimators.annotation.discriminants import (
    Discriminant,
    query_discriminant,
    reference_discriminant,
    reference_trust,
)
from scglean.estimators.annotation.foreignness import (
    MAX_FOREIGNNESS,
    chance_of_no_markers,
    foreignness_of,
    split_into_states,
)
from scglean.estimators.annotation.matching import match_types
from scglean.estimators.annotation.neighbourhoods import Neighbourhoods
from scglean.estimators.annotation.profiles import ReferenceTypes, Standardiser, gene_weights, root_shares
from scglean.estimators.annotation.resemblance import covariation_agreement, relative_contrast

_N_SELF_TRAININGS = 2
#: The three kinds of evidence overlap, so their sum is divided by a temperature. The constants here are
#: those that brought confidence nearest to accuracy on real pairs.
_BASE_TEMPERATURE = 2
_TEMPERATURE_PER_TRUST = 3
#: Times the spillover, this share of the cells look surely like a type that they are not, as when a cell's
#: outline takes in its neighbour.
_MISLEADING_PER_SPILLOVER = 0.25


@dataclass(frozen=True)
class Classifier:
    """Adds up what a cell's neighbourhoods, the reference's classifier and the query's own say of it."""

    types: ReferenceTypes
    standardiser: Standardiser
    neighbourhoods: Neighbourhoods
    #: (n_neighbourhoods, n_types + 1) the log odds of each type, and last the foreignness
    by_neighbourhood: np.ndarray
    by_reference: Discriminant
    by_query: Discriminant
    #: (n_types, n_types) shares a type's probability with those that are alike. The query would otherwise
    #: train itself to be sure of one of them.
    sharing: np.ndarray
    trust: float  #: the weight of ``by_reference``
    mix: np.ndarray  #: (n_types,) the proportions in the query
    resemblance: float  #: 1 if the query shows the types as the reference does, and 0 if not at all

    def __call__(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the cells' (n_cells, n_types) probabilities and their foreignness."""
        z_scores = self.standardiser(counts)
        pooled = self.neighbourhoods.memberships(z_scores) @ self.by_neighbourhood
        log_odds = pooled[:, :-1] + self.by_reference(z_scores) + self.by_query(normalize(z_scores))
        temperature = _BASE_TEMPERATURE + _TEMPERATURE_PER_TRUST * self.trust
        probabilities = softmax(log_odds / np.float32(temperature), axis=1) @ self.sharing
        # What a cell's few counts explain of its lack of markers is doubt, and not foreignness.
        shortfall = pooled[:, -1]
        explained = shortfall * chance_of_no_markers(counts.sum(axis=1))
        probabilities += (shortfall * explained)[:, None] * (self.mix.astype(np.float32) - probabilities)
        return probabilities, shortfall - explained

    def allow_for_misleading_cells(self, probabilities: np.ndarray, spillover: float) -> None:
        """Move a share of each cell's probability to the query's proportions, in place."""
        share = _MISLEADING_PER_SPILLOVER * float(np.nan_to_num(spillover))
        probabilities *= 1 - share
        probabilities += (share * self.mix).astype(np.float32)


def fit_classifier(
    reference: np.ndarray, reference_types: np.ndarray, query: np.ndarray, rng: np.random.Generator
) -> Classifier:
    """Fit to dense counts of the same genes on both sides, in which no cell is empty."""
    reference_profiles = root_shares(reference, gene_weights(reference))
    types = ReferenceTypes.of(reference, reference_profiles, reference_types)
    reference_z_scores = types.standardised(reference_profiles).astype(np.float32)
    standardiser = Standardiser.of(query)
    z_scores = standardiser(query)

    neighbourhoods = Neighbourhoods.of(z_scores, rng)
    match = match_types(neighbourhoods, types)
    trust = reference_trust(normalize(query, norm="l1").mean(axis=0), match.mix @ types.shares)
    is_present = np.isin(np.arange(len(types.sizes)), match.log_odds.argmax(axis=1))
    pooled_means, pooled_variances = neighbourhoods.pooled_moments()
    populations = standardiser.profiles(pooled_means), pooled_variances * standardiser.deviation**2
    cell_states, state_types = split_into_states(reference_z_scores, reference_types, rng)
    states = ReferenceTypes.of(reference, reference_profiles, cell_states)
    foreignness = foreignness_of(*populations, states, is_present[state_types], likeness=trust / (1 + trust))
    by_neighbourhood = np.column_stack([match.log_odds, foreignness]).astype(np.float32)
    pooled = neighbourhoods.memberships(z_scores) @ by_neighbourhood

    residuals = reference_z_scores - types.standardised(types.means).astype(np.float32)[reference_types]
    by_reference = reference_discriminant(residuals, types, match.mix, trust)
    by_query, labels = _self_train(normalize(z_scores), pooled[:, :-1] + by_reference(z_scores))

    labels[pooled[:, -1] > MAX_FOREIGNNESS] = -1
    contrast = relative_contrast(standardiser.profiles(z_scores), labels, types)
    cell_weights = (types.usual_mix / types.sizes)[reference_types]
    agreement = covariation_agreement(z_scores, reference_z_scores, cell_weights)
    resemblance = float(np.sqrt(np.clip(contrast, 0, 1) * np.clip(agreement, 0, 1)))
    return Classifier(
        types,
        standardiser,
        neighbourhoods,
        by_neighbourhood,
        by_reference,
        by_query,
        normalize(types.are_alike(), norm="l1").astype(np.float32),
        trust,
        match.mix,
        resemblance,
    )


def _self_train(points: np.ndarray, first_log_odds: np.ndarray) -> tuple[Discriminant, np.ndarray]:
    """Return the query's own classifier and the labels with it. The first evidence always keeps its vote."""
    scatter = points.T @ points
    log_odds = first_log_odds
    for _ in range(_N_SELF_TRAININGS):
        by_query = query_discriminant(points, scatter, softmax(log_odds, axis=1))
        log_odds = first_log_odds + by_query(points)
    return by_query, log_odds.argmax(axis=1)
