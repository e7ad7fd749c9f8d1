"""Results that earlier releases stored, brought to today's format as they are read."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.provenance import LABEL_ARGUMENTS, OWN_LABELS, fingerprint
from scglean._adata.tables import column, in_memory


def from_format_1(adata: AnnData, key: str, result: dict[str, Any]) -> dict[str, Any]:
    """Recover what format 1 did not record of its inputs, and drop the figures that it did not measure."""
    params = result["params"]
    ranked = result["ranking"]["gene"].to_numpy(dtype=object) if "ranking" in result else np.array([])
    inputs: dict[str, Any] = {"genes": {}, "labels": {}}
    inputs["fingerprint"] = fingerprint(result["method"], str(result.get("n_selected")), *map(str, ranked))
    # A mask was stored by position or by its column's name. The genes that it let through were ranked.
    if params.get("mask_var") is not None and len(ranked):
        inputs["genes"]["mask_var"] = {"gene_names": ranked}
    if len(result.get("base", ())):
        inputs["genes"]["base"] = {"gene_names": result["base"]}

    names = {} if result["method"] == "annotate" else {role: params.get(role) for role in LABEL_ARGUMENTS}
    names[OWN_LABELS] = next(iter(result["written"].get("obs", ())), None)
    for role, name in names.items():
        if name is not None and name in adata.obs.columns:
            labels = pd.Categorical(column(adata.obs, name, role, "obs")).rename_categories(str)
            inputs["labels"][role] = {"column": name, "labels": labels}
    if "centres" in result.get("model", ()) and f"X_{key}" in adata.obsm:
        inputs["labels"][OWN_LABELS] = {"column": key, "labels": _fssc_clusters(adata, key, result)}

    result = result | {"inputs": inputs}
    result.pop("agreement", None)  # a constant, or a fit to the cells that it was scored on
    return result


def from_format_2(result: dict[str, Any]) -> dict[str, Any]:
    """State the arguments that formats 1 and 2 did not have, with the values that repeat their runs."""
    if result["method"] == "design_panel":
        result["params"] = result["params"] | {"assay": "sequencing"}
        result["ranking"] = result["ranking"].assign(probe_share=1.0)
        result["include_missing"] = []
    return result


def _fssc_clusters(adata: AnnData, key: str, result: dict[str, Any]) -> pd.Categorical:
    """A cell's cluster was that of the centre nearest to its latent point, whatever it is called now."""
    centres = np.asarray(result["model"]["centres"], dtype=np.float64)
    latent = np.asarray(in_memory(adata.obsm[f"X_{key}"]))
    nearest = ((centres**2).sum(axis=1) - 2 * latent @ centres.T).argmin(axis=1)
    return pd.Categorical.from_codes(nearest, [str(cluster) for cluster in range(len(centres))])
