"""Lay imputed blocks out as a layer of ``adata``, or as a dense block for ``obsm``."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from scglean._adata.rereading import checksum, reopened, require_unchanged
from scglean._adata.source import Source
from scglean._adata.tables import gene_names
from scglean._calls.arguments import check_choice
from scglean._calls.torch_state import default_torch_state
from scglean._matrix.assembly import RowStack, overlay
from scglean.estimators.selection.candidates import N_CANDIDATES

if TYPE_CHECKING:
    from scglean.estimators.sdae import SDAE
    from scglean.estimators.sdae.imputer import ImputedBlock

#: What an imputed value takes: a float32 and, in a sparse layer, its column.
_BYTES_PER_VALUE = {"layer": 8, "obsm": 4}


def check_output(source: Source, include: np.ndarray, key: str, output: str) -> None:
    """Refuse a result that would have no place, or that would overwrite its own input."""
    check_choice("output", output, _BYTES_PER_VALUE)
    if str(source.where) == f'layers["{key}"]':
        raise ValueError(f"key_added={key!r} would overwrite the layer that is read. Pass another key_added.")
    if len(homeless := include[source.var_rows[include] < 0]):
        raise ValueError(
            f"include names {source.names[homeless[0]]!r}, which only adata.raw has, so the result has no "
            "column for it. Impute adata.raw.to_adata() instead."
        )


def check_size(
    source: Source, mask: np.ndarray | None, include: np.ndarray, output: str, max_gb: float, *, lazy: bool
) -> None:
    """Refuse, before anything is read, imputed values that could take more than ``max_gb``."""
    n_cells, n_genes = source.matrix.shape
    n_imputed = min(n_genes, (N_CANDIDATES if mask is None else int(mask.sum())) + len(include))
    gigabytes = {name: n_cells * n_imputed * size / 1e9 for name, size in _BYTES_PER_VALUE.items()}
    if gigabytes[output] > max_gb and not lazy:
        fitting = int(n_imputed * max_gb / gigabytes[output])
        dense = f', pass output="obsm" for a dense block of these genes alone ({gigabytes["obsm"]:.3g} GB)'
        raise ValueError(
            f"Imputing {n_imputed:,} genes in {n_cells:,} cells takes {gigabytes[output]:.3g} GB, more than "
            f"max_gb={max_gb:g}. Impute fewer genes with mask_var (up to {fitting:,})"
            f"{dense if output == 'layer' else ''}, or raise max_gb."
        )


def imputed_result(
    source: Source,
    model: "SDAE",
    batches: np.ndarray | None,
    samples: dict[str, Any],
    *,
    key: str,
    output: str,
    use_raw: bool,
    lazy: bool,
) -> dict[str, dict[str, Any]]:
    """The results pass: ``uns`` and the other slots, as :func:`write_result` takes them."""
    adata, n_cells = source.adata, source.adata.n_obs
    var_rows = source.var_rows[model.imputer_.columns]
    imputer, codes = model.imputer_, model.batch_codes(batches, n_cells)
    bounds = model.cell_bounds(imputer, source.matrix, batches, samples)
    # Features that are not genes are read too: the layer has a column for them.
    matrix, genes = source.matrix.with_all_features(), source.matrix.columns
    lay_out = partial(_laid_out, var_rows=var_rows, from_raw=_from_raw(adata) if use_raw else None)
    latent: list[np.ndarray] = []
    checksums: dict[int, int] = {}

    def blocks() -> Iterator["ImputedBlock"]:
        for block in imputer.blocks(matrix, codes, genes, bounds):
            latent.append(block.latent)
            yield block

    def of_block(rows: slice, block: sparse.csr_array) -> sparse.csr_array:
        require_unchanged(block, checksums.get(rows.start))
        with default_torch_state():
            parts = [lay_out(part) for part in imputer.parts(block, codes[rows], genes, bounds[rows])]
        return sparse.vstack(parts, format="csr")

    def latent_and_checksum(rows: slice, block: sparse.csr_array) -> tuple[int, int, np.ndarray]:
        of_genes = block if genes is None else block[:, genes]
        return rows.start, checksum(block), imputer.embed(of_genes, codes[rows])

    layers, obsm = {}, {}
    if lazy:
        for first_row, total, points in matrix.map(latent_and_checksum):
            checksums[first_row] = total
            latent.append(points)
        layers[key] = reopened(matrix).lazy(of_block, adata.n_vars)
    elif output == "layer":
        layer = RowStack(adata.n_vars)
        for block in blocks():
            layer.append(lay_out(block))
        layers[key] = layer.matrix()
    else:
        obsm[key] = _dense_block(blocks(), n_cells, np.argsort(var_rows))
    evidence = model.evidence_
    uns = {
        "genes": gene_names(adata.var).index[np.sort(var_rows)].to_numpy(dtype=object),
        "self_check": evidence.self_check,
        "passed": model.passed_,
        "imputed": bool(model.imputed_.any()),
        "held_out_molecules": float(evidence.n_molecules),
        "alpha": model.alpha_,
        "history": evidence.history.set_axis(evidence.history.index.astype(str)),
        "stopped_at": evidence.stopped_at,
        "sample_keys": list(samples),
        "model": model.to_arrays(),
    }
    obsm[f"X_{key}"] = np.concatenate(latent)
    var = {f"{key}_imputed": source.to_var(model.imputed_)}
    return {"uns": uns, "layers": layers, "obsm": obsm, "var": var}


def is_lazy(source: Source, output: str, *, copy: bool) -> bool:
    """Whether the result is a Dask array, which takes no memory until it is written or computed.

    A copy is wholly in memory, so that it can be saved over the file that it came from.
    """
    return output == "layer" and not copy and not source.matrix.in_memory and find_spec("dask") is not None


def _from_raw(adata: AnnData) -> sparse.csr_array:
    """The product that takes the columns of ``raw``, which has genes of its own, to those of ``var``."""
    rows = gene_names(adata.var).locate(gene_names(adata.raw.var))
    shared = np.flatnonzero(rows >= 0)
    ones = np.ones(len(shared), dtype=np.float32)
    return sparse.csr_array((ones, (shared, rows[shared])), shape=(len(rows), adata.n_vars))


def _laid_out(
    block: "ImputedBlock", var_rows: np.ndarray, from_raw: sparse.csr_array | None
) -> sparse.csr_array:
    observed = block.observed if from_raw is None else (block.observed @ from_raw).sorted_indices()
    return overlay(observed, block.values, var_rows)


def _dense_block(blocks: Iterator["ImputedBlock"], n_cells: int, order: np.ndarray) -> np.ndarray:
    values, start = np.empty((n_cells, len(order)), dtype=np.float32), 0
    for block in blocks:
        values[start : start + len(block.values)] = block.values.take(order, axis=1)
        start += len(block.values)
    return values
