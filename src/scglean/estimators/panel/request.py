"""What a panel is asked to tell apart, and what its genes must obey."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scglean._genes.families import FAMILIES, in_family, is_housekeeping
from scglean._genes.names import GeneNames
from scglean._labels.classes import Classes, as_classes
from scglean._labels.levels import as_hierarchy

ASSAYS = ("imaging", "sequencing")
#: In molecules per 10,000. A real Xenium panel of 313 genes holds 80 to 560 in blood and pancreas.
MAX_LOAD = 500.0


@dataclass(frozen=True)
class Constraints:
    """What the user asks of the genes."""

    allowed: np.ndarray  #: (n_genes,) flags the candidates
    nuisance: np.ndarray  #: (n_genes,) flags genes that may tell types apart, but not stand for variation
    preferred: np.ndarray  #: (n_genes,) flags the genes to use where they cost little
    base: np.ndarray  #: the columns of a fixed panel, which does not count towards the number of genes
    include: np.ndarray  #: the columns that must come first, none of them in ``base``
    n_missing: int  #: the included genes that the reference lacks, which take places in the panel too
    min_expression: float  #: in counts per 10,000, in the type that expresses the gene most
    max_expression: float
    is_imaging: bool
    max_load: float  #: in molecules per 10,000; infinite without a budget
    #: If not, a budget that is too small is raised and not refused, as a fold's sampling noise may need.
    is_budget_firm: bool = True

    @classmethod
    def of(
        cls,
        genes: GeneNames,
        params: Mapping[str, Any],
        allowed: np.ndarray,
        *,
        base: np.ndarray,
        include: np.ndarray,
        prefer: np.ndarray,
        n_missing: int,
    ) -> "Constraints":
        """Join the arguments of ``tl.design_panel`` that name genes (as columns) with the other ones."""
        is_imaging = params.get("assay", "imaging") == "imaging"
        nuisance = in_family(genes, *FAMILIES)
        preferred = np.isin(np.arange(len(genes)), prefer)
        if is_imaging:
            allowed = allowed & (preferred | ~(nuisance | is_housekeeping(genes)))
        return cls(
            allowed=allowed,
            nuisance=nuisance,
            preferred=preferred,
            base=base,
            include=include[~np.isin(include, base)],
            n_missing=n_missing,
            min_expression=params.get("min_expression") or 0.0,
            max_expression=params.get("max_expression") or np.inf,
            is_imaging=is_imaging,
            max_load=params.get("max_load", MAX_LOAD) or np.inf,
        )


@dataclass(frozen=True)
class Labels:
    """The cells' types at one or more levels, and their conditions."""

    levels: list[Classes]  #: from coarse to fine; empty if the types are still to be found
    conditions: Classes | None = None

    @classmethod
    def of(cls, levels: Mapping[str, Any], conditions: Mapping[str, Any]) -> "Labels":
        """Check columns of labels, given by their names in ``obs``. One at most is of conditions."""
        classes = as_hierarchy(levels)
        states = (as_classes(labels, f"obs[{name!r}]") for name, labels in conditions.items())
        return cls(classes, next(states, None))

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        conditions = None if self.conditions is None else self.conditions[rows]
        return Labels([level[rows] for level in self.levels], conditions)

    @property
    def types(self) -> Classes:
        """The finest level."""
        return self.levels[-1]

    def states(self, min_size: int) -> "States":
        """Return the combinations of a type and a condition that have at least ``min_size`` cells."""
        assert self.conditions is not None
        n_conditions = len(self.conditions.names)
        is_known = (self.types.codes >= 0) & (self.conditions.codes >= 0)
        combinations = np.where(is_known, self.types.codes * n_conditions + self.conditions.codes, -1)
        kept = np.flatnonzero(np.bincount(combinations[is_known]) >= min_size)
        types, conditions = np.divmod(kept, n_conditions)
        return States(
            codes=pd.Index(kept).get_indexer(pd.Index(combinations)),
            types=[self.types.names[code] for code in types],
            conditions=[self.conditions.names[code] for code in conditions],
        )


@dataclass(frozen=True)
class States:
    """Each cell's combination of type and condition."""

    codes: np.ndarray  #: (n_cells,) from 0; -1 for a cell that is left out
    types: Sequence[str]  #: of each state
    conditions: Sequence[str]

    @property
    def pairs(self) -> np.ndarray:
        """The (n_pairs, 2) states that are of one type."""
        types = np.array(self.types)
        return np.argwhere(np.triu(types[:, None] == types, 1))
