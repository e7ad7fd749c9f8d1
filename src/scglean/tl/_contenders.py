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
from scipy import sparse

from scglean._adata.gene_arguments import listed_columns, required_columns
from scglean._adata.leakage import origin, results_of_labels
from scglean._adata.ranking import ranked_genes
from scglean._adata.refit import Call, default_call, recorded_call, recorded_genes
from scglean._adata.results import read_result, result_keys
from scglean._adata.source import Source
from scglean._calls.arguments import check_count, nearest
from scglean.estimators.evaluation.baselines import BASELINES
from scglean.estimators.evaluation.folds import Fold
from scglean.estimators.evaluation.trial import RANKED, Contender

#: Names that stand for a function of ``tl`` with its defaults, where no result has that key.
_FUNCTIONS = {"clearf": "clearf_pp", "clearf_pp": "clearf_pp", "fssc": "fssc", "panel": "design_panel"}


class Contenders:
    """Turns selectors and lists into contenders that see nothing of a fold's held-out rows."""

    def __init__(
        self,
        source: Source,
        rows: np.ndarray,
        sample: sparse.csr_array,
        groupby: str,
        reading: Mapping[str, Any],
        independent: list[str],
    ) -> None:
        self.source, self.adata, self.rows = source, source.adata, rows
        self.sample = sample
        self.groupby, self.reading, self.independent = groupby, reading, independent
        self.stored = {key: read_result(self.adata, key) for key in result_keys(self.adata, "ranking")}
        self._origins: dict[str, tuple[str, str, int]] = {}

    def with_origins(self, selectors: pd.DataFrame) -> pd.DataFrame:
        """Add to the table of selectors which run of which result each one repeated."""
        origins = [self._origins.get(name, ("", "", 0)) for name in selectors["selector"]]
        table = pd.DataFrame(origins, selectors.index, ["result", "fingerprint", "n_lacking"])
        return selectors.join(table)

    def fixed(self, name: str, genes: Iterable[str]) -> Contender:
        """A list as it is, unless it was chosen with these labels."""
        columns, _ = listed_columns(self.source, genes, f"panel {name!r}")
        if not len(columns):
            raise ValueError(f"Panel {name!r} has no genes.")
        key, is_head = origin(self.adata, self.source.genes.index[columns], self.groupby) or ("", False)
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
        choose = self._repeat(name, key, [size])
        return Contender(name, "selector", choose, [size], size, np.intersect1d(base, columns))

    def selector(
        self, name: str, selector: Any, sizes: Sequence[int], focus: int, *, own_size: bool
    ) -> Contender:
        """A callable, the key of a result, or a name. With ``own_size``, a result is stressed at its own."""
        stored = self.stored
        if callable(selector):
            return Contender(name, "selector", partial(self._call, selector, sizes), sizes, focus)
        if not isinstance(selector, str):
            raise ValueError(
                f"Selector {name!r} is neither a name nor a function. Pass gene lists as panels."
            )
        if selector in stored:
            own = int(stored[selector]["n_selected"]) if own_size else focus
            check_count(
                "n_genes", own, maximum=len(stored[selector]["ranking"]), of=f"genes that {selector!r} ranks"
            )
            sizes = sorted({own, *(n for n in sizes if n <= len(stored[selector]["ranking"]))})
            choose = self._repeat(name, selector, sizes)
            return Contender(name, "selector", choose, sizes, own, self._base(selector))
        if selector in BASELINES:
            return Contender(name, "baseline", partial(_baseline, selector, sizes), sizes, focus)
        if selector in _FUNCTIONS:
            params = {"groupby": self.groupby, "prepare": self.reading["prepare"]}
            call = default_call(self.source, params | {"mask_var": ... if selector == "fssc" else None})
            choose = self._refit(selector, call, _FUNCTIONS[selector], sizes)
            return Contender(name, "selector", choose, sizes, focus)
        known = [*stored, *BASELINES, *_FUNCTIONS]
        raise ValueError(
            f"Selector {selector!r} is not a callable or one of {known}.{nearest(selector, known)}"
        )

    def _base(self, key: str) -> np.ndarray:
        columns = recorded_genes(self.source, key, self.stored[key], "base")
        return columns[columns >= 0]

    def _repeat(self, name: str, key: str, sizes: Sequence[int]) -> Callable:
        result = self.stored[key]
        call = recorded_call(self.adata, key, result)
        self._refuse_inherited(key, call)
        if len(missing := result.get("base_missing", ())):
            listed_columns(
                self.source, [*self.source.genes.index[self._base(key)], *missing], "base"
            )  # to warn
        ranked = ranked_genes(self.adata, key, result)
        is_there = call.source.genes.locate(ranked) >= 0
        check_count("n_genes", max(sizes), maximum=int(is_there.sum()), of=f"genes of {key!r} that are left")
        only_in_raw = (is_there & (self.source.genes.locate(ranked) < 0))[: max(sizes)]
        if only_in_raw.any():
            raise ValueError(_only_in_raw(key, ranked.shown[only_in_raw.argmax()]))
        self._origins[name] = key, result["inputs"]["fingerprint"], int((~is_there).sum())
        return self._refit(key, call, result["method"], sizes)

    def _refit(self, key: str, call: Call, method: str, sizes: Sequence[int]) -> Callable:
        function = getattr(import_module("scglean.tl"), method)
        accepted = signature(function).parameters
        params = call.params
        if accepted["n_genes"].default is Parameter.empty:
            params = params | {"n_genes": max(params.get("n_genes", 0), *sizes)}
        if "device" in params:
            from scglean._torch.device import device_names

            if params["device"] not in device_names():  # the result may come from another machine
                params = params | {"device": "auto"}
        params = params | {"key_added": "refit", "progress": False, "copy": False}
        params = {name: value for name, value in params.items() if name in accepted}
        is_scored_matrix = call.source.where == self.source.where
        data = call.data(self.rows, self.sample if is_scored_matrix else call.source.matrix.take(self.rows))
        names = call.source.names
        to_scored = np.arange(len(names)) if is_scored_matrix else self.source.genes.locate(call.source.genes)

        def choose(fold: Fold) -> dict[int, np.ndarray]:
            train = data[fold.train].copy()
            function(train, **params)
            rank = train.var["refit_rank"].to_numpy()
            best = np.argsort(rank)[: min(max(RANKED, *sizes), np.sum(rank >= 1))]
            if (lacking := to_scored[best[: max(sizes)]] < 0).any():
                raise ValueError(_only_in_raw(key, names[best[lacking.argmax()]]))
            return _heads(to_scored[best][to_scored[best] >= 0], sizes)

        return choose

    def _refuse_inherited(self, key: str, call: Call) -> None:
        """A refit is no cure if its mask or its forced genes came from the labels of all samples."""
        result = self.stored[key]
        for name in ("base", "include", "mask_var"):
            columns = recorded_genes(call.source, key, result, name)
            genes = call.source.genes.index[columns[columns >= 0]]
            if len(genes) < 5 or key in self.independent:
                continue
            found = origin(self.adata, genes, self.groupby, besides=key)
            if found and found[1] and len(genes) < len(self.stored[found[0]]["ranking"]):
                raise ValueError(
                    f"The {name} of {key!r} is the top of {found[0]!r}, which was chosen with these labels "
                    "on all samples. Pass a callable that runs both steps, so that both are refitted."
                )

    def _call(self, selector: Callable, sizes: Sequence[int], fold: Fold) -> dict[int, np.ndarray]:
        panels = {}
        for size in sizes:
            answer = np.asarray(list(selector(self._training[fold.train].copy(), size)))
            genes = self.adata.var_names[answer] if self._are_places(answer) else answer
            columns = required_columns(self.source, genes[: max(RANKED, *sizes)], "A selector's answer")
            if len(columns) < size:
                raise ValueError(
                    f"A selector was asked for {size} genes and gave {len(columns)} different ones."
                )
            if len(columns) >= max(sizes) > size:  # a ranking, which serves every size
                return _heads(columns, sizes)
            panels[size] = columns[:size]
        return panels

    def _are_places(self, answer: np.ndarray) -> bool:
        """A mask or column numbers, unless numbers are what the genes are called."""
        is_numbers = answer.dtype.kind in "iu"
        return answer.dtype == bool or (is_numbers and self.adata.var_names.dtype.kind not in "iu")

    @cached_property
    def _training(self) -> AnnData:
        """The rows that take part, without anything that an earlier run learnt from the labels."""
        adata = self.adata[self.rows].to_memory(copy=True)
        for key in results_of_labels(self.adata, self.groupby):
            written = self.stored[key]["written"].get("var", ())
            adata.var = adata.var.drop(columns=list(written), errors="ignore")
        for key in result_keys(self.adata, "inputs"):
            adata.obsm.pop(self.adata.uns[key]["inputs"].get("codes"), None)
        adata.uns = {}
        return adata


def _only_in_raw(key: str, gene: str) -> str:
    return f"{key!r} chose {gene!r}, which only raw has. Pass use_raw=True."


def _baseline(name: str, sizes: Sequence[int], fold: Fold) -> dict[int, np.ndarray]:
    genes, values = fold.candidates
    order = BASELINES[name](values, fold.classes.codes[fold.train], np.random.default_rng(fold.seed))
    return _heads(genes[order], sizes)


def _heads(ranking: np.ndarray, sizes: Sequence[int]) -> dict[int, np.ndarray]:
    return {size: ranking[:size] for size in (*sizes, RANKED)}
