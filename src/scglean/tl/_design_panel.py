"""Panel design on AnnData."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.gene_arguments import MaskVar, settle_mask
from scglean._adata.labels import read_batches, read_classes
from scglean._adata.results import check_destination, write_selection
from scglean._adata.source import Source, read_source
from scglean._calls.arguments import seeded
from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names
from scglean._labels.batches import batch_codes
from scglean._labels.classes import Classes
from scglean._matrix.summary import summarise
from scglean._scale.checks import require_counts


@entry_point
def design_panel(
    adata: AnnData,
    n_genes: int,
    *,
    groupby: str | None = None,
    base: Iterable[str] = (),
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    mask_var: MaskVar = None,
    min_expression: float | None = None,
    max_expression: float | None = None,
    batch_key: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    gene_symbols: str | None = None,
    check_counts: bool = True,
    key_added: str = "panel",
    progress: bool = True,
    random_state: int | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Choose ``n_genes`` genes for a targeted assay, in an order whose every head is a good panel.

    The first genes tell the types apart, the hardest pairs and the rare types included. Later ones
    take turns to back up those markers and to follow the variation within types.

    Parameters
    ----------
    adata
        Raw counts of a reference.
    n_genes
        The budget.
    groupby
        The column of ``obs`` with the types. Without it, FSSC finds clusters, and its genes are favoured.
    base
        A fixed panel, outside the budget: only what it lacks is added. Its genes that the reference
        does not have are warned of.
    include
        Genes that must be there, whatever the mask and limits say. They count against the budget.
    exclude
        Genes, or families: ``"mitochondrial"``, ``"ribosomal"``, ``"haemoglobin"``, ``"sex"``,
        ``"stress"``, ``"vdj"``.
    mask_var
        The candidates, as a boolean column of ``var`` or an array. By default every gene.
    min_expression, max_expression
        Limits in mean counts per 10,000, in the type that expresses the gene most.
    batch_key
        A column of ``obs``, such as the donor. A gene must then work in every batch that has the type.
    layer, use_raw
        Read a layer or ``raw.X`` in place of ``X``.
    gene_symbols
        A column of ``var`` with names of the genes. The usual ones are found without it.
    check_counts
        Refuse values that do not look like counts.
    key_added
        The prefix of the results.
    progress
        Show bars for long work.
    random_state
        The seed.
    copy
        Return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. Sets:

    ``var["panel_rank"]`` (float)
        1 is best; NaN for the base and for genes that were no candidates.
    ``var["panel_selected"]``, ``var["panel_base"]`` (bool)
        The ``n_genes`` added genes, and the base.
    ``obs["panel_cluster"]`` (category)
        Without ``groupby``, the clusters that the panel separates.
    ``uns["panel"]``
        ``params``, ``base`` (ids), ``base_missing``, and the order sheet of
        :func:`scglean.get.ranking`, with ``gene_id``, ``symbol``, ``role``, ``reason``, ``group``,
        ``expression``, ``substitutes`` and, with batches, ``consistency``.

    Examples
    --------
    >>> sg.tl.design_panel(ref, 100, groupby="cell_type", base=vendor_genes, batch_key="donor")
    >>> sg.get.ranking(ref, "panel").query("selected").to_csv("order.csv")
    """
    from scglean._adata.panel import order_sheet, read_constraints
    from scglean.estimators.panel import design

    check_destination(adata, key_added, copy=copy)
    reading: dict[str, Any] = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    wishes: dict[str, Any] = {
        "base": as_names(base),
        "include": as_names(include),
        "exclude": as_names(exclude),
    }
    wishes |= {"mask_var": mask_var, "min_expression": min_expression, "max_expression": max_expression}
    source, rng = read_source(adata, **reading, progress=progress), seeded(random_state)
    wishes["mask_var"] = settle_mask(source, mask_var)
    constraints, missing = read_constraints(source, n_genes, **wishes)
    batches = None if batch_key is None else batch_codes(read_batches(adata, batch_key), adata.n_obs)[1]
    with source.explaining("design_panel"):
        summary = summarise(source.matrix, rng, 1000)
        require_counts(summary, check_scale=check_counts)
        if groupby is None:
            classes, preferred = _clusters(source, batches, random_state, progress, check_counts)
        else:
            classes, preferred = read_classes(adata, groupby), None
            if batches is not None:
                classes.require_crossed(batches)
    panel = design(
        source.matrix, summary.library_sizes, classes, batches, n_genes, constraints, rng, preferred
    )
    params = {"n_genes": n_genes, "groupby": groupby, "batch_key": batch_key, "check_counts": check_counts}
    clusters = pd.Categorical.from_codes(classes.codes, classes.names)
    return write_selection(
        adata,
        source,
        key_added,
        method="design_panel",
        params=params | wishes | reading | {"random_state": random_state},
        ranking=panel.ranking,
        n_selected=n_genes,
        details=order_sheet(source, panel),
        var={f"{key_added}_base": np.isin(np.arange(len(source.genes)), constraints.base)},
        uns={"base": source.genes.index[constraints.base].tolist(), "base_missing": missing},
        obs={f"{key_added}_cluster": clusters} if groupby is None else {},
        copy=copy,
    )


def _clusters(
    source: Source, batches: np.ndarray | None, random_state: int | None, progress: bool, check_counts: bool
) -> tuple[Classes, np.ndarray]:
    """FSSC's clusters and its ranking. It sees every gene: what cannot be probed still defines a type."""
    from scglean.estimators.fssc import FSSC

    model = FSSC(random_state=random_state, progress=progress, check_counts=check_counts)
    names, codes = np.unique(model.fit(source.matrix, batches=batches).labels_, return_inverse=True)
    if len(names) == 1:
        warnings.warn(
            "FSSC found one population, so the panel follows the variation within it.", stacklevel=3
        )
    return Classes(codes, [str(name) for name in names]), model.ranking_
