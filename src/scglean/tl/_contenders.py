"""What ``evaluate`` is asked to compare, as functions of a fold."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from importlib import import_module
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.matching import listed_columns
from scglean._adata.provenance import origin, results_of_labels, selector_results
from scglean._adata.results import read_ranking, read_result
from scglean._adata.source import Source, as_names, nearest
from scglean._data.arguments import check_count
from scglean._data.names import rows_by_name
from scglean.estimators.validation.baselines import BASELINES
from scglean.estimators.validation.folds import Fold
from scglean.estimators.validation.trial import RANKED, Contender

#: Names that stand for a function of ``tl`` with its defaults, where no result has that key.
_FUNCTIONS = {"clearf": "clearf_pp", "clearf_pp": "clearf_pp", "fssc": "fssc", "panel": "design_panel"}


class Contenders:
    """Turns selectors and lists into contenders that see nothing of a fold's held-out rows."""

    def __init__(
        self,
        source: Source,
        rows: np.ndarray,
        groupby: str,
        reading: Mapping[str, Any],
        independent: list[str],
    ) -> None:
        self.source, self.adata, self.rows = source, source.adata, rows
        self.groupby, self.reading, self.independent = groupby, reading, independent

    def fixed(self, name: str, genes: Iterable[str]) -> Contender:
        """A list as it is, unless it was chosen with these labels."""
        columns, _ = listed_columns(self.source, genes, f"panel {name!r}")
        if not len(columns):
            raise ValueError(f"Panel {name!r} has no genes.")
        key, is_head = origin(self.adata, self.source.var.index[columns], self.groupby) or ("", False)
        if not key or name in self.independent:
            return Contender(name, "list", lambda fold: {len(columns): columns}, [len(columns)], len(columns))
        if not is_head:
            raise ValueError(
                f"Panel {name!r} seems to come from uns[{key!r}], which was made with these labels, so its "
                "score would be inflated. Pass the selector in selectors, to be refitted in each fold; or, "
                f"if the list was chosen on other data, pass independent=[{name!r}]."
            )
        message = (
            f"Panel {name!r} is the top of {key!r}, chosen with these labels: it is chosen anew in each fold."
        )
        warnings.warn(message, stacklevel=4)
        base = self._base(key)
        size = len(np.setdiff1d(columns, base))
        choose = self._refit(key, _stored_params(self.adata, key), self.adata.uns[key]["method"], [size])
        return Contender(name, "selector", choose, [size], size, np.intersect1d(base, columns))

    def selector(
        self, name: str, selector: Any, sizes: Sequence[int], focus: int, *, own_size: bool
    ) -> Contender:
        """A callable, the key of a result, or a name. With ``own_size``, a result is stressed at its own."""
        stored = selector_results(self.adata)
        if callable(selector):
            return Contender(name, "selector", partial(self._call, selector, sizes), sizes, focus)
        if selector in stored:
            own = int(stored[selector]["n_selected"]) if own_size else focus
            check_count(
                "n_genes", own, most=len(stored[selector]["ranking"]), of=f"genes that {selector!r} ranks"
            )
            sizes = sorted({own, *(n for n in sizes if n <= len(stored[selector]["ranking"]))})
            choose = self._refit(
                selector, _stored_params(self.adata, selector), stored[selector]["method"], sizes
            )
            return Contender(name, "selector", choose, sizes, own, self._base(selector))
        if selector in BASELINES:
            return Contender(name, "baseline", partial(_baseline, selector, sizes), sizes, focus)
        if selector in _FUNCTIONS:
            params = {"groupby": self.groupby, **self.reading}
            choose = self._refit(selector, params, _FUNCTIONS[selector], sizes)
            return Contender(name, "selector", choose, sizes, focus)
        known = [*stored, *BASELINES, *_FUNCTIONS]
        raise ValueError(
            f"Selector {selector!r} is not a callable or one of {known}.{nearest(selector, known)}"
        )

    def _base(self, key: str) -> np.ndarray:
        ids = pd.Index(self.adata.uns[key].get("base", ()), dtype=object)
        return (columns := rows_by_name(self.source.var.index, ids))[columns >= 0]

    def _refit(self, key: str, params: dict[str, Any], method: str, sizes: Sequence[int]) -> Callable:
        function = getattr(import_module("scglean.tl"), method)
        accepted = signature(function).parameters
        if accepted["n_genes"].default is Parameter.empty:
            params = params | {"n_genes": max(params.get("n_genes", 0), *sizes)}
        if "device" in params:
            from scglean._torch.device import device_names

            if params["device"] not in device_names():  # the result may come from another machine
                params = params | {"device": "auto"}
        params = params | {"key_added": key, "progress": False, "copy": False}
        params = {name: value for name, value in params.items() if name in accepted}
        self._refuse_inherited(key, params)

        def choose(fold: Fold) -> dict[int, np.ndarray]:
            function(train := self._training[fold.train].copy(), **params)
            ids = read_ranking(train, key).index[: max(RANKED, *sizes)]
            columns = rows_by_name(self.source.var.index, ids)
            rank = np.append(train.var[f"{key}_rank"].to_numpy(), np.nan)[self.source.var_rows]
            columns[rank[rank <= len(ids)].astype(int) - 1] = np.flatnonzero(
                rank <= len(ids)
            )  # names may repeat
            if (lacking := columns < 0).any():
                raise ValueError(f"{key!r} chose {ids[lacking][0]!r}, which only raw has. Pass use_raw=True.")
            return _heads(columns, sizes)

        return choose

    def _refuse_inherited(self, key: str, params: Mapping[str, Any]) -> None:
        """A refit is no cure if its mask or its forced genes came from the labels of all samples."""
        tainted = [other for other in results_of_labels(self.adata, self.groupby) if other != key]
        mask = params.get("mask_var")
        lists = {name: as_names(params.get(name, ())) for name in ("base", "include")}
        if mask is not None and (flags := self.source.mask(mask)) is not None:
            lists["mask_var"] = list(self.source.var.index[flags])
        for name, genes in lists.items():
            found = origin(self.adata, genes, self.groupby) if len(genes) >= 5 else None
            whole = found is not None and len(genes) >= len(self.adata.uns[found[0]].get("ranking", ()))
            if found and found[0] in tainted and found[1] and not whole and key not in self.independent:
                raise ValueError(
                    f"The {name} of {key!r} is the top of {found[0]!r}, which was chosen with these labels "
                    "on all samples. Pass a callable that runs both steps, so that both are refitted."
                )

    def _call(self, selector: Callable, sizes: Sequence[int], fold: Fold) -> dict[int, np.ndarray]:
        panels = {}
        for size in sizes:
            answer = np.asarray(list(selector(self._training[fold.train].copy(), size)))
            genes = self.adata.var_names[answer] if answer.dtype.kind in "biu" else answer
            columns = self.source.columns(genes[: max(RANKED, *sizes)], "A selector's answer")
            if len(columns) < size:
                raise ValueError(
                    f"A selector was asked for {size} genes and gave {len(columns)} different ones."
                )
            if len(columns) >= max(sizes) > size:  # a ranking, which serves every size
                return _heads(columns, sizes)
            panels[size] = columns[:size]
        return panels

    @cached_property
    def _training(self) -> AnnData:
        """The rows that take part, without anything that an earlier run learnt from the labels."""
        adata = self.adata[self.rows].to_memory(copy=True)
        for key in results_of_labels(self.adata, self.groupby):
            written = self.adata.uns[key]["written"].get("var", ())
            adata.var = adata.var.drop(columns=list(written), errors="ignore")
        adata.uns = {}
        return adata


def _stored_params(adata: AnnData, key: str) -> dict[str, Any]:
    """A result's parameters as Python's own types, which a file has turned into NumPy's."""
    params = read_result(adata, key)["params"]
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in params.items()}


def _baseline(name: str, sizes: Sequence[int], fold: Fold) -> dict[int, np.ndarray]:
    genes, values = fold.candidates
    order = BASELINES[name](values, fold.classes.codes[fold.train], np.random.default_rng(fold.seed))
    return _heads(genes[order], sizes)


def _heads(ranking: np.ndarray, sizes: Sequence[int]) -> dict[int, np.ndarray]:
    return {size: ranking[:size] for size in (*sizes, RANKED)}
