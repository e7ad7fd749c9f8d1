"""The library's errors, warnings and decisions, shown to someone who typed a command."""

import logging
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import typer

from scglean._calls.messages import Argument, InputWarning, Message, Part, Wording
from scglean._io.scratch import signals_as_exceptions

#: Warnings of other libraries. Repeated names work, and the browser draws a plot's text with its own fonts.
_HARMLESS = (".* names are not unique", "Glyph .* missing", "Workbook contains no default style")


def as_option(part: Part, options: Collection[str]) -> str:
    """Show ``layer="counts"`` as ``--layer "counts"``, if the command has that option."""
    if isinstance(part, Wording):
        return part.command
    if not isinstance(part, Argument) or part.name not in options:
        return str(part)
    flag = part.name.replace("_", "-")
    if part.value is False:
        return f"--no-{flag}"
    return f"--{flag}" if part.value is ... or part.value is True else f"--{flag} {part.shown_value}"


@contextmanager
def explaining(options: Collection[str], *, quiet: bool) -> Iterator[list[str]]:
    """Print each warning once, and end on a user's mistake with one message. Yields the report's worries."""
    printed = set()
    worries = []

    def show(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
        ours = next((text for text in getattr(message, "args", ()) if isinstance(text, InputWarning)), None)
        text = _text_of(message if ours is None else ours.message, options)
        if not issubclass(category, UserWarning) or text in printed:
            return
        printed.add(text)
        typer.echo(f"Warning: {text}", err=True)
        if ours is None:
            worries.append(text)
        elif not ours.is_recorded:
            worries.append(ours.summary or text)

    with warnings.catch_warnings(), signals_as_exceptions(), _showing_decisions(quiet=quiet):
        warnings.showwarning = show
        warnings.simplefilter("always", UserWarning)
        for harmless in _HARMLESS:
            warnings.filterwarnings("ignore", harmless)
        try:
            yield worries
        except (ValueError, LookupError, OSError, MemoryError) as error:
            if isinstance(error, IndexError):  # a fault of ours, whose traceback is wanted
                raise
            typer.echo(f"Error: {_text_of(error, options)}", err=True)
            raise typer.Exit(1) from None


@contextmanager
def _showing_decisions(*, quiet: bool) -> Iterator[None]:
    """Print, once, each thing that the library logs as having decided by itself."""
    printed = set()

    class Printer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not quiet and record.msg not in printed:  # each fold decides again
                printed.add(record.msg)
                typer.echo(record.getMessage(), err=True)

    logger = logging.getLogger("scglean")
    level = logger.level
    logger.setLevel(logging.INFO)
    printer = Printer()
    logger.addHandler(printer)
    try:
        yield
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)


def _text_of(message: Exception, options: Collection[str]) -> str:
    if isinstance(message, Message):
        return message.text(partial(as_option, options=options))
    if isinstance(message, MemoryError):
        return "These data do not fit in this machine's memory. Use a larger one, or fewer cells."
    if isinstance(message, OSError) and message.filename:
        return f"{message.strerror}: {str(message.filename)!r}."
    return str(message)
