"""``scglean impute``."""

from typing import Annotated, Literal

from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job


@with_job
def impute(
    job: Job,
    include: options.Include = None,
    mask_var: options.MaskVar = None,
    batch_key: options.BatchKey = None,
    ignore_batches: options.IgnoreBatches = False,
    sample_keys: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Donors or conditions that may lack a gene; by default, found by name."
        ),
    ] = None,
    replace: Annotated[Literal["zeros", "all"], Option(help="Which values to replace.")] = "zeros",
    target_sum: Annotated[
        float | None, Option(help="The total to normalise to; by default the median.")
    ] = None,
    fallback: Annotated[
        bool | None,
        Option(help="Impute nothing if the self-check fails, as the fast schedule does by default."),
    ] = None,
    output: Annotated[Literal["layer", "obsm"], Option(help="obsm holds the imputed genes alone.")] = "layer",
    max_gb: Annotated[float, Option(help="The most that the imputed values may take.")] = 4.0,
    schedule: options.Schedule = "fast",
    check_counts: options.CheckCounts = True,
    device: options.Device = "auto",
) -> None:
    """Fill in zeros, and check whether that helped."""
    job.call(sg.pp.scsdae_impute)
    job.write("scsdae", "Imputation")
