"""The ``scglean`` command. Nothing heavy is imported until a command runs, so that help is instant."""

import gc
import sys
from contextlib import suppress

from scglean._io.scratch import Stopped
from scglean.cli.commands import app

#: At Python's own 700 new objects between collections of garbage, the imports take a sixth longer.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    """Run the command. A stop signal can strike between any two steps, so it is caught out here."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="scglean")
    except Stopped as stopped:
        with suppress(OSError):  # after SIGHUP, the terminal may be gone
            print(f"Error: Stopped by {stopped}. No output was written or replaced.", file=sys.stderr)
        sys.exit(128 + stopped.number)
    finally:
        gc.freeze()  # or Python spends up to a second on the libraries' objects as it exits
