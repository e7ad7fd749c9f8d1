"""The genes that a model was fitted on, and where new cells have them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._genes.names import GeneNames
from scglean._matrix.moments import gene_sums

#: New cells may lack genes that held up to this share of a fit's molecules. More would bias their totals.
_MISSING_SHARE = 0.05


def names_of(data: Any, gene_names: Any, n_genes: int) -> GeneNames:
    """The names given, or a table's columns; none without either."""
    if gene_names is None and isinstance(data, pd.DataFrame):
        gene_names = data.columns
    if gene_names is None:
        return GeneNames.of(())
    if len(gene_names) != n_genes:
        raise ValueError(f"gene_names has {len(gene_names)} names, but X has {n_genes} genes.")
    return GeneNames.of(gene_names)


@dataclass(frozen=True)
class FittedGenes:
    """The genes that a model's size factors were summed over."""

    names: GeneNames  #: empty if the fit was given none
    shares: np.ndarray  #: of the fit's molecules

    @classmethod
    def of(cls, counts: sparse.csr_array, names: GeneNames) -> "FittedGenes":
        """From the cells of a fit."""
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
        """The library's columns in new cells, and the places among those of the genes ``read``.

        Genes that the fit lacked are left out, since they would swell every library. Without
        names on both sides, columns are taken as they come.
        """
        if not len(self.names) or not len(names):
            if n_genes != len(self.shares):
                raise ValueError(
                    f"X has {n_genes} genes, but the model was fitted on {len(self.shares)}. "
                    f"Pass the same genes, or gene_names both to fit and here. {remedy}"
                )
            return np.arange(n_genes), read
        places = names.locate(self.names)
        if len(lacking := self.names.index[read][places[read] < 0]):
            raise ValueError(
                f"X lacks {len(lacking)} of the genes that the model reads, first {lacking[0]!r}, and "
                f"unmeasured is not zero. {remedy}"
            )
        if (missing := self.shares[places < 0].sum()) > _MISSING_SHARE:
            raise ValueError(
                f"X lacks genes that held {missing:.0%} of the fit's molecules, so its totals are not "
                f"library sizes. {remedy}"
            )
        return places[places >= 0], np.cumsum(places >= 0)[read] - 1
