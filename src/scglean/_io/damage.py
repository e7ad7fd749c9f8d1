"""The error for a file that begins as its format does, and then breaks it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scglean._calls.messages import InputError


def damaged(path: Path, evidence: object) -> InputError:
    """Return the error, with what shows the damage."""
    return InputError(
        f"{path.name} is damaged: {str(evidence).rstrip('.')}.", remedy="Copy or download it again."
    )


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    """Take any error of a library's reader for damage, unless it is ours or the system's."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the readers have no exception of their own, and scanpy raises a bare one
        if getattr(error, "errno", None):
            raise
        raise damaged(path, error) from None
