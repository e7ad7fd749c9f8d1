"""The parents of the reference's types, and the nearest one that is sure for each cell."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn.preprocessing import normalize

#: A type or parent is sure at this probability.
MIN_SURE = 0.8
#: The parent of all types.
ROOT = "any type"
#: A larger parent is named by so many of its types, and the number of the others.
_MAX_NAMED = 6

#: A name, and the indices of the types that it covers.
Parent = tuple[str, list[int]]


def parents_by_similarity(centroids: np.ndarray, types: np.ndarray, names: list[str]) -> list[Parent]:
    """Join the most similar of ``types`` step by step (average linkage). A parent is named by its types."""
    members = [[index] for index in types.tolist()]
    for left, right, _, _ in linkage(normalize(centroids), "average"):
        members.append(sorted(members[int(left)] + members[int(right)]))
    below_root = members[len(types) : -1]
    return [(_parent_name([names[index] for index in group]), group) for group in below_root]


def _parent_name(names: list[str]) -> str:
    if len(names) > _MAX_NAMED + 1:
        names = [*names[:_MAX_NAMED], f"{len(names) - _MAX_NAMED} more"]
    return " | ".join(names)


def coarse_labels(
    probabilities: np.ndarray, labels: np.ndarray, names: list[str], parents: list[Parent]
) -> tuple[np.ndarray, list[str]]:
    """Return each cell's own label if that is sure, or else its smallest parent that is.

    The result is codes into a list of names, which starts with ``names``. A label of -1 stays.
    """
    types = [(name, [index]) for index, name in enumerate(names)]
    by_size = sorted([*types, *parents], key=lambda parent: len(parent[1]))
    code_of = {name: code for code, name in enumerate(names)}
    codes = np.full(len(labels), -1)
    for label in range(len(names)):
        unsure = np.flatnonzero(labels == label)
        ancestors = [parent for parent in by_size if label in parent[1]]
        for name, members in ancestors:
            is_sure = probabilities[unsure[:, None], members].sum(axis=1) >= MIN_SURE
            if is_sure.any():
                codes[unsure[is_sure]] = code_of.setdefault(name, len(code_of))
                unsure = unsure[~is_sure]
        if len(unsure):
            codes[unsure] = code_of.setdefault(ROOT, len(code_of))
    return codes, list(code_of)
