"""The progress bar of long work."""

import os
import sys
from typing import Any


def progress_bar(description: str, total: int, *, show: bool) -> Any:
    """A ``tqdm`` bar that appears only if the work outlasts a second, and clears itself.

    It is drawn in a terminal or a notebook, unless ``TQDM_DISABLE`` is set, and never into a log.
    """
    from tqdm.auto import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    is_shown = show and is_watched and not os.environ.get("TQDM_DISABLE")
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(desc=description, total=total, disable=not is_shown, delay=1, leave=False, bar_format=layout)
