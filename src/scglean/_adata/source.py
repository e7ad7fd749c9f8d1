"""The matrix that a call reads, and its genes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.tables import gene_names, in_memory
from scglean._calls.messages import (
    Argument,
    InputError,
    Part,
    Parts,
    Suggestion,
    Wording,
)
from scglean._genes.features import is_gene
from scglean._genes.names import GeneNames
from scglean._matrix.errors import MatrixError, NotCountsError
from scglean._matrix.matrix import Matrix
from scglean._scale.detection import scale_of, share_of_fractions

_X = Wording("adata.X", "the matrix")
_RAW = Wording("adata.raw.X", ".raw")


@dataclass(frozen=True)
class Source:
    """``X``, a layer or ``raw.X``, without its features that are not genes."""

    adata: AnnData
    matrix: Matrix
    where: Wording  #: the matrix as a user writes it, for messages
    genes: GeneNames  #: those of the columns of ``matrix``
    not_genes: GeneNames  #: the antibodies, control probes and other features that were set aside
    var_rows: np.ndarray  #: each gene's row in ``adata.var``; -1 for one that only ``raw`` has

    @property
    def names(self) -> pd.Index:
        """What the user calls the genes."""
        return self.genes.shown

    def to_var(self, values: np.ndarray) -> np.ndarray:
        """Lay out a value for each gene as ``adata.var``, with False or NaN in its other rows."""
        laid_out = np.full(self.adata.n_vars, False if values.dtype == bool else np.nan)
        present = self.var_rows >= 0
        laid_out[self.var_rows[present]] = values[present]
        return laid_out

    @contextmanager
    def explaining(
        self, function: str, *, accepts_logs: bool = False, rows: np.ndarray | None = None
    ) -> Iterator[None]:
        """Retell an estimator's complaint about a matrix with the names that the user knows.

        ``accepts_logs`` says that the function takes log-normalised values as well as counts. ``rows``
        are the cells that the estimator was given, if not all.
        """
        try:
            yield
        except MatrixError as error:
            cells = self.adata.obs_names if rows is None else self.adata.obs_names[rows]
            problem = error.describe(
                self.where, lambda i: f"cell {cells[i]!r}", lambda j: f"gene {self.names[j]!r}"
            )
            if isinstance(error, NotCountsError):
                needed = "counts or log-normalised values" if accepts_logs else "raw counts"
                problem = (f"{function} needs {needed}, but ", *problem[1:])
                raise InputError(*problem, remedy=self._where_counts_are(accepts_logs)) from None
            raise InputError(*problem, remedy=error.remedy) from None

    def _where_counts_are(self, accepts_logs: bool) -> Parts:
        adata = self.adata
        others: dict[Wording, tuple[Any, Part]] = {}
        for layer in layer_names(adata):
            others[_layer(layer)] = adata.layers[layer], Suggestion("layer", layer)
        if adata.raw is not None:
            others[_RAW] = adata.raw.X, Suggestion("use_raw", True)
        if adata.X is not None:
            others[_X] = adata.X, Wording("neither layer nor use_raw", "neither --layer nor --use-raw")
        del others[self.where]
        for where, (data, argument) in others.items():
            rows = Matrix(data).head()
            kind = scale_of(rows).kind if rows.nnz and rows.data.min() > 0 else None
            if kind == "counts":
                held = "integers" if share_of_fractions(rows.data) == 0 else "counts"
                return where, f" holds {held}: pass ", argument, "."
            if accepts_logs and kind in ("normalised", "log-normalised"):
                return where, f" holds {kind} values: pass ", argument, "."
        if accepts_logs:
            return "No layer holds them: load the data again, as they were before scaling."
        advice = "No layer holds counts: load them again or, if these are counts, pass "
        return advice, Suggestion("check_counts", False), "."


def read_source(
    adata: AnnData, *, layer: str | None, use_raw: bool, gene_symbols: str | None, progress: bool = False
) -> Source:
    """Find the matrix that ``layer`` and ``use_raw`` name. Nothing is read from it yet."""
    data, where, var = _locate(adata, layer, use_raw)
    var = in_memory(var)
    features = gene_names(var, gene_symbols)
    var_rows = gene_names(adata.var).locate(features) if use_raw else np.arange(len(features))
    genes = is_gene(var, features)
    matrix = Matrix(data, None if genes.all() else np.flatnonzero(genes), progress=progress)
    return Source(adata, matrix, where, features[genes], features[~genes], var_rows[genes])


def layer_names(adata: AnnData) -> list[str]:
    """Return the names of the layers. From anndata 0.13 on, ``X`` is among them as None."""
    return [name for name in adata.layers if name is not None]


def _locate(adata: AnnData, layer: str | None, use_raw: bool) -> tuple[Any, Wording, pd.DataFrame]:
    if use_raw:
        if layer is not None:
            raise InputError("Pass ", Argument("layer"), " or ", Suggestion("use_raw", True), ", not both.")
        if adata.raw is None:
            raise InputError(Argument("use_raw", True), " was passed, but adata.raw is not set.")
        return adata.raw.X, _RAW, adata.raw.var
    layers = layer_names(adata)
    if layer is None:
        if adata.X is None:
            remedy = f"Pass one of the layers {layers} as ", Argument("layer"), "."
            raise InputError(_X, " is not set.", remedy=remedy)
        return adata.X, _X, adata.var
    if layer not in layers:
        raise InputError(Argument("layer", layer), f" is not in adata.layers, which has {layers}.")
    return adata.layers[layer], _layer(layer), adata.var


def _layer(name: str) -> Wording:
    return Wording(f'layers["{name}"]', f'layers["{name}"]')
