"""Errors and warnings that carry their arguments and remedy as data.

A message is a sequence of parts: plain text, an :class:`Argument`, or a :class:`Wording`. The library
shows them as Python, and the command line shows the same parts as its own options.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Argument:
    """An argument of a public function, alone or with the value that the user gave it."""

    name: str
    value: Any = ...

    @property
    def shown_value(self) -> str:
        return repr(self.value)

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.shown_value}"


@dataclass(frozen=True)
class Suggestion(Argument):
    """An argument with the value that the user is advised to give it."""

    @property
    def shown_value(self) -> str:
        return f'"{self.value}"' if isinstance(self.value, str) else repr(self.value)


@dataclass(frozen=True)
class Wording:
    """Words that differ between a user of Python and a user of the command line."""

    python: str
    command: str

    def __str__(self) -> str:
        return self.python


Part: TypeAlias = str | Argument | Wording
Parts: TypeAlias = Part | tuple[Part, ...]


class Message(Exception):
    """What is wrong (``problem``), and what the user can do about it (``remedy``)."""

    def __init__(self, *problem: Part, remedy: Parts = ()) -> None:
        super().__init__(*problem)
        self.problem = problem
        self.remedy = remedy if isinstance(remedy, tuple) else (remedy,)

    @property
    def arguments(self) -> list[str]:
        """The names of the arguments that the problem is about."""
        return [part.name for part in self.problem if isinstance(part, Argument)]

    def text(self, show: Callable[[Part], str] = str) -> str:
        """Join the parts, each as ``show`` puts it."""
        sentences = ("".join(map(show, parts)) for parts in (self.problem, self.remedy))
        return " ".join(filter(None, sentences))

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.text()!r})"


class InputError(Message, ValueError):
    """Data or an argument that a call cannot use."""

    def within(self, context: str, names: Mapping[str, str]) -> "InputError":
        """Return the same error after a few words of context, with some arguments under other names."""

        def renamed(part: Part) -> Part:
            return replace(part, name=names.get(part.name, part.name)) if isinstance(part, Argument) else part

        return InputError(context, *map(renamed, self.problem), remedy=tuple(map(renamed, self.remedy)))


class MissingResultError(Message, KeyError):
    """A key under which ``uns`` has no result of the kind that is needed."""


class InputWarning(str):
    """The text of a warning about something that was left out, or that the user should doubt.

    It is text, so that ``warnings.warn`` issues it as a plain ``UserWarning``. The command line finds the
    parts in ``message``, and puts each warning among the report's worries, unless the result records the
    matter itself (``is_recorded``). ``summary`` stands in for a text that names samples.
    """

    message: Message
    is_recorded: bool
    summary: str | None

    def __new__(
        cls, *problem: Part, remedy: Parts = (), is_recorded: bool = False, summary: str | None = None
    ) -> "InputWarning":
        message = Message(*problem, remedy=remedy)
        warning = super().__new__(cls, message.text())
        warning.message = message
        warning.is_recorded = is_recorded
        warning.summary = summary
        return warning
