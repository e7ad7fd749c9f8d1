"""Over-representation of gene sets in a selection."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats


def over_representation(
    members: Mapping[str, np.ndarray], names: np.ndarray, n_selected: int
) -> pd.DataFrame:
    """Test each gene set by the hypergeometric test, with Benjamini and Hochberg's FDR over all sets.

    ``names`` are the background genes, of which the first ``n_selected`` are the selection. ``members``
    holds each set's sorted positions among them. The table has a row for each set, by rising p-value.
    """
    hits = [positions[positions < n_selected] for positions in members.values()]
    n_hits = np.array([len(positions) for positions in hits])
    sizes = np.array([len(positions) for positions in members.values()])
    expected = sizes * n_selected / len(names)
    p_values = stats.hypergeom.sf(n_hits - 1, len(names), sizes, n_selected).clip(0, 1)
    columns = {
        "size": sizes,
        "hits": n_hits,
        "expected": expected,
        "fold_enrichment": n_hits / expected,
        "p_value": p_values,
        "fdr": stats.false_discovery_control(p_values),
        "genes": [", ".join(names[positions]) for positions in hits],
    }
    table = pd.DataFrame(columns, index=pd.Index(list(members), name="gene_set"))
    return table.sort_values("p_value", kind="stable")
