"""``scglean markers``."""

from typing import Annotated

from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job


@with_job
def markers(
    job: Job,
    groupby: Annotated[str, Option(metavar="COLUMN", help="The clusters or cell types.")],
    n_genes: Annotated[int, Option(min=1, metavar="N", help="How many markers for each group.")] = 10,
    exclude: options.Exclude = None,
    mask_var: options.MaskVar = None,
    batch_key: options.BatchKey = None,
    ignore_batches: options.IgnoreBatches = False,
) -> None:
    """Find each group's markers, and its best gate of up to three."""
    job.call(sg.tl.markers)
    job.write("markers", "Markers")
