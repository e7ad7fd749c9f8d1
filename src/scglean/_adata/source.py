"""The matrix that a call reads, and its genes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.tables import gene_names, in_memory
from scglean._data.errors import EntryError, GeneError, MatrixError, MixedScaleError, NotCountsError
from scglean._data.matrix import Matrix
from scglean._data.scale import scale_of
from scglean._genes.features import is_gene
from scglean._genes.names import GeneNames


@dataclass(frozen=True)
class Source:
    """``X``, a layer or ``raw.X``, without its features that are not genes."""

    adata: AnnData
    matrix: Matrix
    where: str  #: the matrix as a user writes it, for messages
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
    def explaining(self, function: str) -> Iterator[None]:
        """Retell an estimator's complaint about a matrix with the names that the user knows."""
        try:
            yield
        except NotCountsError as error:
            problem = f"{function} needs raw counts, but {self.where} {error.problem}. {self._remedy()}"
            raise ValueError(problem) from None
        except MixedScaleError as error:
            cells = (repr(self.adata.obs_names[row]) for row in error.rows)
            raise ValueError(f"{self.where} {error.describe(*cells)}") from None
        except EntryError as error:
            place = f"cell {self.adata.obs_names[error.row]!r}, gene {self.names[error.column]!r}"
            raise ValueError(
                f"{self.where} {error.problem}, first at {place}. Repair or drop them."
            ) from None
        except GeneError as error:
            raise ValueError(f"Gene {self.names[error.column]!r} {error.problem}.") from None
        except MatrixError as error:
            raise ValueError(f"{self.where} {error.problem}.") from None

    def _remedy(self) -> str:
        others = {
            f'layers["{k}"]': (x, f'layer="{k}"') for k, x in self.adata.layers.items() if k is not None
        }
        if self.adata.raw is not None:
            others["adata.raw.X"] = self.adata.raw.X, "use_raw=True"
        if self.adata.X is not None:
            others["adata.X"] = self.adata.X, "neither layer nor use_raw"
        others.pop(self.where)
        for where, (data, argument) in others.items():
            rows = Matrix(data).head()
            if rows.nnz and rows.data.min() > 0 and scale_of(rows).kind == "counts":
                held = "integers" if (rows.data == np.rint(rows.data)).all() else "counts"
                return f"{where} holds {held}: pass {argument}."
        return "No layer holds counts: load them again or, if these are counts, pass check_counts=False."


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


def _locate(adata: AnnData, layer: str | None, use_raw: bool) -> tuple[Any, str, pd.DataFrame]:
    if use_raw:
        if layer is not None:
            raise ValueError("Pass layer or use_raw=True, not both.")
        if adata.raw is None:
            raise ValueError("use_raw=True was passed, but adata.raw is not set.")
        return adata.raw.X, "adata.raw.X", adata.raw.var
    layers = [name for name in adata.layers if name is not None]
    if layer is None:
        if adata.X is None:
            raise ValueError(f"adata.X is not set. Pass one of the layers {layers} as layer.")
        return adata.X, "adata.X", adata.var
    if layer not in layers:
        raise ValueError(f"layer={layer!r} is not in adata.layers, which has {layers}.")
    return adata.layers[layer], f'layers["{layer}"]', adata.var
