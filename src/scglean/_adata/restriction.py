"""``restrict_to``: the cells of some groups, to be clustered again while the others keep their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.tables import column
from scglean._calls.arguments import nearest
from scglean._calls.messages import Argument, InputError


@dataclass(frozen=True)
class Restriction:
    """The cells that a call clusters. Without ``restrict_to``, that is all of them."""

    labels: pd.Categorical  #: what the other cells keep; missing for the chosen ones
    rows: np.ndarray  #: of the chosen cells
    prefix: str  #: of the new clusters' names, as in scanpy: "3,0" is the first part of group 3

    def names(self, n_clusters: int) -> list[str]:
        """Return the names of the new clusters."""
        return [f"{self.prefix}{cluster}" for cluster in range(n_clusters)]

    def all_labels(self, clusters: np.ndarray, n_clusters: int) -> pd.Categorical:
        """Return every cell's label, given the chosen cells' new clusters."""
        names = [*self.labels.categories, *self.names(n_clusters)]
        codes = self.labels.codes.astype(np.int64)
        codes[self.rows] = len(self.labels.categories) + clusters
        name_codes, unique_names = pd.Index(names, dtype=object).factorize()
        return pd.Categorical.from_codes(np.append(name_codes, -1)[codes], list(unique_names))

    def spread(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Lay out a row for each chosen cell among all cells, with ``fill`` for the others."""
        if len(self.rows) == len(self.labels):
            return values
        laid_out = np.full((len(self.labels), *values.shape[1:]), fill, dtype=values.dtype)
        laid_out[self.rows] = values
        return laid_out


def read_restriction(adata: AnnData, restrict_to: Sequence[Any] | None) -> tuple[Restriction, dict[str, Any]]:
    """Look ``restrict_to`` up. Also returns the parameters that record it, in a form that files can hold."""
    if restrict_to is None:
        nothing = pd.Categorical.from_codes(np.full(adata.n_obs, -1), pd.Index([], dtype=object))
        return Restriction(nothing, np.arange(adata.n_obs), ""), {}
    argument = Argument("restrict_to")
    if isinstance(restrict_to, str) or len(restrict_to) != 2 or not isinstance(restrict_to[0], str):
        raise InputError(argument, ' must be a column and its groups, such as ("fssc", ["0", "3"]).')
    name, wanted = restrict_to
    groups = [str(group) for group in np.atleast_1d(list(wanted) if isinstance(wanted, set) else wanted)]
    labels = pd.Categorical(column(adata.obs, name, "restrict_to", "obs")).remove_unused_categories()
    labels = labels.rename_categories(str)
    if not groups:
        raise InputError(argument, " names no group.")
    for group in groups:
        if group not in labels.categories:
            problem = f" names {group!r}, which no cell has in obs[{name!r}]."
            raise InputError(argument, problem, remedy=nearest(group, labels.categories))
    rows = np.flatnonzero(labels.isin(groups))
    restriction = Restriction(labels.remove_categories(list(set(groups))), rows, "-".join(groups) + ",")
    return restriction, {"restrict_to": name, "restrict_to_groups": groups}
