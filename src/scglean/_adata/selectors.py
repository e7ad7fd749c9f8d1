"""The ``selectors`` and ``panels`` of ``evaluate``, turned from names into selectors that work on arrays."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.gene_arguments import listed_columns, read_mask, required_columns
from scglean._adata.leakage import find_origin, results_of_labels
from scglean._adata.preselection import ALL_GENES, LuckCheck
from scglean._adata.provenance import recorded_labels
from scglean._adata.ranking import ranked_genes
from scglean._adata.refit import (
    recorded_clusters,
    recorded_column,
    recorded_gene_arguments,
    recorded_genes,
    recorded_panel_labels,
    recorded_source,
)
from scglean._adata.results import read_result, result_keys
from scglean._adata.source import Source
from scglean._adata.tables import column
from scglean._calls.arguments import check_count, nearest
from scglean._calls.messages import (
    Argument,
    InputError,
    InputWarning,
    Suggestion,
)
from scglean._genes.names import as_names
from scglean.estimators.evaluation.baselines import BASELINES
from scglean.estimators.evaluation.panels import PanelRefit
from scglean.estimators.evaluation.refits import SelectorRun, refit, require_scored
from scglean.estimators.evaluation.selectors import (
    BIOMARKER_METHODS,
    N_RANKED,
    Selector,
    baseline,
    fixed_list,
    sizes_to_score,
    users_function,
)
from scglean.estimators.evaluation.signatures import refit_signature
from scglean.estimators.evaluation.study import Study

#: Names that stand for a function of ``tl`` with its defaults, where no result has that key.
_METHODS = {"clearf": "clearf_pp", "clearf_pp": "clearf_pp", "fssc": "fssc", "panel": "design_panel"}
#: A shorter mask, base or ``include`` can be the top of a ranking by chance.
_MIN_INHERITED_GENES = 5


class SelectorReader:
    """Makes selectors that see nothing of a fold's held-out rows, not even through an earlier result."""

    def __init__(
        self, source: Source, study: Study, groupby: str, prepare: str, independent: list[str]
    ) -> None:
        self.source = source
        self.adata = source.adata
        self.study = study
        self.groupby = groupby
        self.prepare = prepare
        self.independent = independent
        self.results = {key: read_result(self.adata, key) for key in result_keys(self.adata, "ranking")}
        self._luck = LuckCheck(source, study, groupby)
        self._origins: dict[str, tuple[str, str, int]] = {}
        self._panels: dict[str, PanelRefit] = {}
        self._rules: dict[str, str] = {}

    def read(self, selectors: Any, panels: Any, n_genes: int | Iterable[int] | None) -> list[Selector]:
        """Return the selectors, and then the fixed lists."""
        if selectors is None:
            selectors = list(dict.fromkeys([*(self.results if panels is None else ()), *BASELINES]))
        if panels is not None and not isinstance(panels, Mapping):
            panels = {"list": panels}
        named = _with_names(selectors)
        lists = [self._from_list(str(name), genes) for name, genes in (panels or {}).items()]
        names = [name for name, _ in named] + [panel.name for panel in lists]
        if not names or len(set(names)) < len(names):
            raise InputError(
                f"Give at least one selector or panel, each with a name of its own, not {names}."
            )

        if ALL_GENES not in self.independent:
            self._luck.refuse_subset()

        keys = [selector for _, selector in named if isinstance(selector, str) and selector in self.results]
        result_sizes = [int(self.results[key]["n_selected"]) for key in keys]
        sizes, main_size = sizes_to_score(
            self.study, n_genes, result_sizes, [panel.main_size for panel in lists]
        )
        chosen = []
        for name, selector in named:
            # Unless sizes were asked for, a result is looked at in detail at its own.
            has_own_size = n_genes is None and isinstance(selector, str) and selector in keys
            size = int(self.results[selector]["n_selected"]) if has_own_size else main_size
            chosen.append(self._from_selector(name, selector, sizes, size))
        return self._under_rules_of_panel(chosen, dict(named)) + lists

    def _under_rules_of_panel(self, chosen: list[Selector], named: Mapping[str, Any]) -> list[Selector]:
        """Where only panels compete, baselines obey the first one's constraints and start from its base."""
        refitted = [selector for selector in chosen if selector.method]
        if not refitted or any(selector.name not in self._panels for selector in refitted):
            return chosen
        panel = self._panels[refitted[0].name]
        self._rules = {selector.name: panel.name for selector in chosen if selector.kind == "baseline"}
        return [
            panel.baseline(one.name, named[one.name], one.main_size) if one.name in self._rules else one
            for one in chosen
        ]

    def with_origins(self, selectors: pd.DataFrame) -> pd.DataFrame:
        """Add to the table of selectors the run that each one repeated, or took its rules from."""
        selectors = selectors.assign(rules_of=[self._rules.get(name, "") for name in selectors["selector"]])
        origins = [self._origins.get(name, ("", "", 0)) for name in selectors["selector"]]
        return selectors.join(pd.DataFrame(origins, selectors.index, ["result", "fingerprint", "n_lacking"]))

    def _from_selector(self, name: str, selector: Any, sizes: Sequence[int], main_size: int) -> Selector:
        if callable(selector):
            return users_function(
                name, partial(self._ask, name, selector, max(N_RANKED, *sizes)), sizes, main_size
            )
        if not isinstance(selector, str):
            remedy = "Pass gene lists as ", Argument("panels"), "."
            raise InputError(f"Selector {name!r} is neither a name nor a function.", remedy=remedy)
        if selector in self.results:
            n_ranked = len(self.results[selector]["ranking"])
            check_count("n_genes", main_size, maximum=n_ranked, of=f"genes that {selector!r} ranks")
            sizes = sorted({main_size, *(size for size in sizes if size <= n_ranked)})
            return self._from_result(name, selector, sizes, main_size)
        if selector in BASELINES:
            return baseline(name, selector, sizes, main_size)
        if selector == "signature":
            return refit_signature(name, self._default_run(selector), None, sizes, main_size, None)
        if selector in _METHODS:
            return self._refit(
                name,
                self._default_run(_METHODS[selector]),
                np.arange(len(self.source.genes)),
                sizes,
                main_size,
            )
        known = [*self.results, *BASELINES, *_METHODS, "signature"]
        problem = f"Selector {selector!r} is not a callable or one of {known}."
        raise InputError(problem, remedy=nearest(selector, known))

    def _from_list(self, name: str, genes: Iterable[str]) -> Selector:
        """Score a list as it is, unless it was chosen with these labels."""
        columns, _ = listed_columns(self.source, genes, f"panel {name!r}")
        if not len(columns):
            raise InputError(f"Panel {name!r} has no genes.")
        origin = find_origin(self.adata, self.source.genes.index[columns], self.groupby)
        if name in self.independent:
            return fixed_list(name, columns)
        if origin is None or not origin.is_top:
            resembled = origin and f"uns[{origin.key!r}], which was made with these labels"
            if not (resembled := resembled or self._luck.origin(columns)):
                return fixed_list(name, columns)
            raise InputError(
                f"Panel {name!r} seems to come from {resembled}, so its score would be inflated.",
                remedy=(
                    "Pass the selector in selectors, to be refitted in each fold; or, if the list was "
                    "chosen on other data, pass ",
                    Suggestion("independent", [name]),
                    ".",
                ),
            )
        message = (
            f"Panel {name!r} is the top of {origin.key!r}, chosen with these labels: it is chosen anew in "
            "each fold."
        )
        warnings.warn(InputWarning(message), stacklevel=4)
        base = recorded_genes(self.source, origin.key, self.results[origin.key], "base")
        size = len(np.setdiff1d(columns, base))
        return replace(self._from_result(name, origin.key, [size], size), base=np.intersect1d(base, columns))

    def _from_result(self, name: str, key: str, sizes: Sequence[int], main_size: int) -> Selector:
        """Repeat a stored result, with the matrix, genes and labels that it was run on."""
        result = self.results[key]
        source = recorded_source(self.source, key, result)
        rows = self.study.design.rows
        labels = recorded_column(self.adata, key, result, "groupby")
        if "restrict_to" in result["params"]:
            labels = recorded_clusters(self.adata, key, result)
        batches = recorded_column(self.adata, key, result, "batch_key")
        is_scored_matrix = source.where == self.source.where
        run = SelectorRun(
            result["method"],
            result["params"],
            self.study.values if is_scored_matrix else source.matrix.take(rows),
            source.genes,
            None if labels is None else labels[rows],
            None if batches is None else np.asarray(batches[rows], dtype=str),
            **recorded_gene_arguments(source, key, result),
            **recorded_panel_labels(self.adata, key, result, rows),
        )
        self._refuse_inherited(key, run)
        if len(missing := result.get("base_missing", ())):  # warn that the panel is scored without them
            listed_columns(source, [*source.genes.index[run.base], *missing], "base")

        scored_columns = (
            np.arange(len(run.genes)) if is_scored_matrix else self.source.genes.locate(run.genes)
        )
        ranking = source.genes.locate(ranked_genes(self.adata, key, result))
        remaining = ranking[ranking >= 0]
        n_left = len(remaining) + run.n_missing
        check_count("n_genes", max(sizes), maximum=n_left, of=f"genes of {key!r} that are left")
        require_scored(key, run, scored_columns, remaining[: max(sizes)])
        self._origins[name] = key, result["inputs"]["fingerprint"], len(ranking) - n_left
        if result["method"] != "signature":
            return self._refit(name, run, scored_columns, sizes, main_size)
        chosen_size = int(result["n_selected"]) if result["params"].get("n_genes") is None else None
        other_columns = None if is_scored_matrix else scored_columns
        return refit_signature(name, run, other_columns, sizes, main_size, chosen_size)

    def _refit(
        self, name: str, run: SelectorRun, scored_columns: np.ndarray, sizes: Sequence[int], main_size: int
    ) -> Selector:
        if run.method != "design_panel":
            return refit(name, run, scored_columns, sizes, main_size)
        self._panels[name] = PanelRefit(name, run, scored_columns, sizes, main_size)
        return self._panels[name].selector()

    def _default_run(self, method: str) -> SelectorRun:
        labels = pd.Categorical(column(self.adata.obs, self.groupby, "groupby", "obs"))
        sites = self.study.design.confounders.sites
        no_genes = np.empty(0, dtype=np.int64)
        return SelectorRun(
            method,
            {"groupby": self.groupby, "prepare": self.prepare},
            self.study.values,
            self.source.genes,
            labels[self.study.design.rows],
            batches=sites.astype(str) if np.ptp(sites) else None,
            mask=read_mask(self.source, ... if method == "fssc" else None),
            include=no_genes,
            exclude=no_genes,
            base=no_genes,
        )

    def _refuse_inherited(self, key: str, run: SelectorRun) -> None:
        """A refit is no cure if its mask or its forced genes came from the labels of all samples."""
        if key in self.independent or ALL_GENES in self.independent:
            return
        masked = np.flatnonzero([] if run.mask is None else run.mask)
        for argument, columns in {"base": run.base, "include": run.include, "mask_var": masked}.items():
            if len(columns) < _MIN_INHERITED_GENES:
                continue
            origin = find_origin(self.adata, run.genes.index[columns], self.groupby, besides=key)
            if (
                origin is not None
                and origin.is_top
                and len(columns) < len(self.results[origin.key]["ranking"])
            ):
                raise InputError(
                    "The ",
                    Argument(argument),
                    f" of {key!r} is the top of {origin.key!r}, which was chosen with these labels on "
                    "all samples.",
                    remedy="Pass a callable that runs both steps, so that both are refitted.",
                )
        narrowing = {"base": run.base, "include": run.include, "mask_var": masked}
        narrowing["exclude"] = np.setdiff1d(np.arange(len(run.genes)), run.exclude)
        for argument, columns in narrowing.items():
            scored = self.source.genes.locate(run.genes[columns.astype(np.int64)])
            if resembled := self._luck.origin(scored[scored >= 0], besides=key):
                raise InputError(
                    "The ",
                    Argument(argument),
                    f" of {key!r} seems to come from {resembled}, so its score would be inflated.",
                    remedy=(
                        "Select without it; or, if those genes were chosen on other data, pass ",
                        Suggestion("independent", [key]),
                        " to evaluate.",
                    ),
                )

    def _ask(
        self, name: str, function: Callable, max_genes: int, train: np.ndarray, n_genes: int
    ) -> np.ndarray:
        """Call the user's selector on a fold's training rows, and return the columns of its genes."""
        given = function(self._without_results[train].copy(), n_genes)
        if not isinstance(given, Iterable):
            raise InputError(
                f"A selector returned {given!r}.", remedy="It must return the names of genes, best first."
            )
        answer = np.asarray(list(given))
        is_named_by_numbers = self.adata.var_names.dtype.kind in "iu"
        if answer.dtype == bool or (answer.dtype.kind in "iu" and not is_named_by_numbers):
            answer = self.adata.var_names[answer]
        columns = required_columns(self.source, answer[:max_genes], "A selector's answer")
        if name not in self.independent:
            self._luck.refuse_fixed_answer(name, columns[:n_genes], train)
        return columns

    @cached_property
    def _without_results(self) -> AnnData:
        """The rows that take part, without anything that an earlier run learnt from the labels."""
        adata = self.adata[self.study.design.rows].to_memory(copy=True)
        for key in results_of_labels(self.adata, self.groupby):
            adata.var = adata.var.drop(
                columns=list(self.results[key]["written"].get("var", ())), errors="ignore"
            )
        for key in result_keys(self.adata, "inputs"):
            adata.obsm.pop(self.adata.uns[key]["inputs"].get("codes"), None)
        adata.uns = {}
        return adata


def inherited_confounders(
    adata: AnnData, selectors: Any, panels: Any, batch_key: str | None, covariates: Any
) -> tuple[str | None, list[str]]:
    """Return ``batch_key`` and ``covariates`` or, for one that is None, that of the biomarker results."""
    keys = result_keys(adata, "ranking")
    if selectors is not None or panels is not None:
        named = [] if selectors is None else [selector for _, selector in _with_names(selectors)]
        keys = [key for key in named if isinstance(key, str) and key in keys]
    batch_keys = []
    inherited = []
    for key in keys:
        result = read_result(adata, key)
        if result["method"] in BIOMARKER_METHODS:
            inherited += list(result["params"].get("covariates", ()))
            if (batches := recorded_labels(adata, result["inputs"], "batch_key")) is not None:
                batch_keys.append(batches.column)
    if batch_key is None and len(set(batch_keys)) > 1:
        raise InputError(
            f"The selectors allowed for different batches: {sorted(set(batch_keys))}.",
            remedy=("Pass the one to compare samples within as ", Argument("batch_key"), "."),
        )
    names = inherited if covariates is None else as_names(covariates)
    return next(iter(batch_keys), None) if batch_key is None else batch_key, list(
        dict.fromkeys(map(str, names))
    )


def _with_names(selectors: Any) -> list[tuple[str, Any]]:
    """Name each selector by its key in a mapping, by itself, or by its function's name."""
    if isinstance(selectors, Mapping):
        return [(str(name), selector) for name, selector in selectors.items()]
    if isinstance(selectors, str) or callable(selectors):
        selectors = [selectors]
    named = []
    for number, selector in enumerate(selectors, start=1):
        name = getattr(selector, "__name__", "<lambda>") if callable(selector) else str(selector)
        named.append((f"selector {number}" if name == "<lambda>" else name, selector))
    return named
