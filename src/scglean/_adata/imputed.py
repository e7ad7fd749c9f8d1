"""Read the arguments of ``pp.scsdae_impute`` from an AnnData, and write its result."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData

from scglean._adata.gene_arguments import read_mask, required_columns, settle_mask
from scglean._adata.labels import read_batches
from scglean._adata.rereading import reopened
from scglean._adata.results import check_destination, result_keys, write_result
from scglean._adata.samples import read_samples
from scglean._adata.source import Source, read_source
from scglean._adata.tables import gene_names
from scglean._calls.arguments import check_choice
from scglean._calls.messages import Argument, InputError, Part, Suggestion
from scglean.estimators.selection.candidates import N_CANDIDATES

if TYPE_CHECKING:
    from scglean.estimators.sdae import SDAE

#: The bytes of an imputed value in each kind of output: a float32 and, in a sparse layer, its column.
_BYTES_PER_VALUE = {"layer": 8, "obsm": 4}


@dataclass(frozen=True)
class ImputationRequest:
    """The arguments of one call, with the columns and genes that they name looked up."""

    source: Source
    params: dict[str, Any]  #: the arguments as the result records them
    mask: np.ndarray | None
    included: np.ndarray  #: the columns of the genes in ``include``
    batches: np.ndarray | None
    samples: dict[str, Any]  #: the columns of ``obs`` with donors and conditions
    copy: bool

    @property
    def is_lazy(self) -> bool:
        """Whether the result is a Dask array, which takes no memory until it is written or computed.

        A copy is wholly in memory, so that it can be saved over the file that it came from.
        """
        if self.params["output"] != "layer" or self.copy or self.source.matrix.in_memory:
            return False
        return find_spec("dask") is not None

    def fit_arguments(self) -> dict[str, Any]:
        """Return the keywords of ``SDAE.fit``. Genes that only ``raw`` has cannot be written."""
        return {
            "batches": self.batches,
            "samples": self.samples,
            "mask": self.mask,
            "include": self.included,
            "exclude": np.flatnonzero(self.source.var_rows < 0),
            "gene_names": self.source.genes,
        }


def read_request(adata: AnnData, params: dict[str, Any], *, copy: bool) -> ImputationRequest:
    """Look the arguments up, and refuse a result that could not be stored. The matrix is not read yet."""
    check_destination(adata, params["key_added"], copy=copy)
    source = read_source(
        adata,
        layer=params["layer"],
        use_raw=params["use_raw"],
        gene_symbols=params["gene_symbols"],
        progress=params["progress"],
    )
    mask_var = settle_mask(source, params["mask_var"])
    mask = read_mask(source, mask_var)
    included = required_columns(source, params["include"], "include")
    batches = read_batches(adata, params["batch_key"])
    samples = read_samples(adata, params["sample_keys"], params["batch_key"])
    params = {**params, "mask_var": mask_var, "sample_keys": list(samples)}
    request = ImputationRequest(source, params, mask, included, batches, samples, copy)
    _check_output(request)
    if not request.is_lazy:
        _check_size(request)
    return request


def write_imputation(request: ImputationRequest, model: "SDAE") -> AnnData | None:
    """Impute every cell with the fitted ``model``, and write the result."""
    source = request.source
    key = request.params["key_added"]
    imputed_var_rows = source.var_rows[model.imputer_.columns]
    values, latent = _impute(request, model, imputed_var_rows)
    layers = {}
    obsm = {}
    if request.params["output"] == "layer":
        layers[key] = values
    else:
        obsm[key] = values
    obsm[f"X_{key}"] = latent

    scores = model.evidence_
    imputed_names = gene_names(source.adata.var).index[np.sort(imputed_var_rows)]
    uns = {
        "genes": imputed_names.to_numpy(dtype=object),
        "self_check": scores.self_check,
        "passed": model.passed_,
        "imputed": bool(model.imputed_.any()),
        "held_out_molecules": float(scores.n_molecules),
        "alpha": model.alpha_,
        "history": scores.history.set_axis(scores.history.index.astype(str)),
        "stopped_at": scores.stopped_at,
        "sample_keys": list(request.samples),
        "model": model.to_arrays(),
    }
    return write_result(
        source.adata,
        key,
        method="scsdae_impute",
        params=request.params,
        source=source,
        uns=uns,
        layers=layers,
        obsm=obsm,
        var={f"{key}_imputed": source.to_var(model.imputed_)},
        copy=request.copy,
    )


def _impute(
    request: ImputationRequest, model: "SDAE", imputed_var_rows: np.ndarray
) -> tuple[Any, np.ndarray]:
    """Ask the method for its values in the columns of ``adata.var``, and for the latent points."""
    from scglean.estimators.sdae.results_pass import Layout, ResultsPass, matrix_changed  # imports torch

    source = request.source
    adata = source.adata
    var_rows_of_raw = None
    if request.params["use_raw"]:  # raw has genes of its own
        var_rows_of_raw = gene_names(adata.var).locate(gene_names(adata.raw.var))
    # Features that are not genes are read too: the layer has a column for them.
    matrix = source.matrix.with_all_features()
    results_pass = ResultsPass.of(
        model,
        matrix,
        Layout(adata.n_vars, imputed_var_rows, var_rows_of_raw),
        gene_columns=source.matrix.columns,
        imputed_genes=model.imputer_.columns,
        batches=request.batches,
        samples=request.samples,
    )
    if request.is_lazy:
        return results_pass.lazy_layer(matrix, reopened(matrix, matrix_changed))
    if request.params["output"] == "layer":
        return results_pass.layer(matrix)
    return results_pass.dense_block(matrix)


def _check_output(request: ImputationRequest) -> None:
    """Refuse a result that would have no place, or that would overwrite its own input or other data."""
    source = request.source
    key = request.params["key_added"]
    check_choice("output", request.params["output"], _BYTES_PER_VALUE)
    if str(source.where) == f'layers["{key}"]':
        raise InputError(
            Argument("key_added", key),
            " would overwrite the layer that is read.",
            remedy=("Pass another ", Argument("key_added"), "."),
        )
    slot = "layers" if request.params["output"] == "layer" else "obsm"
    # A slot outlasts ``uns`` in a concatenation, and the latent space then shows whose it is.
    is_ours = key in result_keys(source.adata) or f"X_{key}" in source.adata.obsm
    if key in getattr(source.adata, slot) and not is_ours:
        raise InputError(
            Argument("key_added", key),
            f" would overwrite {slot}[{key!r}], which is not a result of scglean.",
            remedy=("Pass another ", Argument("key_added"), "."),
        )
    only_in_raw = request.included[source.var_rows[request.included] < 0]
    if len(only_in_raw):
        name = source.names[only_in_raw[0]]
        raise InputError(
            Argument("include"),
            f" names {name!r}, which only adata.raw has, so the result has no column for it.",
            remedy="Impute adata.raw.to_adata() instead.",
        )


def _check_size(request: ImputationRequest) -> None:
    """Refuse imputed values that could take more than ``max_gb``."""
    output = request.params["output"]
    max_gb = request.params["max_gb"]
    n_cells, n_genes = request.source.matrix.shape
    n_masked = N_CANDIDATES if request.mask is None else int(request.mask.sum())
    n_imputed = min(n_genes, n_masked + len(request.included))
    gigabytes = {name: n_cells * n_imputed * size / 1e9 for name, size in _BYTES_PER_VALUE.items()}
    if not gigabytes[output] > max_gb:
        return
    n_allowed = int(n_imputed * max_gb / gigabytes[output])
    remedy: list[Part] = ["Impute fewer genes with ", Argument("mask_var"), f" (up to {n_allowed:,})"]
    if output == "layer":
        dense_block = f" for a dense block of these genes alone ({gigabytes['obsm']:.3g} GB)"
        remedy += [", pass ", Suggestion("output", "obsm"), dense_block]
    remedy += [", or raise ", Argument("max_gb"), "."]
    shown_limit = int(max_gb) if max_gb % 1 == 0 else float(f"{max_gb:g}")
    raise InputError(
        f"Imputing {n_imputed:,} genes in {n_cells:,} cells takes {gigabytes[output]:.3g} GB, more than ",
        Argument("max_gb", shown_limit),
        ".",
        remedy=tuple(remedy),
    )
