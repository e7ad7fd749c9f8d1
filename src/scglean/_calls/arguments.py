"""Checks of the arguments that several methods share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral

import numpy as np

from scglean._calls.messages import Argument, InputError


def check_count(name: str, value: object, *, maximum: int | None = None, of: str = "") -> None:
    """Require a whole number from 1 up to ``maximum``. ``of`` says what there are only so many of."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(Argument(name, value), " must be a whole number of at least 1.")
    if maximum is not None and int(value) > maximum:
        problem = f" is more than the {maximum} {of}."
        raise InputError(Argument(name, int(value)), problem, remedy=f"Ask for at most {maximum}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Require one of ``choices``."""
    if value not in tuple(choices):
        raise InputError(Argument(name, value), f" is not one of {', '.join(map(repr, choices))}.")


def seeded(random_state: int | np.random.Generator | np.random.RandomState | None) -> np.random.Generator:
    """Make a generator of our own from whatever scanpy or scikit-learn take as ``random_state``."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    return np.random.default_rng(random_state)


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a sentence with the closest known names, whatever their letter case, or nothing."""
    by_case = {str(other).casefold(): str(other) for other in known}
    matches = [repr(by_case[match]) for match in get_close_matches(str(name).casefold(), by_case)]
    return f"Nearest: {', '.join(matches)}." if matches else ""
