"""Who takes part in an evaluation, and at which numbers of genes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from scglean._calls.arguments import check_count
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import varies
from scglean.estimators.evaluation.baselines import BASELINES
from scglean.estimators.evaluation.trial import Contender, Study
from scglean.tl._contenders import Contenders

DEFAULT_SIZES = (5, 10, 20, 30, 50, 100)
#: Selectors are also scored at the length of a fixed list, if it is no longer than this.
_LONGEST_MATCHED = 500


def line_up(
    maker: Contenders, study: Study, selectors: Any, panels: Any, n_genes: int | Iterable[int] | None
) -> list[Contender]:
    """The selectors, then the lists."""
    stored = maker.stored
    if isinstance(panels, str):
        panels = [panels]
    if selectors is None:
        selectors = list(dict.fromkeys([*(stored if panels is None else ()), *BASELINES]))
    if panels is not None and not isinstance(panels, Mapping):
        panels = {"list": panels}
    lists = [maker.fixed(str(name), genes) for name, genes in (panels or {}).items()]
    named = list(_named(selectors))
    n_varying = int(varies(with_values(study.sample, np.nan_to_num(study.sample.data))).sum())
    if n_genes is None:
        own = [int(stored[s]["n_selected"]) for _, s in named if isinstance(s, str) and s in stored]
        own += [panel.focus for panel in lists if panel.focus <= _LONGEST_MATCHED]
        # Fewer genes vary in a fold than in all rows, and nobody asked for the usual sizes.
        usual = [size for size in DEFAULT_SIZES if size <= n_varying // 2] or [max(1, n_varying // 2)]
        sizes = sorted({min(size, n_varying) for size in (*usual, *own)})
        focus = min(own[0], n_varying) if own else min(sizes, key=lambda size: abs(size - 50))
    else:
        sizes = sorted(set(n_genes)) if isinstance(n_genes, Iterable) else [n_genes]
        for size in sizes or [0]:
            check_count("n_genes", size, maximum=n_varying, of="genes that vary")
        sizes, focus = list(map(int, sizes)), int(sizes[-1])
    contenders = [
        maker.selector(name, s, sizes, focus, own_size=n_genes is None) for name, s in named
    ] + lists
    names = [contender.name for contender in contenders]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"Give at least one selector or panel, each with a name of its own, not {names}.")
    return contenders


def _named(selectors: Any) -> Iterator[tuple[str, Any]]:
    """Each selector with its name: its key in a mapping, itself, or a callable's own."""
    if isinstance(selectors, Mapping):
        yield from ((str(name), selector) for name, selector in selectors.items())
        return
    for i, selector in enumerate(
        [selectors] if isinstance(selectors, str) or callable(selectors) else selectors
    ):
        name = getattr(selector, "__name__", "<lambda>") if callable(selector) else str(selector)
        yield f"selector {i + 1}" if name == "<lambda>" else name, selector
