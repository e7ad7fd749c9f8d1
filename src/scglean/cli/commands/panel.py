"""``scglean panel``."""

from typing import Annotated

from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job


@with_job
def panel(
    job: Job,
    n_genes: Annotated[
        int, Option(min=1, metavar="N", help="How many genes to select, not counting those of --base.")
    ],
    groupby: Annotated[
        str | None, Option(metavar="COLUMN", help="The cell types; without it, clusters are found.")
    ] = None,
    base: options.Base = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    mask_var: options.MaskVar = None,
    min_expression: Annotated[
        float | None, Option(help="Counts per 10,000, in a gene's highest type.")
    ] = None,
    max_expression: Annotated[float | None, Option(help="The upper limit, in the same unit.")] = None,
    batch_key: options.BatchKey = None,
    ignore_batches: options.IgnoreBatches = False,
    evaluate: options.Evaluate = True,
    split_by: options.SplitBy = None,
    n_folds: options.NFolds = 3,
    check_counts: options.CheckCounts = True,
) -> None:
    """Design a gene panel for a targeted assay from a reference."""
    job.call(sg.tl.design_panel)
    if evaluate and groupby is not None:  # clusters of its own making would be no test
        base_genes = list(job.result("panel")["base"])
        sizes = [*(size for size in (5, 10, 20, 30, 50, 100, 200) if size < n_genes), n_genes]
        panels = {"base alone": base_genes} if base_genes else None
        job.call(sg.tl.evaluate, selectors=["panel", "wilcoxon", "random"], panels=panels, n_genes=sizes)
    job.write("panel", "Gene panel")
