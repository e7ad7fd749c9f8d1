"""Which batches differ by a batch effect, and not only by the cells that they hold.

One population in each of two batches says nothing: their difference may be the batch's or the cell
type's. Two do. If they differ from each other in the same way in both batches (the contrast), and both
lie in the same direction from one batch to the other (the offset), then they are the same two populations,
and what moved them is the batch. Such batches are linked, and only linked batches are corrected.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from scglean._calls.threads import serial_libraries
from scglean._matrix.cells import Cells
from scglean._matrix.moments import varies
from scglean.estimators.clustering.batch_populations import Populations, find_populations, squared_distances

logger = logging.getLogger(__name__)

#: The least cosines between the two contrasts and between the two offsets, and the least sum of both.
#: Shallow protocols give as little as 0.65 for the contrasts, and donors 0.3 for the offsets.
MIN_CONTRAST_COSINE = 0.6
MIN_OFFSET_COSINE = 0.2
MIN_COSINE_SUM = 1.1
#: A common offset whose square is under this share of the contrast's needs no correction.
MIN_OFFSET = 0.003
#: Above this share, both cosines must be nearly 1. Different types often have a lesser axis in common,
#: such as the cell cycle, stress or the donor, but not exactly. A strong stimulus reaches a share of 1.
FAR_OFFSET = 1.1
MIN_COSINE_IF_FAR = 0.95
#: A batch is compared with so many of the largest batches, and as many of those most like it.
N_PARTNERS = 10


@dataclass(frozen=True)
class BatchLinks:
    """What is to be corrected."""

    #: Each training cell's batch, as the fit is to see it. The largest batch of every group and all
    #: uncorrected batches share the code 0, so that the differences among them count as biology.
    codes: np.ndarray
    groups: np.ndarray  #: each training cell's group of linked batches, or -1 if its batch has no link
    linked: list[list[str]]  #: the names of each group's batches
    uncorrected: list[str]  #: the names of the other batches; empty if there is only one batch


def link_batches(cells: Cells, names: np.ndarray) -> BatchLinks:
    """Group the batches that share populations. ``cells.batches`` index ``names``, and may skip some."""
    present, batches, sizes = np.unique(cells.batches, return_inverse=True, return_counts=True)
    by_size = np.argsort(-sizes, kind="stable")
    group_of = np.arange(len(present))
    if len(present) > 1 and varies(cells.counts).any():
        with serial_libraries():
            group_of = _connected_groups(find_populations(replace(cells, batches=batches)), by_size)

    largest = by_size[np.unique(group_of[by_size], return_index=True)[1]]
    has_own_code = ~np.isin(np.arange(len(present)), largest)
    code_of = np.cumsum(has_own_code) * has_own_code
    group_of = np.where(np.bincount(group_of)[group_of] > 1, group_of, -1)
    linked = sorted(
        names[present[group_of == group]].tolist() for group in np.unique(group_of[group_of >= 0])
    )
    uncorrected = np.delete(names, present[group_of >= 0]).tolist() if len(names) > 1 else []
    for group in linked:
        logger.info("Correcting batches that share populations: %s.", ", ".join(group))
    if uncorrected:
        logger.info(
            "Leaving batches uncorrected, as no two shared populations show a batch effect: %s.",
            ", ".join(uncorrected),
        )
    return BatchLinks(code_of[batches], group_of[batches], linked, uncorrected)


def _connected_groups(populations: list[Populations], by_size: np.ndarray) -> np.ndarray:
    """A label for each batch, which is the same for batches that a chain of links joins."""
    group_of = np.arange(len(populations))
    mixed = np.array([batch for batch in by_size if len(populations[batch]) > 1])
    if len(mixed) < 2:
        return group_of
    centres = np.array([populations[batch].profiles.mean(0) for batch in mixed])
    for batch, distances in zip(mixed, squared_distances(centres, centres), strict=True):
        nearest = mixed[np.argsort(distances, kind="stable")[:N_PARTNERS]]
        for partner in dict.fromkeys([*mixed[:N_PARTNERS], *nearest]):
            apart = group_of[partner] != group_of[batch]
            if apart and shows_batch_effect(populations[batch], populations[partner]):
                group_of[group_of == group_of[batch]] = group_of[partner]
    return group_of


def shows_batch_effect(a: Populations, b: Populations) -> bool:
    """Whether two populations of ``a`` and two of ``b`` have like contrasts and like offsets.

    The arrays have a row for each pair of populations in ``a``, and a column for each ordered pair in ``b``.
    """
    a_first, a_second = np.triu_indices(len(a), 1)
    b_first, b_second = np.nonzero(~np.eye(len(b), dtype=bool))
    a_contrasts, a_lengths = _contrasts(a, a_first, a_second)
    b_contrasts, b_lengths = _contrasts(b, b_first, b_second)
    contrast_cosines = a_contrasts @ b_contrasts.T / (np.outer(a_lengths, b_lengths) + 1e-12)

    # The product of two offsets follows from the squared distances among their four ends.
    between = _profile_distances(a, b)
    crossed = between[np.ix_(a_first, b_second)] + between[np.ix_(a_second, b_first)]
    within = (
        _profile_distances(a, a)[a_first, a_second][:, None] + _profile_distances(b, b)[b_first, b_second]
    )
    products = (crossed - within) / 2
    # An offset that is lost in the noise has no direction.
    offset_lengths = np.sqrt(np.maximum(between, 0.1 * (a.noise[:, None] + b.noise)).clip(1e-12))
    first_lengths = offset_lengths[np.ix_(a_first, b_first)]
    second_lengths = offset_lengths[np.ix_(a_second, b_second)]
    offset_cosines = products / (first_lengths * second_lengths)

    alike = (contrast_cosines > MIN_CONTRAST_COSINE) & (offset_cosines > MIN_OFFSET_COSINE)
    alike &= contrast_cosines + offset_cosines > MIN_COSINE_SUM
    squared_contrasts = np.minimum(a_lengths[:, None], b_lengths) ** 2
    alike &= products > MIN_OFFSET * squared_contrasts
    near = first_lengths * second_lengths < FAR_OFFSET * squared_contrasts
    exact = np.minimum(contrast_cosines, offset_cosines) > MIN_COSINE_IF_FAR
    return bool((alike & (near | exact)).any())


def _contrasts(
    populations: Populations, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The differences between pairs of populations along the principal axes, and their lengths.

    The axes favour what batches have in common. So a length also counts what lies outside of them, as far
    as that is clearly more than noise.
    """
    contrasts = populations.positions[first] - populations.positions[second]
    noise = populations.noise[first] + populations.noise[second]
    in_all_genes = _profile_distances(populations, populations)[first, second] - noise / 2
    return contrasts, np.sqrt(np.maximum((contrasts**2).sum(1), in_all_genes))


def _profile_distances(a: Populations, b: Populations) -> np.ndarray:
    """Squared distances between different populations, less what sampling noise adds to them."""
    return squared_distances(a.profiles, b.profiles) - a.noise[:, None] - b.noise
