"""``scglean cluster`` and ``scglean cut``."""

from typing import Annotated, Literal

from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job


@with_job
def cluster(
    job: Job,
    n_genes: Annotated[
        int | None, Option(min=1, metavar="N", help="By default, the fewest that keep the clusters.")
    ] = None,
    n_clusters: Annotated[
        int | None, Option(min=1, metavar="N", help="By default, found from the data.")
    ] = None,
    resolution: Annotated[float, Option(help="Above 1 for more clusters, below for fewer.")] = 1.0,
    restrict_to: Annotated[
        str | None, Option(metavar="COLUMN=GROUP,GROUP", help="Cluster only the cells of these groups.")
    ] = None,
    order: Annotated[
        Literal["cover", "path"], Option(help="Of the first 50 genes: by a greedy search, or by the lasso.")
    ] = "cover",
    include: options.Include = None,
    exclude: options.Exclude = None,
    mask_var: options.MaskVar = None,
    batch_key: options.BatchKey = None,
    ignore_batches: options.IgnoreBatches = False,
    likelihood: Annotated[Literal["zinb", "nb"], Option(help="With zero inflation, or without.")] = "zinb",
    schedule: options.Schedule = "fast",
    check_counts: options.CheckCounts = True,
    device: options.Device = "auto",
) -> None:
    """Cluster cells, and find the genes that define the clusters."""
    from scglean.cli.inputs import read_restriction_option

    key = "fssc" if restrict_to is None else "fssc_R"
    restriction = None if restrict_to is None else read_restriction_option(restrict_to)
    job.call(sg.tl.fssc, restrict_to=restriction, key_added=key)
    job.write(key, "Clusters and their genes")


@with_job
def cut(
    job: Job,
    n_clusters: Annotated[int | None, Option(min=1, metavar="N", help="How many clusters.")] = None,
    resolution: Annotated[
        float | None, Option(help="In place of --n-clusters: above 1 for more clusters, below for fewer.")
    ] = None,
    key: Annotated[str, Option(help="The result whose tree to cut; fssc_R after --restrict-to.")] = "fssc",
) -> None:
    """Cut the tree in a result.h5ad into more or fewer clusters."""
    from scglean._labels.classes import MIN_CLASS_SIZE

    job.call(sg.tl.cut)
    column = f"{key}_cut"
    sizes = job.adata.obs[column].value_counts()
    if (sizes >= MIN_CLASS_SIZE).sum() < 2:  # markers need another group to compare with
        job.write(column, "Clusters")
        return
    fit = job.result(key)["params"]
    inherited = ["batch_key", "exclude"]
    if job.layer is None and not job.use_raw:
        inherited += ["layer", "use_raw"]
    as_in_fit = {name: fit[name] for name in inherited if fit.get(name) is not None}
    job.call(sg.tl.markers, groupby=column, key_added=f"{column}_markers", **as_in_fit)
    job.write(column, "Clusters and their markers", markers_key=f"{column}_markers")
