"""``scglean annotate``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job


@with_job
def annotate(
    job: Job,
    reference: Annotated[
        Path, Option(exists=True, metavar="FILE", help="Labelled counts, such as a panel's result.h5ad.")
    ],
    key: Annotated[
        str | None,
        Option(help="The reference's result whose genes to use; by default its panel, or else all genes."),
    ] = None,
    groupby: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="The labels; by default the panel's, or cell_type. Repeat it for levels, coarse first.",
        ),
    ] = None,
    batch_key: Annotated[
        str | None, Option(metavar="COLUMN", help="The sections; by default found by name, or the inputs.")
    ] = None,
    spatial_key: Annotated[
        str | None, Option(metavar="NAME", help="The positions in obsm; by default spatial.")
    ] = None,
    reference_layer: Annotated[
        str | None, Option(metavar="NAME", help="Where the reference's counts are.")
    ] = None,
    reference_use_raw: Annotated[bool | None, Option("--reference-use-raw", help="They are in .raw.")] = None,
    check_counts: options.CheckCounts = True,
    check_resemblance: Annotated[
        bool, Option(help="Refuse cells of another tissue than the reference's, or of one type.")
    ] = True,
) -> None:
    """Give measured cells the labels of a reference."""
    from scglean._io.label_sheets import write_labels

    job.call(sg.tl.annotate, reference=sg.read(reference))
    write_labels(job.adata, "predicted", job.draft)
    job.write("predicted", "Cell labels")
