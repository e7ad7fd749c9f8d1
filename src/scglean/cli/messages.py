"""The library's errors and warnings, retold for someone who typed a command."""

import logging
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import typer

from scglean._io.scratch import Stopped, signals_as_exceptions

#: Remedies that need Python, and what to do without it.
_REMEDIES = {
    r"for example with sc\.pp\.filter_cells\(.*?\)": "or give Cell Ranger's filtered matrix, not its raw one",
    r"bin a measurement with pd\.cut, .*\.": "group a measurement into ranges, with a name for each.",
    r"Drop batch_key,": "Drop batch_key (with several inputs, pass ignore_batches),",
    r"with smaller groups\.": "with smaller groups. To select without testing, pass evaluate=False.",
    r"Run design_panel, or pass key=None": "Run scglean panel, or leave --key out",
    r"a column of adata\.obs": "a column of the cells' or samples' annotations",
    r"a column of adata\.var": "a column of the genes' annotations",
    r"adata\.raw\.X": ".raw",
    r"adata\.X": "the matrix",
}
_QUOTED = r"""(?<!\w)'[^']*'|"[^"]*\""""
#: A word and any value given to it. The user's own names stand in quotes, and are passed over.
_ARGUMENT = re.compile(
    rf"{_QUOTED}|(?<![\w./-])(?P<name>[a-z_]+)(?![\w/]|\.\w)(?:=(?P<value>{_QUOTED}|-?\w+(?:\.\d+)?))?"
)
#: What a result records for itself, and the report says in words of its own.
_REPORTED = re.compile("FSSC found no structure|On held-out molecules|were not measured|genes of base")


def retell(message: str, options: Collection[str]) -> str:
    """``layer="counts"`` becomes ``--layer counts``, for the options that this command has."""
    for pattern, remedy in _REMEDIES.items():
        message = re.sub(pattern, remedy, message)

    def as_option(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        # Many options are plain words too, such as "layer" and "reference".
        asked_for = message[: found.start()].lower().endswith(("pass ", "decimal or ", "it in "))
        if name not in options or not (value or "_" in name or name == "groupby" or asked_for):
            return found[0]
        flag = name.replace("_", "-")
        return {"True": f"--{flag}", "False": f"--no-{flag}", None: f"--{flag}"}.get(
            value, f"--{flag} {value}"
        )

    return _ARGUMENT.sub(as_option, message)


@contextmanager
def explaining(options: Collection[str], *, quiet: bool) -> Iterator[list[str]]:
    """Print each warning once, and end on a user's mistake with one message. Yields the report's worries."""
    printed, worries = set(), []

    def show(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
        text = retell(str(message), options)
        if issubclass(category, UserWarning) and text not in printed:
            printed.add(text)
            typer.echo(f"Warning: {text}", err=True)
            if not _REPORTED.search(text):
                worries.append(getattr(message, "summary", text))

    with warnings.catch_warnings(), signals_as_exceptions(), _showing_decisions(options, quiet=quiet):
        warnings.showwarning = show
        warnings.simplefilter("always", UserWarning)
        # Repeated names work, and the browser draws the text of a plot with fonts of its own.
        for harmless in (".* names are not unique", "Glyph .* missing", "Workbook contains no default style"):
            warnings.filterwarnings("ignore", harmless)
        try:
            yield worries
        except (ValueError, LookupError, OSError, MemoryError) as error:
            if isinstance(error, IndexError):  # a fault of ours, whose traceback is wanted
                raise
            typer.echo(f"Error: {retell(_text_of(error), options)}", err=True)
            raise typer.Exit(1) from None
        except Stopped as stopped:
            with suppress(OSError):  # after SIGHUP, the terminal may be gone
                typer.echo(f"Error: Stopped by {stopped}. No output was written or replaced.", err=True)
            raise typer.Exit(128 + stopped.number) from None


@contextmanager
def _showing_decisions(options: Collection[str], *, quiet: bool) -> Iterator[None]:
    """Print, once, each thing that the library logs as having decided by itself."""
    printed = set()

    class Printer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not quiet and record.msg not in printed:  # each fold decides again
                printed.add(record.msg)
                typer.echo(retell(record.getMessage(), options), err=True)

    logger = logging.getLogger("scglean")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(printer := Printer())
    try:
        yield
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)


def _text_of(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "These data do not fit in this machine's memory. Use a larger one, or fewer cells."
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {str(error.filename)!r}."
    return str(error.args[0] if isinstance(error, KeyError) else error)
