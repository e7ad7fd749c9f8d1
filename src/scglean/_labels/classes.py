"""Labels as classes: their codes and their checks."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scglean._calls.messages import InputError, InputWarning, Part, Wording

#: Fewer cells give a class no variance to speak of.
MIN_CLASS_SIZE = 3
#: Tables of pairs and of confusion grow with the square of the classes.
MAX_CLASSES = 1000
#: The label of a cell that is empty, or that fits no class of the reference.
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Classes:
    """Each cell's class."""

    codes: np.ndarray  #: (n_cells,) index into ``names``; -1 for a cell that is left out
    names: list[str]

    @property
    def sizes(self) -> np.ndarray:
        """The number of cells in each class."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def __getitem__(self, rows: np.ndarray) -> "Classes":
        return Classes(self.codes[rows], self.names)

    def without(self, dropped: np.ndarray, what: Part, *reason: Part) -> "Classes":
        """Set aside the classes flagged in ``dropped``, with a warning that names them and the ``reason``.

        ``what`` is the name of the labels in that message.
        """
        names = np.array(self.names, dtype=object)
        if (~dropped).sum() < 2:
            found = "one class only" if (~dropped).any() else "not one class"
            others = (f", besides {list(names[dropped][:10])}, with ", *reason) if dropped.any() else ()
            raise InputError(what, f" has {found}", *others, ".", remedy="At least two are needed.")
        if dropped.any():
            warning = InputWarning(f"{list(names[dropped])} of ", what, " are set aside: ", *reason, ".")
            warnings.warn(warning, stacklevel=4)
        new_codes = np.where(dropped, -1, np.cumsum(~dropped) - 1)
        return Classes(np.append(new_codes, -1)[self.codes], list(names[~dropped]))

    def require_crossed(self, batches: np.ndarray) -> None:
        """Refuse batches (codes) from which some classes cannot be told apart."""
        known = self.codes >= 0
        meetings = sparse.csr_array((np.ones(known.sum()), (self.codes[known], batches[known])))
        n_components, components = connected_components(meetings @ meetings.T)
        if n_components == 1:
            return
        smallest = np.bincount(components).argmin()
        alone = [self.names[code] for code in np.flatnonzero(components == smallest)]
        drop = Wording("Drop batch_key", "Drop --batch-key (with several inputs, pass --ignore-batches)")
        raise InputError(
            f"The batch coincides with the class: {alone} share no batch with the other classes, so a "
            "batch's effect cannot be told from a class's.",
            remedy=(drop, ", or pass one that mixes them."),
        )


def as_classes(labels: Any, what: str = "y", min_size: int = MIN_CLASS_SIZE) -> Classes:
    """Turn labels of any type, missing ones included, into classes. ``what`` is their name in a message."""
    if isinstance(labels, Classes):
        return labels
    column = pd.Series(labels)
    coded = pd.Categorical(column).remove_unused_categories()
    n_values = len(coded.categories)
    n_known = int(column.notna().sum())
    max_values = max(n_known / 2, 5)
    if pd.api.types.is_numeric_dtype(column) and n_values > 10:
        max_values = 10 if (column.dropna() % 1 != 0).any() else min(n_known / 4, 200)
    if n_values > max_values:
        how = Wording(
            'bin a measurement with pd.cut, or declare numbers to be classes with .astype("category").',
            "group a measurement into ranges, with a name for each.",
        )
        problem = f"{what} looks continuous: {n_values} different values among {n_known}."
        raise InputError(problem, remedy=("Pass class labels; ", how))
    if n_values > MAX_CLASSES:
        raise InputError(
            f"{what} has {n_values:,} classes, more than the limit of {MAX_CLASSES:,}.",
            remedy="Pass coarser labels, or work on one lineage at a time.",
        )
    classes = Classes(coded.codes.astype(np.int64), [str(name) for name in coded.categories])
    return classes.without(classes.sizes < min_size, what, f"fewer than {min_size} members")
