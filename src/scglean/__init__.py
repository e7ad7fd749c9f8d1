"""Find the few genes that matter in an expression matrix, and how far to trust them."""

from importlib import import_module
from typing import Any

# Every public name loads on first use, so that importing the package costs nothing.
_SUBPACKAGES = ("datasets", "get", "pl", "pp", "tl")
_HOMES = {
    "FSSC": "estimators.fssc",
    "ClearF": "estimators.clearf",
    "SDAE": "estimators.sdae",
    "read": "_io.reading",
    "read_table": "_io.reading_tables",
    "report": "_report",
    "write": "_io.writing",
    "write_model": "_io.models",
}

__all__ = [*_SUBPACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
