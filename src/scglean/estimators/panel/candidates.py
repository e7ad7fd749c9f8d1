"""The genes that a panel may hold, the cells that it is designed on, and its budget."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scglean._calls.arguments import check_count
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
    columns: np.ndarray  #: each gene's column in the matrix
    is_candidate: np.ndarray  #: flags the genes to choose from, which those of the base and include are not
    base: np.ndarray
    include: np.ndarray
    load_groups: pd.DataFrame | None  #: a row for each group of the budget; None if no load is known
    budget: Budget | None

    def require_room(self, n_genes: int, n_missing: int) -> None:
        """Refuse a number of genes that there are not, or that no choice of them would fit in the budget."""
        genes = np.concatenate([self.include, np.flatnonzero(self.is_candidate)])
        detectable = "" if self.budget is None else " that imaging could detect, whatever the load"
        check_count("n_genes", n_genes, maximum=len(genes) + n_missing, of=f"candidate genes{detectable}")
        if self.budget is not None and np.isfinite(self.budget.max_load):
            self.budget.lightest(genes, n_genes - n_missing, len(self.include))

    def probes(self, order: np.ndarray, n_genes: int) -> np.ndarray:
        """Return the probes of each gene of ``order`` (best first) in a panel of ``n_genes``, or 0."""
        if self.budget is None:
            return N_PROBES * (np.arange(len(order)) < n_genes)
        return self.budget.allocate(order, n_genes, min(len(self.include), n_genes))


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
    columns = canonical_order(counts)
    cells = Reference(
        counts=counts[:, columns].sorted_indices(),
        library_sizes=library_sizes[rows],
        labels=labels[rows],
        class_sizes=labels.types.sizes,
        batches=None if batches is None else batches[rows],
    )
    position = np.argsort(columns)
    base = np.sort(position[constraints.base])
    include = position[constraints.include]

    expression = cells.expression.max(0)
    is_candidate = constraints.allowed[columns] & varies(cells.counts)
    is_candidate &= (expression >= constraints.min_expression) & (expression <= constraints.max_expression)
    is_candidate[np.concatenate([include, base])] = False
    if not constraints.is_imaging or len(columns) < MIN_TRANSCRIPTOME:
        return Candidates(cells, columns, is_candidate, base, include, None, None)

    groups, loads = gene_loads(matrix, library_sizes, labels)
    loads = loads[:, columns].astype(np.float64)
    budget = Budget(loads, loads[:, base].sum(1), sure_expression(cells), constraints.max_load)
    is_candidate &= budget.expression >= MIN_DETECTABLE
    is_candidate &= constraints.preferred[columns] | ~is_on_everywhere(cells.expression)
    return Candidates(cells, columns, is_candidate, base, include, groups, budget)
