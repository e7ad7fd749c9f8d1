"""What every public function does before its own work."""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from scglean._calls.messages import (
    Argument,
    InputError,
)
from scglean._calls.torch_state import default_torch_state

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

#: For an annotation, the types that it stands for and their name in a message.
_KINDS: dict[Any, tuple[Any, str]] = {
    str: (str, "one name"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    bool: (bool | np.bool_, "True or False"),
    NoneType: (NoneType, "None"),
    Iterable: (Iterable, "a list"),
    Sequence: (Sequence | np.ndarray, "a list"),
    Mapping: (Mapping, "a dict"),
    Callable: (Callable, "a function"),
}
#: A data frame's columns can be named by numbers.
_COLUMNS = ("groupby", "batch_key", "split_by", "gene_symbols")


def entry_point(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Check each argument against its annotation, and run with torch's default settings.

    A list where one name belongs then gets a message at once, and not a ``TypeError`` from deep inside.
    """
    parameters = signature(function)

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        given = parameters.bind(*args, **kwargs)
        for name, value in given.arguments.items():
            if name == "random_state":
                given.arguments[name] = _as_seed(value)
            elif name == "device":  # a torch.device is as good as its name, and cannot be stored
                given.arguments[name] = str(value)
            elif not (name in _COLUMNS and isinstance(value, Integral)):
                check_type(name, value, parameters.parameters[name].annotation)
        with default_torch_state():
            return function(*given.args, **given.kwargs)

    return checked


def check_parameters(estimator: Any) -> None:
    """Check each parameter of an estimator against its annotation."""
    for name, parameter in signature(type(estimator)).parameters.items():
        if name not in ("random_state", "device"):
            check_type(name, getattr(estimator, name), parameter.annotation)


def check_type(name: str, value: object, annotation: Any) -> None:
    """Refuse a value of a type that the annotation does not allow."""
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    if Any in choices or any(_fits(value, choice) for choice in choices):
        return
    if name in ("adata", "query", "reference"):
        raise TypeError(f"Expected an AnnData, not {type(value).__name__}. The estimators take arrays.")
    wanted = " or ".join(dict.fromkeys(_described(choice) for choice in choices))
    shown = reprlib.repr(value) if np.isscalar(value) or isinstance(value, list | tuple | None) else "..."
    raise InputError(Argument(name), f"={shown} is of type {type(value).__name__}, but must be {wanted}.")


def _fits(value: object, annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    if kind is Literal:  # the function names the choices
        return isinstance(value, str)
    if kind is bool and isinstance(value, Integral | None):  # scanpy's default for use_raw is None
        return value in (0, 1, None)
    if kind is np.ndarray:
        return isinstance(value, Iterable)
    if _is_list_of_numbers(annotation):
        if isinstance(value, Iterator):  # looking would use it up
            return True
        return isinstance(value, Iterable) and all(isinstance(entry, Real) for entry in value)
    return isinstance(value, _KINDS.get(kind, (kind,))[0])


def _is_list_of_numbers(annotation: Any) -> bool:
    return get_origin(annotation) in (Iterable, Sequence) and get_args(annotation) in ((int,), (float,))


def _described(annotation: Any) -> str:
    kind = get_origin(annotation) or annotation
    if kind is Literal:
        return " or ".join(map(repr, get_args(annotation)))
    if _is_list_of_numbers(annotation):
        return "a list of numbers"
    return _KINDS[kind][1] if kind in _KINDS else f"of type {kind.__name__}"


def _as_seed(random_state: Any) -> int:
    """A number that is stored with the result, so that the run can be repeated."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise InputError(
            Argument("random_state", random_state), " must be a whole number of at least 0, or None."
        )
    return int(random_state)
