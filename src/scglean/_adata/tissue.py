"""Where the cells of a spatial data set lie: their positions, and the sections that those are in."""

import logging
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.samples import BATCH_WORDS, DONOR_WORDS, find_columns
from scglean._adata.tables import column, in_memory
from scglean._calls.messages import Argument, InputError, Suggestion

_SECTION_WORDS = re.compile(r"\b(section|slide|slice|bregma)(id|name|number)?s?\b")


def read_positions(adata: AnnData, spatial_key: str | None) -> np.ndarray | None:
    """Return the (n_cells, 2 or 3) positions. Only the default key may be absent, which gives None."""
    if spatial_key is None or (spatial_key == "spatial" and spatial_key not in adata.obsm):
        return None
    remedy = "Pass ", Suggestion("spatial_key", None), " to do without positions."
    if spatial_key not in adata.obsm:
        raise InputError(Argument("spatial_key", spatial_key), " is not in obsm.", remedy=remedy)
    positions = in_memory(adata.obsm[spatial_key])
    if isinstance(positions, pd.DataFrame) and all(map(pd.api.types.is_numeric_dtype, positions.dtypes)):
        positions = positions.to_numpy(dtype=np.float64, na_value=np.nan)  # nullable columns give objects
    positions = np.asarray(positions)
    if positions.shape[1:] not in ((2,), (3,)) or positions.dtype.kind not in "iuf":
        raise InputError(
            f"obsm[{spatial_key!r}] must hold two or three numbers for each cell.", remedy=remedy
        )
    return positions.astype(np.float64)


def section_columns(adata: AnnData, batch_key: str | None) -> list[str]:
    """Return ``batch_key`` or, without it, the columns that are named as sections, samples or batches."""
    if batch_key is not None:
        column(adata.obs, batch_key, "batch_key", "obs")
        return [batch_key]
    names = find_columns(adata, _SECTION_WORDS, DONOR_WORDS, BATCH_WORDS)
    if names:
        logging.getLogger(__name__).info("Cells are neighbours only within a level of %s.", names)
    return names


def read_sections(adata: AnnData, columns: Iterable[str]) -> np.ndarray:
    """Return a code for each combination of the columns' values."""
    codes = np.zeros(adata.n_obs, dtype=np.int64)
    for name in columns:
        levels, uniques = pd.factorize(column(adata.obs, name, "batch_key", "obs"), use_na_sentinel=False)
        codes, _ = pd.factorize(codes * len(uniques) + levels)
    return codes
