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
        str | None, Option(metavar="COLUMN", help="The labels; by default the panel's.")
    ] = None,
    reference_layer: Annotated[
        str | None, Option(metavar="NAME", help="Where the reference's counts are.")
    ] = None,
    reference_use_raw: Annotated[bool | None, Option("--reference-use-raw", help="They are in .raw.")] = None,
    check_counts: options.CheckCounts = True,
) -> None:
    """Give measured cells the labels of a reference."""
    from scglean._adata.results import result_keys
    from scglean._io.matrices import read_matrix

    labelled = read_matrix(reference)
    if key is None and "panel" in result_keys(labelled, "ranking"):
        key = "panel"
    job.call(sg.tl.annotate, reference=labelled, key=key)
    job.write("predicted", "Cell labels")
