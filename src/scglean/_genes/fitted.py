"""The genes that a model was fitted on, and where new cells have them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._calls.messages import (
    InputError,
)
from scglean._genes.names import GeneNames
from scglean._matrix.moments import gene_sums

#: New cells may lack genes that held up to this share of a fit's molecules. More would bias their totals.
_MAX_MISSING_SHARE = 0.05


def names_of(data: Any, gene_names: Any, n_genes: int) -> GeneNames:
    """Return the names given, or a table's columns; none without either."""
    if gene_names is None and isinstance(data, pd.DataFrame):
        gene_names = data.columns
    if gene_names is None:
        return GeneNames.of(())
    if len(gene_names) != n_genes:
        raise InputError(f"gene_names has {len(gene_names)} names, but X has {n_genes} genes.")
    return GeneNames.of(gene_names)


@dataclass(frozen=True)
class FittedGenes:
    """The genes that a model's size factors were summed over."""

    names: GeneNames  #: empty if the fit was given none
    shares: np.ndarray  #: of the fit's molecules

    @classmethod
    def of(cls, counts: sparse.csr_array, names: GeneNames) -> "FittedGenes":
        """Record the genes of a fit, from its cells."""
        totals = gene_sums(counts, counts.data)
        return cls(names, (totals / totals.sum()).astype(np.float32))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "FittedGenes":
        """The inverse of :meth:`to_arrays`."""
        return cls(GeneNames.from_arrays(arrays), np.array(arrays["gene_shares"]))

    def to_arrays(self) -> dict[str, Any]:
        """Plain arrays that any AnnData file can hold."""
        return {**self.names.to_arrays(), "gene_shares": self.shares}

    def locate(
        self, read: np.ndarray, names: GeneNames, n_genes: int, remedy: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return these genes' columns in new cells, and where among those the genes ``read`` stand.

        Genes that the fit lacked are left out, since they would swell every library. Without
        names on both sides, columns are taken as they come.
        """
        if not len(self.names) or not len(names):
            if n_genes != len(self.shares):
                problem = f"X has {n_genes} genes, but the model was fitted on {len(self.shares)}."
                raise InputError(
                    problem, remedy=f"Pass the same genes, or gene_names both to fit and here. {remedy}"
                )
            return np.arange(n_genes), read
        columns = names.locate(self.names)
        lacking = self.names.index[read][columns[read] < 0]
        if len(lacking):
            raise InputError(
                f"X lacks {len(lacking)} of the genes that the model reads, first {lacking[0]!r}, and "
                "unmeasured is not zero.",
                remedy=remedy,
            )
        missing_share = self.shares[columns < 0].sum()
        if missing_share > _MAX_MISSING_SHARE:
            raise InputError(
                f"X lacks genes that held {missing_share:.0%} of the fit's molecules, so its totals are not "
                "library sizes.",
                remedy=remedy,
            )
        return columns[columns >= 0], np.cumsum(columns >= 0)[read] - 1
