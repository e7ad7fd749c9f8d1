"""``scglean panel``."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import scglean as sg
from scglean.cli import options
from scglean.cli.job import Job, with_job

if TYPE_CHECKING:
    from scglean._adata.source import Source


@with_job
def panel(
    job: Job,
    n_genes: Annotated[
        int, Option(min=1, metavar="N", help="How many genes to select, not counting those of --base.")
    ],
    groupby: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="The cell types; without it, clusters are found. Repeat it for levels, from coarse to fine.",
        ),
    ] = None,
    assay: Annotated[
        Literal["imaging", "sequencing"],
        Option(help="Imaging keeps to --max-load, and leaves out housekeeping genes."),
    ] = "imaging",
    max_load: Annotated[
        float, Option(metavar="N", help="The most molecules of the panel in any type, per 10,000; or inf.")
    ] = 500,
    condition_key: Annotated[
        str | None, Option(metavar="COLUMN", help="Disease or treatment, to tell apart within each type.")
    ] = None,
    base: options.Base = None,
    include: options.Include = None,
    prefer: Annotated[
        list[str] | None,
        Option(metavar="GENES", help="Genes to use where they cost little, given as for --include."),
    ] = None,
    exclude: options.Exclude = None,
    mask_var: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The candidate genes: a true/false column, or a file that lists them."),
    ] = None,
    designable: Annotated[
        Path | None,
        Option(
            exists=True,
            dir_okay=False,
            metavar="FILE",
            help="The vendor's list of genes. Only these are chosen, and order.csv takes their names.",
        ),
    ] = None,
    vendor: Annotated[
        Literal["xenium"] | None, Option(help="The form of order.csv; by default a plain one.")
    ] = None,
    min_expression: Annotated[
        float | None, Option(help="Counts per 10,000, in a gene's highest type.")
    ] = None,
    max_expression: Annotated[float | None, Option(help="The upper limit, in the same unit.")] = None,
    batch_key: options.BatchKey = None,
    ignore_batches: options.IgnoreBatches = False,
    evaluate: options.Evaluate = True,
    split_by: options.SplitBy = None,
    auto_split: options.AutoSplit = True,
    n_folds: options.NFolds = 3,
    check_counts: options.CheckCounts = True,
    device: options.Device = "auto",
) -> None:
    """Design a gene panel for a targeted assay from a reference, and write its order sheet."""
    from scglean._adata.source import read_source
    from scglean._io.designable import read_designable
    from scglean._io.gene_sheets import write_sheet

    listed = None if designable is None else read_designable(designable, job.encoding)
    source = read_source(job.adata, layer=job.layer, use_raw=job.use_raw, gene_symbols=job.gene_symbols)
    job.call(
        sg.tl.design_panel,
        base=_base(job, source, base or []),
        mask_var=_candidates(job, source, mask_var, listed),
    )
    order = sg.get.order_sheet(job.adata, vendor=vendor, designable=listed, gene_symbols=job.gene_symbols)
    write_sheet(order, job.draft, "order")
    if evaluate and groupby:  # clusters of its own making would be no test
        _evaluate(job, n_genes)
    job.write("panel", "Gene panel")


def _base(job: Job, source: "Source", values: list[str]) -> list[str]:
    """Read ``--base`` as the library reads a vendor's file, which finds old symbols through their ids."""
    from scglean._io.base_panel import read_base

    if len(values) == 1 and os.path.isfile(values[0]):  # noqa: PTH113 (Path raises on a long list)
        return read_base(Path(values[0]), source.genes, job.encoding)
    return job.arguments["base"]


def _candidates(job: Job, source: "Source", mask_var: str | None, designable: Any) -> Any:
    """Return what ``--mask-var`` and ``--designable`` both allow, as the library's ``mask_var``."""
    from scglean._adata.gene_arguments import read_mask
    from scglean._io.tables import read_genes

    mask: Any = mask_var
    if mask_var is not None and mask_var not in job.adata.var.columns and Path(mask_var).is_file():
        mask = read_genes(mask_var, encoding=job.encoding, known=source.genes)
    if mask is None or designable is None:
        return designable if mask is None else mask
    return source.genes.index[read_mask(source, mask) & read_mask(source, designable)]  # type: ignore[operator]


def _evaluate(job: Job, n_genes: int) -> None:
    """Score the panel on its finest types, beside its base alone and baselines under the same rules."""
    from scglean._adata.study import is_sorted_reference

    groupby = job.arguments["groupby"][-1]
    auto_split = job.arguments["auto_split"] and not is_sorted_reference(job.adata, groupby)
    result = job.result("panel")
    n_included = (result["ranking"]["role"] == "included").sum()
    sizes = [*(size for size in (5, 10, 20, 30, 50, 100, 200) if n_included < size < n_genes), n_genes]
    job.call(
        sg.tl.evaluate,
        groupby=groupby,
        auto_split=auto_split,
        selectors=["panel", "wilcoxon", "random"],
        panels={"base alone": list(result["base"])} if len(result["base"]) else None,
        n_genes=sizes,
    )
