"""The genes that a panel may hold, the cells that it is designed on, and its budget."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scglean._calls.arguments import check_count
from scglean._calls.messages import Argument, InputError, Suggestion
from scglean._calls.threads import side_by_side
from scglean._matrix.matrix import Matrix
from scglean._matrix.moments import varies
from scglean._matrix.sampling import stratified_sample
from scglean.estimators.panel.budget import MIN_DETECTABLE, N_PROBES, Budget
from scglean.estimators.panel.imaging import is_on_everywhere, sure_expression
from scglean.estimators.panel.load import MIN_TRANSCRIPTOME, gene_loads
from scglean.estimators.panel.reference import Reference
from scglean.estimators.panel.request import Constraints, Labels
from scglean.estimators.selection.candidates import canonical_order

#: The cells from which the types' means and covariances are taken.
_MAX_CELLS = 10_000


@dataclass(frozen=True)
class Candidates:
    """The constraints, applied to a reference. A gene is known here by its position in canonical order."""

    cells: Reference
    constraints: Constraints
    columns: np.ndarray  #: each gene's column in the matrix
    is_candidate: np.ndarray  #: flags the genes to choose from, which those of the base and include are not
    base: np.ndarray
    include: np.ndarray
    load_groups: pd.DataFrame | None = None  #: a row for each group of the budget, if the load is known
    budget: Budget | None = None

    @property
    def least_share_of_room(self) -> np.ndarray:
        """For each gene, the largest share of a type's budget that it takes with its fewest probes."""
        if self.budget is None:
            return np.zeros(len(self.columns))
        shares_of_room = self.budget.loads / self.budget.room[:, None]
        return shares_of_room.max(0) * self.budget.fewest_probes / N_PROBES

    def with_room(self, n_genes: int) -> "Candidates":
        """Refuse a number of genes that there are not, or that no choice of them would fit in the budget."""
        genes = np.concatenate([self.include, np.flatnonzero(self.is_candidate)])
        n_missing = self.constraints.n_missing
        n_available = len(genes) + n_missing
        if self.budget is None or not self.is_candidate.any():
            check_count("n_genes", n_genes, maximum=n_available, of="candidate genes")
        if self.budget is None:
            return self
        n_present = max(min(n_genes, n_available) - n_missing, 0)
        _, needed = self.budget.lightest(genes, n_present, min(len(self.include), n_present))
        if n_genes > n_available or (needed > self.budget.max_load and self.constraints.is_budget_firm):
            raise _refusal(self.budget, n_genes, n_available, needed)
        return replace(self, budget=replace(self.budget, max_load=max(self.budget.max_load, needed)))

    def probes(self, genes: np.ndarray, n_genes: int) -> np.ndarray:
        """Return the probes of each of ``genes`` (best first) in a panel of ``n_genes``, or 0."""
        if self.budget is None:
            return N_PROBES * (np.arange(len(genes)) < n_genes)
        return self.budget.allocate(genes, n_genes, min(len(self.include), n_genes))

    def order(self, ranking: np.ndarray, n_genes: int) -> tuple[np.ndarray, np.ndarray]:
        """Make a panel of ``n_genes`` under the constraints, from any ranking of the matrix's columns.

        Returns its columns, which leave out the base and the missing genes, and their shares of probes.
        """
        candidates = self.with_room(n_genes)
        ranked = pd.unique(np.concatenate([np.argsort(self.columns)[ranking], np.arange(len(self.columns))]))
        genes = np.concatenate([self.include, ranked[self.is_candidate[ranked]]])
        probes = candidates.probes(genes, max(n_genes - self.constraints.n_missing, 1))
        return self.columns[genes[probes > 0]], probes[probes > 0] / N_PROBES


def find_candidates(
    matrix: Matrix,
    library_sizes: np.ndarray,
    labels: Labels,
    batches: np.ndarray | None,
    constraints: Constraints,
    rng: np.random.Generator,
) -> Candidates:
    """Read a sample of the cells and, for an imaging assay, the loads in all of them."""
    rows = stratified_sample(labels.types.codes, _MAX_CELLS, rng)
    counts = matrix.take(rows)
    by_gene, columns, is_varying = side_by_side(
        counts.tocsc, lambda: canonical_order(counts), lambda: varies(counts)
    )
    cells = Reference(
        counts=by_gene[:, columns].tocsr(),  # which also sorts each row
        library_sizes=library_sizes[rows],
        labels=labels[rows],
        class_sizes=labels.types.sizes,
        batches=None if batches is None else batches[rows],
    )
    position = np.argsort(columns)
    base = np.sort(position[constraints.base])
    include = position[constraints.include]

    expression = cells.expression.max(0)
    is_candidate = constraints.allowed[columns] & is_varying[columns]
    is_candidate &= (expression >= constraints.min_expression) & (expression <= constraints.max_expression)
    is_candidate[np.concatenate([include, base])] = False
    if not constraints.is_imaging or len(columns) < MIN_TRANSCRIPTOME:
        return Candidates(cells, constraints, columns, is_candidate, base, include)

    groups, loads = gene_loads(matrix, library_sizes, labels)
    loads = loads[:, columns].astype(np.float64)
    budget = Budget(loads, loads[:, base].sum(1), sure_expression(cells), constraints.max_load)
    is_candidate &= budget.expression >= MIN_DETECTABLE
    is_candidate &= constraints.preferred[columns] | ~is_on_everywhere(cells.expression)
    return Candidates(cells, constraints, columns, is_candidate, base, include, groups, budget)


def _refusal(budget: Budget, n_genes: int, n_available: int, needed: int) -> InputError:
    """Say what load the genes would need, if there are so many that can be detected."""
    base_load = budget.base_load.max()
    load = f"a load of at least {needed} per 10,000 molecules"
    if base_load:
        load += f", of which the base brings up to {base_load:.0f}"
    sequencing = " An assay that sequences has no such limit: pass ", Suggestion("assay", "sequencing"), "."
    if n_genes > n_available:
        problem = (
            f" is more than the {n_available} candidate genes that imaging could detect, which need {load}."
        )
        return InputError(Argument("n_genes", n_genes), problem, remedy=("Ask for fewer genes.", *sequencing))
    advice = "Pass " if base_load >= budget.max_load else "Ask for fewer genes, or pass "
    remedy = (
        advice,
        Suggestion("max_load", needed),
        " if the assay can resolve that, and more to detect the genes well.",
    )
    problem = f"{n_genes} genes that can be detected need {load}. That is more than "
    return InputError(problem, Argument("max_load", budget.max_load), ".", remedy=(*remedy, *sequencing))
