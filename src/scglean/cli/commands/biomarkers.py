"""``scglean biomarkers``."""

from typing import Annotated, Literal

from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job

#: The key of the result, after the method that selects its genes.
_KEY = "clearf"


@with_job
def biomarkers(
    job: Job,
    groupby: Annotated[str, Option(metavar="COLUMN", help="The classes, such as the diagnosis.")],
    positive: Annotated[
        str | None,
        Option(metavar="CLASS", help="Of two classes, the one to detect; by default not the controls."),
    ] = None,
    threshold: Annotated[
        float, Option(metavar="PROBABILITY", help="From which a sample is called positive.")
    ] = 0.5,
    n_genes: Annotated[
        int | None, Option(min=1, metavar="N", help="By default the fewest that do as well as more.")
    ] = None,
    covariates: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A clinical variable that the genes must add to. May be repeated."),
    ] = None,
    exclude: options.Exclude = None,
    mask_var: options.MaskVar = None,
    independent: Annotated[
        Literal["var"] | None, Option(help="The genes and their mask were chosen on other data.")
    ] = None,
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
    auto_split: options.AutoSplit = True,
    n_folds: options.NFolds = 5,
    n_repeats: Annotated[
        int | None, Option(min=1, metavar="N", help="By default 3 below 500 samples, or else 1.")
    ] = None,
    device: options.Device = "cpu",
) -> None:
    """Select genes that tell classes of samples apart, and fit a model that scores new ones."""
    from scglean._io.score_sheets import write_scores

    job.call(sg.tl.signature, key_added=_KEY)
    if evaluate:
        job.call(sg.tl.evaluate, selectors=[_KEY, "anova", "random"], n_genes=None, evidence=False)
    sg.write_model(job.adata, job.draft / "model.json", key=_KEY)
    write_scores(job.adata, _KEY, job.draft)
    job.write(_KEY, "Biomarkers")
