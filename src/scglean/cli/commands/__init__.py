"""The commands. An option reaches the library's argument of its name through ``Job.call``."""

from typing import Annotated

import typer
from typer import Option

import scglean as sg
from scglean.cli.commands.annotate import annotate
from scglean.cli.commands.biomarkers import biomarkers
from scglean.cli.commands.clusters import cluster, cut
from scglean.cli.commands.impute import impute
from scglean.cli.commands.markers import markers
from scglean.cli.commands.panel import panel
from scglean.cli.commands.predict import predict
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
    adds tree.csv. biomarkers adds model.json, and it and predict add scores.csv.
    """


for command in (cluster, cut, markers, panel, biomarkers, predict, impute, annotate):
    app.command(cls=OnceEach)(command)
