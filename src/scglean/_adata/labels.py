"""The columns of ``obs`` that a call reads: classes, batches, and groups that are held out whole."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData

from scglean._adata.samples import BATCH_WORDS, DONOR_WORDS, is_named
from scglean._adata.tables import column, in_memory
from scglean._calls.messages import (
    Argument,
    InputError,
)
from scglean._labels.batches import check_batches
from scglean._labels.classes import Classes, as_classes


def read_classes(adata: AnnData, groupby: str) -> Classes:
    """Return ``obs[groupby]``, without its unlabelled cells and its classes of one or two."""
    return as_classes(column(adata.obs, groupby, "groupby", "obs").array, f"obs[{groupby!r}]")


def as_levels(groupby: str | Iterable[str]) -> list[str]:
    """Return the columns of a hierarchy, coarse to fine. One column is a hierarchy of one level."""
    levels = list(groupby) if isinstance(groupby, Iterable) and not isinstance(groupby, str) else [groupby]
    if not levels or len(set(levels)) < len(levels):
        raise InputError(Argument("groupby", levels), " must name at least one column, and none twice.")
    return levels


def read_batches(adata: AnnData, batch_key: str | None) -> np.ndarray | None:
    """Return each cell's batch as text, or None without a ``batch_key``."""
    if batch_key is None:
        return None
    batches = column(adata.obs, batch_key, "batch_key", "obs")
    check_batches(batches, f"obs[{batch_key!r}]", is_named=is_named(batch_key, DONOR_WORDS, BATCH_WORDS))
    return batches.astype(str).to_numpy(dtype=str)


def read_groups(adata: AnnData, split_by: str | None) -> np.ndarray | None:
    """Return the patient or donor of each cell as a code, or None without a ``split_by``."""
    if split_by is None:
        return None
    groups = column(adata.obs, split_by, "split_by", "obs")
    if (missing := groups.isna()).any():
        raise InputError(
            f"obs[{split_by!r}] is missing for {missing.sum()} samples, first {missing.idxmax()!r}, so they "
            "could straddle a fold.",
            remedy="Give them a group, or drop them.",
        )
    return groups.factorize()[0]


def stored_colours(adata: AnnData, groupby: str) -> list[str]:
    """Return the colours that scanpy has stored for the categories of ``obs[groupby]``, if any."""
    return list(in_memory(adata.uns.get(f"{groupby}_colors", ())))
