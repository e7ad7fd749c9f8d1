"""Labels at several levels, from coarse to fine."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scglean._calls.messages import Argument, InputError
from scglean._labels.classes import Classes, as_classes


def as_hierarchy(levels: Mapping[str, Any]) -> list[Classes]:
    """Turn columns of labels, given by their names in ``obs``, into the classes of each level."""
    classes: list[Classes] = []
    for name, labels in levels.items():
        if classes:
            labels = _with_undivided(labels, classes[-1])
        classes.append(as_classes(labels, f"obs[{name!r}]"))
    sizes = [len(level.names) for level in classes]
    if sizes != sorted(sizes):
        problem = f" must go from coarse to fine, but its columns have {sizes} types."
        raise InputError(Argument("groupby", list(levels)), problem, remedy="Put the coarsest first.")
    return classes


def _with_undivided(labels: Any, coarser: Classes) -> pd.Categorical:
    """Make each coarser class that has no finer label at all a class of the finer level too."""
    labels = pd.Categorical(labels)
    undivided = np.setdiff1d(coarser.codes, [-1, *np.unique(coarser.codes[labels.codes >= 0])])
    if len(undivided):
        labels = labels.rename_categories(str)
    for code in undivided:
        name = coarser.names[code]
        categories = labels.categories.union([name], sort=False)
        codes = np.where(coarser.codes == code, categories.get_loc(name), labels.codes)
        labels = pd.Categorical.from_codes(codes, categories)
    return labels
