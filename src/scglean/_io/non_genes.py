"""Control probes, antibodies and other features that are not genes, set apart from ``X``."""

import logging

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scglean._genes.features import is_control_probe, is_gene
from scglean._genes.names import GeneNames

logger = logging.getLogger(__name__)

#: The key of their values in ``obsm``, and of their names in ``uns``.
KEY = "other_features"


def with_genes_only(adata: AnnData) -> AnnData:
    """Return an object that a reader has just made, with its other features in ``obsm``."""
    names = GeneNames.of_table(adata.var)
    genes = is_gene(adata.var, names)
    if genes.all():
        return adata
    logger.info(
        "%d features are not genes, such as %s, and are set apart.", (~genes).sum(), names.index[~genes][0]
    )
    others = adata.X[:, np.flatnonzero(~genes)]
    result = AnnData(adata.X[:, np.flatnonzero(genes)], var=adata.var[genes].copy())
    result.obs = adata.obs
    for key, array in adata.obsm.items():
        result.obsm[key] = array
    result.obsm[KEY] = others
    result.uns[KEY] = names.index[~genes].to_numpy(dtype=object)
    controls = is_control_probe(adata.var, names)[~genes]
    if controls.any():
        result.obs["control_counts"] = np.asarray(others[:, np.flatnonzero(controls)].sum(axis=1)).ravel()
    return result


def keep_shared(inputs: list[AnnData]) -> np.ndarray:
    """Cut the other features of each input down to those that all have, and return their names."""
    names = [pd.Index(adata.uns.get(KEY, []) if KEY in adata.obsm else []) for adata in inputs]
    shared = names[0]
    for of_input in names:
        shared = shared.intersection(of_input[~of_input.duplicated(keep=False)], sort=False)
    for adata, of_input in zip(inputs, names, strict=True):
        values = adata.obsm.pop(KEY, None)
        if len(shared):
            adata.obsm[KEY] = sparse.csr_matrix(values)[:, of_input.get_indexer_for(shared)]
    return shared.to_numpy(dtype=object)
