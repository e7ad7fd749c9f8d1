"""``scglean biomarkers``."""

from typing import Annotated, Literal

from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job


@with_job
def biomarkers(
    job: Job,
    groupby: Annotated[str, Option(metavar="COLUMN", help="The classes, such as the diagnosis.")],
    n_genes: Annotated[int | None, Option(min=1, metavar="N", help="By default 50.")] = None,
    exclude: options.Exclude = None,
    mask_var: options.MaskVar = None,
    batch_key: options.BatchKey = None,
    ignore_batches: options.IgnoreBatches = False,
    prepare: Annotated[
        Literal["auto", "cells", "bulk_counts", "log", "arcsinh", "none"],
        Option(help="What the values need; auto tells from them."),
    ] = "auto",
    log_base: Annotated[
        float | None,
        Option(metavar="BASE", help="Of values that are logged already, if they do not show it."),
    ] = None,
    evaluate: options.Evaluate = True,
    split_by: options.SplitBy = None,
    n_folds: options.NFolds = 5,
    n_repeats: Annotated[
        int | None, Option(min=1, metavar="N", help="By default 3 below 500 samples, or else 1.")
    ] = None,
) -> None:
    """Rank the genes that tell classes of samples apart."""
    job.call(sg.tl.clearf_pp)
    if evaluate:
        job.call(sg.tl.evaluate, selectors=["clearf", "anova", "random"], n_genes=None, evidence=False)
    job.write("clearf", "Biomarkers")
