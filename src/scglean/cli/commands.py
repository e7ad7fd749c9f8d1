"""The commands. An option reaches the library's argument of its name through ``Job.call``."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job
from scglean.cli.parsing import OnceEach

# Plain help, since importing rich would double the time that it takes.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"scglean {sg.__version__}")
        raise typer.Exit


@app.callback()
def scglean(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the few genes that matter in an expression matrix, and how far to trust them.

    Each command writes report.html and result.h5ad into a folder; those that select genes add
    genes.csv and genes.xlsx, those that find markers add markers.csv and gates.csv, and cluster
    adds tree.csv.
    """


@app.command(cls=OnceEach)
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


@app.command(cls=OnceEach)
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


@app.command(cls=OnceEach)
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


@app.command(cls=OnceEach)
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


@app.command(cls=OnceEach)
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


@app.command(cls=OnceEach)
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


@app.command(cls=OnceEach)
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
