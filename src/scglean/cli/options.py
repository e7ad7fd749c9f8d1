"""The options that several commands share. Each is named as the library's argument is."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

_GENES = "A text, CSV or xlsx file, a gene_panel.json, or names between commas. May be repeated."

Inputs = Annotated[
    list[Path],
    Argument(
        exists=True,
        metavar="INPUT",
        help=".h5ad or Zarr; a 10x .h5 or matrix folder; a Xenium, MERSCOPE or CosMx folder; a GEO series "
        "matrix, GCT or other table (text, .gz, .xlsx). Several are batches.",
    ),
]
Out = Annotated[Path, Option("--out", "-o", metavar="FOLDER", help="Where the outputs go.")]
Force = Annotated[bool, Option("--force", help="Replace the outputs of an earlier run.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print warnings and errors only.")]
RandomState = Annotated[int, Option(min=0, metavar="N", help="The seed.")]
Device = Annotated[str, Option(help="cpu, cuda or mps; auto takes CUDA where that is faster.")]
Schedule = Annotated[Literal["fast", "paper"], Option(help="The paper's takes far longer.")]

Layer = Annotated[str | None, Option(metavar="NAME", help="Read this layer, not X.")]
UseRaw = Annotated[bool, Option("--use-raw", help="Read .raw, where CELLxGENE files keep their counts.")]
CheckCounts = Annotated[bool, Option(help="Refuse values that do not look like counts.")]
GeneSymbols = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that holds the genes' symbols.")
]
BatchKey = Annotated[
    str | None, Option(metavar="COLUMN", help="Donors or runs to allow for; by default, the input files.")
]
IgnoreBatches = Annotated[bool, Option("--ignore-batches", help="Do not treat several inputs as batches.")]

Base = Annotated[
    list[str] | None, Option(metavar="GENES", help=f"A fixed panel, outside the budget. {_GENES}")
]
Include = Annotated[list[str] | None, Option(metavar="GENES", help=f"Genes that must be there. {_GENES}")]
Exclude = Annotated[
    list[str] | None,
    Option(
        metavar="GENES",
        help=f"Genes to leave out, or the families mitochondrial, ribosomal, haemoglobin, "
        f"sex, stress and vdj. {_GENES}",
    ),
]
MaskVar = Annotated[
    str | None, Option(metavar="COLUMN", help="A true/false column that flags the candidate genes.")
]

Evaluate = Annotated[bool, Option(help="Cross-validate the selection beside baselines.")]
SplitBy = Annotated[str | None, Option(metavar="COLUMN", help="Patients or donors, each held out whole.")]
AutoSplit = Annotated[bool, Option(help="Hold out copies, and the patients that a column names, whole.")]
NFolds = Annotated[int, Option(min=2, metavar="N", help="Folds of the cross-validation.")]

Samples = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="A sheet with a row for each sample, cell or input; or a CLS file.",
    ),
]
SampleColumn = Annotated[str | None, Option(metavar="COLUMN", help="The sheet's column of ids.")]
GenesIn = Annotated[Literal["rows", "columns"] | None, Option(help="Where a table has its genes.")]
Annotations = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A table's column of numbers that are not expression. May be repeated."),
]
GeneColumns = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A table's column that is a gene, however it is headed. May be repeated."),
]
Worksheet = Annotated[str | None, Option(metavar="NAME", help="The table's worksheet; by default the first.")]
SamplesWorksheet = Annotated[
    str | None, Option(metavar="NAME", help="The sheet's worksheet, in its own workbook or the table's.")
]
Decimal = Annotated[Literal[".", ","] | None, Option(help="A table's decimal mark.")]
Thousands = Annotated[str | None, Option(metavar="MARK", help="A table's thousands mark.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text files that are not UTF-8, such as cp1252.")
]
