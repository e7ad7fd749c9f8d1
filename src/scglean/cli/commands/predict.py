"""``scglean predict``."""

from pathlib import Path
from typing import Annotated

from typer import Option

import scglean as sg
from scglean.cli.job import Job, with_job


@with_job
def predict(
    job: Job,
    model: Annotated[
        Path,
        Option(
            exists=True, dir_okay=False, metavar="FILE", help="The model.json or result.h5ad of biomarkers."
        ),
    ],
    adapt: Annotated[
        bool, Option(help="Use the cohort as a whole to mend a change of platform. It needs every class.")
    ] = False,
    groupby: Annotated[
        str | None, Option(metavar="COLUMN", help="Known classes, to validate the scores against.")
    ] = None,
    batch_key: Annotated[
        str | None, Option(metavar="COLUMN", help="Cohorts, each adapted and validated by itself.")
    ] = None,
    prevalence: Annotated[
        float | None, Option(metavar="SHARE", help="Of the positive class; by default one half.")
    ] = None,
    key: Annotated[str | None, Option(help="Which signature, if the .h5ad file has several.")] = None,
) -> None:
    """Score new samples with the signature of an earlier run."""
    from scglean._io.score_sheets import write_scores

    job.call(sg.tl.predict)
    write_scores(job.adata, "predicted", job.draft)
    job.write("predicted", "Predictions")
