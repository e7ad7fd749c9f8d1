"""The competitors of an evaluation: how each gets its genes from the training rows of a fold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from scglean._calls.arguments import check_count
from scglean._calls.messages import InputError
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import varies
from scglean.estimators.evaluation.baselines import BASELINES
from scglean.estimators.evaluation.study import Fold, Study
from scglean.estimators.selection.confounders import partial_f_test
from scglean.estimators.selection.variability import by_variability

#: The paper's fold-integrated rank gives points to this many genes in each fold.
N_RANKED = 100
DEFAULT_SIZES = (5, 10, 20, 30, 50, 100)
#: Selectors are also scored at the length of a fixed list, if it is no longer than this.
_MAX_MATCHED_LIST = 500
#: Without a size of the user's, the usual size nearest to this one is looked at in detail.
_USUAL_MAIN_SIZE = 50
#: Adjusting fills in the zeros, so an adjusted baseline chooses from a shortlist of so many genes.
_N_ADJUSTED = 1000

#: The functions of ``tl`` that select biomarkers. The others select panels for a targeted assay.
BIOMARKER_METHODS = ("clearf_pp", "signature")

#: For each number of genes, their columns. A larger key holds a longer ranking, which is not scored.
Panels = Mapping[int, np.ndarray]


@dataclass(frozen=True)
class Selector:
    """A way to choose genes, and the numbers of genes at which it is scored."""

    name: str
    kind: Literal["selector", "baseline", "list"]
    choose: Callable[[Fold], Panels]
    sizes: Sequence[int]
    #: The one of ``sizes`` whose stability, shallow counts and failed genes are looked at.
    main_size: int
    #: Genes that are measured besides those chosen, such as a vendor's panel.
    base: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    #: The function of ``tl`` that it repeats, if any.
    method: str = ""
    #: Of a selector that has a model of its own, what fits and applies it in place of the classifier.
    own_model: Callable[[Fold, Sequence[int]], "FoldModel"] | None = None
    #: Of a panel for an assay, what chooses its genes together with their probes.
    order: Callable[[Fold], "Orders"] | None = None
    #: Whether folds may run it side by side. A user's function may not, nor a fit that records CUDA graphs.
    is_thread_safe: bool = True


class Orders(NamedTuple):
    """A selector's panels in a fold, and by size the share of its probes that each gene is ordered with."""

    panels: Panels
    probe_shares: Mapping[int, np.ndarray]


@dataclass(frozen=True)
class FoldModel:
    """What a selector's own model made of a fold. A prediction is (n_held_out, n_classes) scores."""

    panels: Panels
    predictions: Mapping[int, np.ndarray]  #: by size, from the genes alone
    with_covariates: Mapping[int, np.ndarray]  #: by size


def are_panels(selectors: Sequence[Selector], n_classes: int) -> bool:
    """Whether panels for an assay are under test, and no biomarkers. A list for two classes is one of those.

    An assay does see how many molecules a cell has, and its cells are labelled without any adjustment.
    """
    if any(selector.method in BIOMARKER_METHODS for selector in selectors):
        return False
    return any(selector.method or (selector.kind == "list" and n_classes > 2) for selector in selectors)


def on_equal_terms(selectors: Sequence[Selector], counts: sparse.csr_array) -> list[Selector]:
    """In a thinned study, let the baselines choose from all ``counts`` if another selector does.

    Only a signature thins what it chooses from. The others are repeated as they were run.
    """
    if all(one.kind in ("baseline", "list") or one.own_model is not None for one in selectors):
        return list(selectors)

    def choose(selector: Selector, fold: Fold) -> Panels:
        return selector.choose(replace(fold, study=replace(fold.study, values=counts)))

    return [replace(one, choose=partial(choose, one)) if one.kind == "baseline" else one for one in selectors]


def fixed_list(name: str, genes: np.ndarray) -> Selector:
    """Score the same genes in every fold."""
    return Selector(name, "list", lambda fold: {len(genes): genes}, [len(genes)], len(genes))


def baseline(name: str, which: str, sizes: Sequence[int], main_size: int) -> Selector:
    """Rank the genes in each fold by one of :data:`BASELINES`."""

    def choose(fold: Fold) -> Panels:
        genes, values = fold.candidates
        classes = fold.classes.codes[fold.train]
        rng = np.random.default_rng(fold.seed)
        if fold.study.is_adjusted and which != "random":
            genes, values = _adjusted_shortlist(
                fold, max(_N_ADJUSTED, *sizes), by_classes=which != "variable"
            )
        return top_genes(genes[BASELINES[which](values, classes, rng)], sizes)

    return Selector(name, "baseline", choose, sizes, main_size)


def _adjusted_shortlist(fold: Fold, n_genes: int, *, by_classes: bool) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the most promising genes, and their training rows after regression on the confounders."""
    genes, values = fold.candidates
    design = fold.study.design.confounders[fold.train].design
    if by_classes:
        order = np.argsort(-partial_f_test(values, fold.classes.codes[fold.train], design)[0], kind="stable")
    else:
        order = by_variability(values)
    shortlist = order[:n_genes]
    dense = values[:, shortlist].toarray()
    residuals = dense - design @ (np.linalg.pinv(design) @ dense) + dense.mean(axis=0)
    return genes[shortlist], sparse.csr_array(residuals.astype(np.float32))


def users_function(
    name: str, select: Callable[[np.ndarray, int], np.ndarray], sizes: Sequence[int], main_size: int
) -> Selector:
    """Ask ``select(training_rows, n_genes)`` for each size, or once if it gives a whole ranking."""

    def choose(fold: Fold) -> Panels:
        panels = {}
        for size in sizes:
            genes = select(fold.train, size)
            if len(genes) < size:
                raise InputError(
                    f"A selector was asked for {size} genes and gave {len(genes)} different ones."
                )
            if len(genes) >= max(sizes) > size:
                return top_genes(genes, sizes)
            panels[size] = genes[:size]
        return panels

    return Selector(name, "selector", choose, sizes, main_size, is_thread_safe=False)


def top_genes(ranking: np.ndarray, sizes: Sequence[int]) -> Panels:
    """Cut a ranking at each size, and at the length that the fold-integrated rank needs."""
    return {size: ranking[:size] for size in (*sizes, N_RANKED)}


def sizes_to_score(
    study: Study, n_genes: int | Iterable[int] | None, result_sizes: list[int], list_sizes: list[int]
) -> tuple[list[int], int]:
    """Return the numbers of genes at which selectors are scored, and the main one among them.

    Without ``n_genes``, they are the usual ones and those of the stored results and the fixed lists.
    """
    n_varying = int(varies(with_values(study.values, np.nan_to_num(study.values.data))).sum())
    if n_genes is not None:
        asked = sorted(set(n_genes)) if isinstance(n_genes, Iterable) else [n_genes]
        for size in asked or [0]:
            check_count("n_genes", size, maximum=n_varying, of="genes that vary")
        return [int(size) for size in asked], int(asked[-1])
    own = [*result_sizes, *(size for size in list_sizes if size <= _MAX_MATCHED_LIST)]
    # Fewer genes vary in a fold than in all rows, and nobody asked for the usual sizes.
    usual = [size for size in DEFAULT_SIZES if size <= n_varying // 2] or [max(1, n_varying // 2)]
    sizes = sorted({min(size, n_varying) for size in (*usual, *own)})
    if own:
        return sizes, min(own[0], n_varying)
    return sizes, min(sizes, key=lambda size: abs(size - _USUAL_MAIN_SIZE))
