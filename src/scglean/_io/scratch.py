"""A hidden folder for unfinished files, which no failure or signal leaves behind."""

import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

#: What a closed terminal and a scheduler's time limit send. Python dies of them without cleaning up.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGHUP", "SIGTERM") if hasattr(signal, name)]
_MAX_REMOVALS = 100
_SECONDS_BETWEEN_REMOVALS = 0.1


class Stopped(BaseException):
    """The process was told to stop. Like Ctrl-C, it passes every ``except Exception``."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


@contextmanager
def signals_as_exceptions() -> Iterator[None]:
    """Raise :class:`Stopped` on the first stop signal. One that is ignored or handled already stays so."""

    def stop(number: int, frame: object) -> None:
        for other in caught:  # a shell sends SIGHUP again, which must not cut the cleaning short
            signal.signal(other, signal.SIG_IGN)
        raise Stopped(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    caught = [n for n in STOP_SIGNALS if in_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in caught:
            signal.signal(number, stop)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """Make a hidden folder in ``home``, from which a move to its neighbours is atomic."""
    try:
        with signals_as_exceptions():
            folder = tempfile.mkdtemp(dir=home, prefix=".scglean-")
            try:
                yield Path(folder)
            except BaseException:
                _remove_for_good(Path(folder))
                raise
            shutil.rmtree(folder, ignore_errors=True)
    except Stopped as stopped:
        if signal.getsignal(stopped.number) == signal.SIG_DFL:  # nobody else is waiting for it
            signal.raise_signal(stopped.number)
        raise


def _remove_for_good(folder: Path) -> None:
    """Remove a folder until it stays away. Zarr and Dask write from threads that outlive an error."""
    for _ in range(_MAX_REMOVALS):
        shutil.rmtree(folder, ignore_errors=True)
        time.sleep(_SECONDS_BETWEEN_REMOVALS)
        if not folder.exists():
            return


def move_all(moves: list[tuple[Path, Path]]) -> None:
    """Move each file or folder to its target or, on a failure, move them all back."""
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:  # Windows does not move a file that a spreadsheet has open
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.replace(source)
        raise
