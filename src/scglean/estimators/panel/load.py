"""The load of a type: its molecules of a panel's genes per 10,000, which an image must be able to resolve."""

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._labels.classes import MIN_CLASS_SIZE
from scglean._matrix.matrix import Matrix
from scglean._matrix.moments import group_sums
from scglean.estimators.panel.reference import per_10k
from scglean.estimators.panel.request import Labels

#: A reference with fewer genes holds chosen ones, such as the 5,000 most variable, and not a transcriptome.
MIN_TRANSCRIPTOME = 6000


def gene_loads(matrix: Matrix, library_sizes: np.ndarray, labels: Labels) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the groups whose load counts, and the (n_groups, n_genes) load of each gene with all its probes.

    The groups are the types of every level, and the finest ones in each condition. All cells are read,
    so that the budget holds for the reference and not only for a sample of it.
    """
    partitions = [level.codes for level in labels.levels]
    groups = [
        pd.DataFrame({"group": level.names, "level": number, "condition": ""})
        for number, level in enumerate(labels.levels)
    ]
    if labels.conditions is not None:
        states = labels.states(MIN_CLASS_SIZE)
        partitions.append(states.codes)
        finest = len(labels.levels) - 1
        groups.append(pd.DataFrame({"group": states.types, "level": finest, "condition": states.conditions}))

    def sums_of_block(span: slice, block: sparse.csr_array) -> np.ndarray:
        normalised = per_10k(block, library_sizes[span])
        levels = zip(partitions, groups, strict=True)
        return np.vstack([group_sums(normalised, codes[span], len(table)) for codes, table in levels])

    sums = sum(matrix.map(sums_of_block))
    sizes = np.concatenate([np.bincount(codes[codes >= 0]) for codes in partitions])
    return pd.concat(groups, ignore_index=True), (sums / sizes[:, None]).astype(np.float32)
