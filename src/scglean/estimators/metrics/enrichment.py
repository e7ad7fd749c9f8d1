"""Over-representation of gene sets in a selection."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats


def over_representation(
    members: Mapping[str, np.ndarray], names: np.ndarray, n_selected: int
) -> pd.DataFrame:
    """Hypergeometric tests, with Benjamini and Hochberg's FDR over all of them.

    ``names`` is the background, with the selection first; ``members`` are sorted places in it.
    """
    found = [places[places < n_selected] for places in members.values()]
    sizes, hits = (np.array([len(places) for places in side]) for side in (members.values(), found))
    expected = sizes * n_selected / len(names)
    p_values = np.clip(stats.hypergeom.sf(hits - 1, len(names), sizes, n_selected), 0, 1)
    table = {
        "size": sizes,
        "hits": hits,
        "expected": expected,
        "fold_enrichment": hits / expected,
        "p_value": p_values,
        "fdr": stats.false_discovery_control(p_values),
        "genes": [", ".join(names[places]) for places in found],
    }
    return pd.DataFrame(table, pd.Index(list(members), name="gene_set")).sort_values("p_value", kind="stable")
