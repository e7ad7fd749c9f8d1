"""The progress bar of long work."""

from typing import Any


def progress_bar(description: str, total: int, *, show: bool) -> Any:
    """A ``tqdm`` bar that appears only if the work outlasts a second, and clears itself."""
    from tqdm.auto import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(desc=description, total=total, disable=not show, delay=1, leave=False, bar_format=layout)
