"""A stored result's call, put together again so that it can run on some of the cells."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scglean._adata.gene_arguments import read_include_exclude, read_mask
from scglean._adata.provenance import LABEL_ARGUMENTS, kind_of_values, recorded_labels
from scglean._adata.ranking import ranked_genes, stored_genes
from scglean._adata.source import Source, read_source
from scglean._adata.tables import in_memory
from scglean._genes.names import GeneNames, rows_by_name

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    """A selector's data and arguments, with nothing left that depends on a name or a position."""

    source: Source
    obs: pd.DataFrame
    params: dict[str, Any]  #: they suit the AnnData of :meth:`data`

    def data(self, rows: np.ndarray, values: sparse.csr_array) -> AnnData:
        """Return the ``values`` of these rows of the matrix, with the genes named by their columns."""
        names = _column_names(np.arange(len(self.source.genes)))
        var = pd.DataFrame({"symbol": self.source.genes.symbol}, index=names)
        obs = self.obs.iloc[rows].reset_index(drop=True).rename(index=str)
        return AnnData(values, obs=obs, var=var)


def default_call(source: Source, params: Mapping[str, Any]) -> Call:
    """Return the call of a selector that has not been run, on the matrix of ``source``."""
    return Call(
        source, in_memory(source.adata.obs), {**params, "mask_var": read_mask(source, params["mask_var"])}
    )


def recorded_call(adata: AnnData, key: str, result: Mapping[str, Any]) -> Call:
    """Return the call that made a result: on the same kind of matrix, with the same genes and labels."""
    params = dict(result["params"])
    if (place := recorded_place(adata, result)) is None:
        reason = (
            f"it read {result['inputs'].get('values', 'a matrix')}, which neither X nor a layer holds now"
        )
        raise ValueError(_cannot_refit(key, reason))
    layer, use_raw = place
    var = adata.raw.var if use_raw else adata.var
    symbols = params["gene_symbols"] if params.get("gene_symbols") in var.columns else None
    source = read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=symbols)
    obs = in_memory(adata.obs).copy(deep=False)
    for argument in LABEL_ARGUMENTS:
        if (name := params.get(argument)) is None:
            continue
        if (recorded := recorded_labels(adata, result["inputs"], argument)) is None:
            raise ValueError(_cannot_refit(key, f"the labels that it read from obs[{name!r}] are gone"))
        obs[name] = recorded.labels

    genes = {name: recorded_genes(source, key, result, name) for name in ("include", "exclude", "base")}
    if result["format_version"] == 1:  # it kept these two lists only as they were typed
        lists = params.get("include", ()), params.get("exclude", ())
        genes["include"], genes["exclude"] = read_include_exclude(source, *lists)
    for argument, columns in genes.items():
        if argument != "exclude" and (columns < 0).any():
            raise ValueError(_cannot_refit(key, f"the data now lack a gene of its {argument}"))
        params[argument] = _column_names(columns[columns >= 0])
    if "mask_var" in result["inputs"]["genes"]:
        params["mask_var"] = np.isin(
            np.arange(len(source.genes)), recorded_genes(source, key, result, "mask_var")
        )
    else:
        params["mask_var"] = read_mask(
            source, params.get("mask_var", ... if result["method"] == "fssc" else None)
        )
    return Call(source, obs, params | {"layer": None, "use_raw": False, "gene_symbols": None})


def recorded_place(adata: AnnData, result: Mapping[str, Any]) -> tuple[str | None, bool] | None:
    """Return ``layer`` and ``use_raw`` for the matrix that a result read, or None if it is gone.

    If its own place holds another kind of values now, as after normalising, ``X`` and the layers are tried.
    """
    params = result["params"]
    places = [(params.get("layer"), bool(params.get("use_raw"))), (None, False)]
    places += [(layer, False) for layer in adata.layers if layer is not None]
    kind = result["inputs"].get("values")
    for layer, use_raw in places:
        data = adata.raw if use_raw else adata.X if layer is None else adata.layers.get(layer)
        if data is None:
            continue
        source = read_source(adata, layer=layer, use_raw=use_raw, gene_symbols=None)
        if kind is None or kind == kind_of_values(source):
            if (layer, use_raw) != places[0]:
                logger.info("The values that %s read are now taken from %s.", result["method"], source.where)
            return layer, use_raw
    return None


def recorded_genes(source: Source, key: str, result: Mapping[str, Any], argument: str) -> np.ndarray:
    """Return the columns of the genes that an argument named, or -1 for one that is gone."""
    if argument not in result["inputs"]["genes"]:
        return np.empty(0, dtype=np.int64)
    genes = GeneNames.from_arrays(result["inputs"]["genes"][argument])
    # Ranked genes are followed through any renaming, and the others by the names that they had.
    then = stored_genes(result)
    now = ranked_genes(source.adata, key, result)
    columns = source.genes.locate(genes.updated(now, rows_by_name(then.index, genes.index)))
    untraceable = ((source.genes.locate(then) < 0) & (now.index != then.index)).any()
    if untraceable and (lost := columns < 0).any():
        columns[lost] = GeneNames.of(source.genes.index.str.upper()).find(genes.index[lost].str.upper())
        if argument == "exclude" and (columns < 0).any():
            raise ValueError(
                _cannot_refit(key, "the genes were renamed, and those that it excluded are unknown")
            )
    return columns


def _column_names(columns: np.ndarray) -> list[str]:
    return [f"column {column}" for column in columns]


def _cannot_refit(key: str, reason: str) -> str:
    return f"{key!r} cannot be repeated as it was run, since {reason}. Run its selector again on these data."
