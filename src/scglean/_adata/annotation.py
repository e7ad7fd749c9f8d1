"""The checks of the two matrices that labels are transferred between, and the entries of the result."""

from typing import Any

import numpy as np
import pandas as pd

from scglean._adata.markers import marker_entries
from scglean._adata.source import Source
from scglean._calls.messages import InputError
from scglean._labels.classes import Classes
from scglean._matrix.summary import Summary, scan
from scglean._scale.checks import require_counts
from scglean.estimators.annotation import Annotation

#: What the usual arguments are called when they concern the reference.
_REFERENCE_ARGUMENTS = {"layer": "reference_layer", "use_raw": "reference_use_raw"}


def checked_counts(source: Source, side: str, rows: np.ndarray, check_counts: bool) -> Summary:
    """Check a matrix and keep its ``rows``, in one pass. An error says which ``side`` is meant."""
    try:
        with source.explaining("annotate"):
            summary = scan(source.matrix, rows)
            require_counts(summary, check_scale=check_counts)
    except InputError as error:
        raise error.within(f"In the {side}: ", _REFERENCE_ARGUMENTS if side == "reference" else {}) from None
    return summary


def annotation_entries(
    found: Annotation, groups: list[str], query: Source, columns: np.ndarray, key: str
) -> dict[str, dict[str, Any]]:
    """Return the result's entries by slot. ``columns`` are the query's for the genes that were compared."""
    columns = columns[found.genes]
    efficiency = np.full(len(query.genes), np.nan)
    efficiency[columns] = found.probes.efficiency
    failed = found.probes.failed.reset_index(drop=True).rename(index=str)
    failed["gene"] = query.names[columns[failed["gene"]]].to_numpy(dtype=object)
    failed["group"] = pd.Categorical.from_codes(failed["group"], groups)
    uns, var = ({}, {}) if found.markers is None else marker_entries(query, key, found.markers)
    uns |= {
        "groups": groups,
        "resemblance": found.resemblance,
        "spillover": found.probes.spillover,
        "failed_probes": failed,
    }
    var[f"{key}_efficiency"] = efficiency
    obs = {
        key: _as_categorical(found.labels),
        f"{key}_confidence": found.confidence,
        f"{key}_foreignness": found.foreignness,
        f"{key}_coarse": _as_categorical(found.coarse),
    }
    return {
        "obs": obs,
        "obsm": {f"{key}_probabilities": found.probabilities},
        "var": {name: query.to_var(values) for name, values in var.items()},
        "uns": uns,
    }


def _as_categorical(labels: Classes) -> pd.Categorical:
    return pd.Categorical.from_codes(labels.codes, labels.names)
