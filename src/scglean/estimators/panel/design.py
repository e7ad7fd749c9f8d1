"""A panel from start to end: its candidates, their order, their probes, and the table that explains it."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scglean._calls.arguments import seeded
from scglean._calls.messages import InputWarning
from scglean._calls.threads import serial_libraries
from scglean._labels.batches import batch_codes
from scglean._labels.classes import Classes
from scglean._matrix.matrix import Matrix
from scglean._matrix.summary import summarise
from scglean._scale.checks import require_counts
from scglean.estimators.panel.budget import N_PROBES
from scglean.estimators.panel.candidates import Candidates, find_candidates
from scglean.estimators.panel.imaging import contrast
from scglean.estimators.panel.picks import Pick
from scglean.estimators.panel.request import Constraints, Labels
from scglean.estimators.panel.search import Search
from scglean.estimators.panel.substitutes import find_substitutes

ROLES = ("included", "separates", "condition", "preferred", "backup", "variation", "reserve", "too abundant")
#: The cells whose values are checked to be counts.
_N_CELLS_CHECKED = 1000
#: The cells for the slower steps, which work on single cells.
_MAX_SINGLE_CELLS = 4000
#: FSSC's best gene has twice the merit of one that it did not rank. The bonus falls by 1/e in so many ranks.
_FSSC_BONUS_RANKS = 200
#: If the budget drops one of the first so many genes, the search is repeated to find another for its job.
_N_VITAL = 24
_MAX_SEARCHES = 3
#: A gene that takes this share of a type's room even with its fewest probes is too abundant to stand in.
_HEAVY_SHARE = 0.25
#: Such a gene is named as a marker that had to go if it is this much lower in the other types.
_MIN_MARKER_CONTRAST = 0.75


@dataclass(frozen=True)
class Panel:
    """Every candidate, best first."""

    ranking: np.ndarray  #: columns
    details: pd.DataFrame  #: a row for each gene of ``ranking``
    means: pd.DataFrame  #: the same, with each type's mean log-normalised expression
    substitutes: list[np.ndarray]  #: columns, for each of the selected genes
    classes: Classes  #: what the panel tells apart: the finest types, or FSSC's clusters
    load: pd.DataFrame | None  #: what the ``base`` and the ``added`` genes bring to each group, if known
    candidates: Candidates  #: which can fit any other ranking to the same constraints

    def order(self, n_genes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns and the shares of probes of this panel, or of one of another size."""
        n_selected = len(self.substitutes)
        if n_selected and n_genes == n_selected + self.candidates.constraints.n_missing:
            return self.ranking[:n_selected], self.details["probe_share"].to_numpy()[:n_selected]
        return self.candidates.order(self.ranking, n_genes)


def design_panel(
    matrix: Matrix,
    n_genes: int,
    labels: Labels,
    batches: np.ndarray | None,
    constraints: Constraints,
    *,
    check_counts: bool,
    device: str,
    random_state: int,
    progress: bool,
) -> Panel:
    """Rank the genes of a matrix of counts for a panel of ``n_genes``.

    ``batches`` names each cell's batch. Without types, FSSC finds clusters and its genes are favoured.
    """
    rng = seeded(random_state)
    if batches is not None:
        _, batches = batch_codes(batches, matrix.shape[0])
    summary = summarise(matrix, rng, _N_CELLS_CHECKED)
    require_counts(summary, check_scale=check_counts)

    favour = None
    if not labels.levels:
        clusters, favour = _cluster(matrix, batches, check_counts, device, random_state, progress)
        labels = replace(labels, levels=[clusters])
    elif batches is not None:
        labels.types.require_crossed(batches)

    with serial_libraries():
        candidates = find_candidates(matrix, summary.library_sizes, labels, batches, constraints, rng)
        candidates = candidates.with_room(n_genes)
        search = Search(
            candidates,
            subsample=candidates.cells.subsample(_MAX_SINGLE_CELLS, rng),
            favour=None if favour is None else favour[candidates.columns],
            seed=int(rng.integers(2**31)),
        )
        picks, probes = _search_within_budget(search, n_genes - constraints.n_missing)
        return _describe(search, picks, probes, labels.types)


def _cluster(
    matrix: Matrix,
    batches: np.ndarray | None,
    check_counts: bool,
    device: str,
    random_state: int,
    progress: bool,
) -> tuple[Classes, np.ndarray]:
    """Return FSSC's clusters, and its factor on each gene's gain.

    It sees every gene: what cannot be probed still defines a type.
    """
    from scglean.estimators.fssc import FSSC  # loads torch, which a labelled reference does not need

    model = FSSC(device=device, random_state=random_state, progress=progress, check_counts=check_counts)
    model.fit(matrix, batches=batches)
    names, codes = np.unique(model.labels_, return_inverse=True)
    if len(names) == 1:
        warning = InputWarning("FSSC found one population, so the panel follows the variation within it.")
        warnings.warn(warning, stacklevel=4)
    favour = np.full(matrix.shape[1], 0.5)
    favour[model.ranking_] *= 1 + np.exp(-np.arange(len(model.ranking_)) / _FSSC_BONUS_RANKS)
    return Classes(codes, [str(name) for name in names]), favour


def _search_within_budget(search: Search, n_genes: int) -> tuple[list[Pick], np.ndarray]:
    """Return every candidate and its probes. The panel comes first, and markers that had to go are marked."""
    is_affordable = search.candidates.least_share_of_room < 1
    lost: dict[int, Pick] = {}
    for _ in range(_MAX_SEARCHES):
        picks = search.run(n_genes, is_affordable)
        probes = search.candidates.probes(np.array([pick.gene for pick in picks]), n_genes)
        wanted = np.flatnonzero(probes[:n_genes] == 0)
        dropped = [place for place in wanted if picks[place].role in ("separates", "condition", "preferred")]
        lost |= {picks[place].gene: picks[place] for place in dropped}
        if min(dropped, default=_N_VITAL) >= _N_VITAL:
            break
        is_affordable[list(lost)] = False

    cells = search.candidates.cells
    is_marker = contrast(cells) >= _MIN_MARKER_CONTRAST
    is_heavy = search.candidates.least_share_of_room >= _HEAVY_SHARE
    for gene in np.flatnonzero(is_heavy & is_marker).tolist():
        marked = cells.classes.names[cells.expression[:, gene].argmax()]
        lost.setdefault(gene, Pick(gene, "separates", f"marks {marked}"))
    for place, pick in enumerate(picks):
        if pick.gene in lost and not probes[place]:
            picks[place] = lost[pick.gene]._replace(role="too abundant")
    order = np.argsort(probes == 0, kind="stable")
    return [picks[place] for place in order], probes[order]


def _describe(search: Search, picks: list[Pick], probes: np.ndarray, classes: Classes) -> Panel:
    candidates = search.candidates
    cells = candidates.cells
    order = np.array([pick.gene for pick in picks])
    n_genes = np.count_nonzero(probes)
    shares = np.where(probes > 0, probes / N_PROBES, 1)
    details = pd.DataFrame(
        {
            "role": pd.Categorical([pick.role for pick in picks], ROLES),
            "reason": np.array([pick.reason for pick in picks], dtype=object),
            "group": pd.Categorical.from_codes(cells.expression.argmax(0)[order], classes.names),
            "expression": cells.expression.max(0)[order],
            "probe_share": shares,
        }
    )
    if cells.batches is not None:
        details["consistency"] = search.consistency[order]
    means = pd.DataFrame(cells.moments[0][:, order].T.astype(np.float32), columns=classes.names)

    is_spare = (
        candidates.is_candidate & search.is_consistent & (candidates.least_share_of_room < _HEAVY_SHARE)
    )
    is_spare[order[(probes > 0) | (details["role"] == "too abundant")]] = False
    substitutes = [candidates.columns[genes] for genes in find_substitutes(cells, picks[:n_genes], is_spare)]

    load = None
    if candidates.budget is not None and candidates.load_groups is not None:
        added = candidates.budget.loads[:, order[:n_genes]] @ shares[:n_genes]
        load = candidates.load_groups.assign(base=candidates.budget.base_load, added=added)
    return Panel(candidates.columns[order], details, means, substitutes, classes, load, candidates)
