"""What every command does around its call of the library."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import wraps
from inspect import Parameter, signature
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import scglean as sg
from scglean.cli import options
from scglean.cli.messages import explaining
from scglean.cli.outputs import staged

if TYPE_CHECKING:
    from anndata import AnnData

_GENE_LISTS = ("base", "include", "exclude", "prefer")
#: Options that name a column of ``obs``, or a list of them.
_COLUMNS = ("groupby", "split_by", "batch_key", "condition_key", "covariates")
#: Options that name a file, which no output may replace.
_FILES = ("reference", "model", "designable")
#: The fields of a job that are arguments of ``read``.
_READ_OPTIONS = (
    "samples",
    "sample_column",
    "genes_in",
    "worksheet",
    "samples_worksheet",
    "decimal",
    "thousands",
    "encoding",
)


@dataclass(kw_only=True)
class Job:
    """One run. The fields that can be given are the options that all commands have."""

    inputs: options.Inputs
    out: options.Out
    layer: options.Layer = None
    use_raw: options.UseRaw = False
    gene_symbols: options.GeneSymbols = None
    samples: options.Samples = None
    sample_column: options.SampleColumn = None
    genes_in: options.GenesIn = None
    annotations: options.Annotations = None
    gene_columns: options.GeneColumns = None
    worksheet: options.Worksheet = None
    samples_worksheet: options.SamplesWorksheet = None
    decimal: options.Decimal = None
    thousands: options.Thousands = None
    encoding: options.Encoding = None
    random_state: options.RandomState = 0
    force: options.Force = False
    quiet: options.Quiet = False
    #: The command's own options, as the library takes them.
    arguments: dict[str, Any] = field(init=False)
    adata: "AnnData" = field(init=False)
    #: The folder to write into. Its files are published if the command succeeds.
    draft: Path = field(init=False)
    _worries: list[str] = field(init=False)

    def call(self, function: Callable[..., Any], **more: Any) -> None:
        """Call the library on the data, with each option that it has an argument of the same name for."""
        shared = {name: getattr(self, name) for name in ("layer", "use_raw", "gene_symbols", "random_state")}
        given = self.arguments | shared | {"progress": not self.quiet}
        accepted = signature(function).parameters
        arguments = {name: value for name, value in given.items() if name in accepted and value is not None}
        self.say(f"Running {function.__name__}")
        function(self.adata, **arguments | more)

    def result(self, key: str) -> dict[str, Any]:
        """Return a result that a call has stored."""
        from scglean._adata.results import read_result

        return read_result(self.adata, key)

    def write(self, key: str, title: str, *, markers_key: str | None = None) -> None:
        """Write the report, the data with the result, and whichever of genes, tree and markers it has.

        ``markers_key`` names a second result, with the markers of the first one's clusters.
        """
        import matplotlib

        from scglean._io.gene_sheets import write_genes, write_sheet

        matplotlib.use("agg")
        self.say("Writing the report")
        sg.report(
            self.adata,
            self.draft / "report.html",
            key=[key] if markers_key is None else [key, markers_key],
            title=title,
            worries=self._worries,
            gene_symbols=self.gene_symbols,
        )
        if "ranking" in self.result(key):
            write_genes(sg.get.ranking(self.adata, key, gene_symbols=self.gene_symbols), self.draft)
        if "tree" in self.result(key):
            nodes = sg.get.tree(self.adata, key, gene_symbols=self.gene_symbols)
            write_sheet(nodes.assign(genes=nodes["genes"].map(", ".join)).reset_index(), self.draft, "tree")
        markers_key = markers_key or key
        if "marker_table" in self.result(markers_key):
            markers = sg.get.marker_table(self.adata, markers_key, gene_symbols=self.gene_symbols)
            write_sheet(markers.set_index("gene").reset_index(), self.draft, "markers")
            gates = sg.get.gates(self.adata, markers_key, gene_symbols=self.gene_symbols)
            write_sheet(gates.drop(columns=["genes", "thresholds"]).reset_index(), self.draft, "gates")
        sg.write(self.adata, self.draft / "result.h5ad")

    def say(self, message: str) -> None:
        """Tell a watching user what is going on."""
        if not self.quiet:
            typer.echo(message, err=True)

    @contextmanager
    def running(self, arguments: dict[str, Any]) -> Iterator[None]:
        """Check the destination and read the inputs, cheapest first. Afterwards, publish the outputs."""
        lists = {name: arguments[name] or [] for name in _GENE_LISTS if name in arguments}
        named = [*self.inputs, self.samples, *map(arguments.get, _FILES), *chain(*lists.values())]
        input_files = [Path(path) for path in named if path]
        option_names = [*arguments, *(option.name for option in fields(self) if option.init)]
        with (
            explaining(option_names, quiet=self.quiet) as self._worries,
            staged(self.out, [*input_files, *self._unnamed_inputs()], force=self.force) as self.draft,
        ):
            from scglean._adata.tables import gene_names
            from scglean.cli.inputs import read_gene_options

            for values in lists.values():  # a fault in a list must not wait for the data
                read_gene_options(values, self.encoding)
            self.arguments = dict(arguments)
            self._read()
            known = gene_names(self.adata.var)
            for name, values in lists.items():
                self.arguments[name] = read_gene_options(values, self.encoding, known)
            yield
        self.say(f"Done: open {self.out / 'report.html'}")

    def _unnamed_inputs(self) -> list[Path]:
        """A matrix folder can have its own genes.csv."""
        from scglean._io.sources import lists_read_with

        return [file for path in self.inputs for file in lists_read_with(path)]

    def _read(self) -> None:
        from scglean._genes.names import as_names
        from scglean.cli.inputs import storable

        arguments = self.arguments
        columns = {name: arguments[name] for name in _COLUMNS if arguments.get(name)}
        # A column of 0 and 1 that is the label must not be taken for a gene that predicts it.
        annotations = list(chain(self.annotations or (), *map(as_names, columns.values())))
        read_options = {name: getattr(self, name) for name in _READ_OPTIONS}
        self.adata = sg.read(
            self.inputs, annotations=annotations, gene_columns=self.gene_columns or (), **read_options
        )
        batch_key = self.adata.uns.pop("read", {}).get("batch_key")
        self.say(f"Read {self.adata.n_obs:,} cells or samples and {self.adata.n_vars:,} features")
        for table in (self.adata.obs, self.adata.var):
            table.columns = table.columns.map(storable)
        for name, given in columns.items():
            arguments[name] = storable(given) if isinstance(given, str) else list(map(storable, given))
        if batch_key and not arguments.get("ignore_batches", True) and not arguments["batch_key"]:
            self.say("Each input is taken as a batch")
            arguments["batch_key"] = batch_key
        if arguments.get("evaluate") and arguments["groupby"] is not None:
            self._check_folds()

    def _check_folds(self) -> None:
        """A cross-validation that cannot be done must not wait for the selection to finish."""
        import numpy as np

        from scglean._adata.labels import read_classes, read_groups
        from scglean._genes.names import as_names
        from scglean.estimators.evaluation.study import plan_design

        for groupby in as_names(self.arguments["groupby"]):
            classes = read_classes(self.adata, groupby)
            groups = read_groups(self.adata, self.arguments["split_by"])
            rng = np.random.default_rng(self.random_state)
            plan_design(classes, groups, rng, n_folds=self.arguments["n_folds"])


def with_job(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of :class:`Job`, and run it inside one, which is its first argument."""
    own = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in signature(command).parameters.values()][1:]
    shared = list(signature(Job).parameters.values())

    @wraps(command)
    def run(**given: Any) -> None:
        job = Job(**{parameter.name: given.pop(parameter.name) for parameter in shared})
        with job.running(given):
            command(job, **given)

    parameters = [*shared[:2], *own, *shared[2:]]
    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
