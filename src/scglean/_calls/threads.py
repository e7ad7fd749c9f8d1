"""One thread for OpenBLAS while a method runs.

NumPy and SciPy each bring an OpenBLAS, whose idle threads spin and take the cores from the other's
and from torch's. A method that goes back and forth between them ran 2.5 times as long on two cores.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock = Lock()
_restore = ExitStack()
_n_running = 0


@cache
def _pools() -> ThreadpoolController:
    import_module("scipy.linalg")  # a library must be loaded to be found
    return ThreadpoolController().select(internal_api="openblas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold OpenBLAS to one thread. The limit is the process's, so the last call to end lifts it."""
    global _n_running
    with _lock:
        if not _n_running:
            _restore.enter_context(_pools().limit(limits=1))
        _n_running += 1
    try:
        yield
    finally:
        with _lock:
            _n_running -= 1
            if not _n_running:
                _restore.close()
