"""Checks of the arguments that several methods share."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral

import numpy as np


def check_count(name: str, value: object, *, most: int | None = None, of: str = "") -> None:
    """``value`` must be a whole number from 1 up to the ``most`` things of kind ``of`` that there are."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name}={value!r} must be a whole number of at least 1.")
    if most is not None and int(value) > most:
        raise ValueError(f"{name}={value} is more than the {most} {of}. Ask for at most {most}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """``value`` must be one of ``choices``."""
    if value not in tuple(choices):
        raise ValueError(f"{name}={value!r} is not one of {', '.join(map(repr, choices))}.")


def seeded(random_state: int | np.random.Generator | np.random.RandomState | None) -> np.random.Generator:
    """A generator of our own, from whatever scanpy or scikit-learn take as ``random_state``."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    return np.random.default_rng(random_state)


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence with the closest known names, whatever their letter case, or nothing."""
    by_case = {str(other).casefold(): str(other) for other in known}
    matches = [repr(by_case[match]) for match in get_close_matches(str(name).casefold(), by_case)]
    return f" Nearest: {', '.join(matches)}." if matches else ""
