"""How a method uses the cores: its libraries get one thread each, and independent work gets the rest.

The idle threads of OpenBLAS and of torch spin while they wait for each other. One busy process beside them
makes a fit three times as slow, and a second fit ten times. Python's own threads sleep instead, and they
split the work in a way that leaves the result the same for any number of cores.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from threading import Lock, local
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

#: More threads than this only wait for Python's lock.
_MAX_THREADS = 16

_lock = Lock()
_restore = ExitStack()
_n_running = 0
#: torch's number of threads before the first of the calls that are running.
_users_torch_threads: int | None = None
_this_thread = local()


@cache
def _pools() -> ThreadpoolController:
    import_module("scipy.linalg")  # a library must be loaded to be found
    return ThreadpoolController().select(internal_api="openblas")


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Hold OpenBLAS and torch to one thread. OpenBLAS's limit is the process's, so the last call lifts it."""
    global _n_running, _users_torch_threads
    with _lock:
        if not _n_running:
            _restore.enter_context(_pools().limit(limits=1))
            _users_torch_threads = None
        _n_running += 1
    try:
        with _serial_torch():
            yield
    finally:
        with _lock:
            _n_running -= 1
            if not _n_running:
                _restore.close()


@contextmanager
def _serial_torch() -> Iterator[None]:
    """Each thread has its own setting in torch, and a new thread starts with the one that was set last."""
    global _users_torch_threads
    torch = sys.modules.get("torch")
    if torch is None or getattr(_this_thread, "has_serial_torch", False):
        yield
        return
    with _lock:
        n_threads = torch.get_num_threads()  # this also ends a new thread's own set-up
        _users_torch_threads = n_before = _users_torch_threads or n_threads
        torch.set_num_threads(1)
    _this_thread.has_serial_torch = True
    try:
        yield
    finally:
        _this_thread.has_serial_torch = False
        torch.set_num_threads(n_before)


def n_threads() -> int:
    """Return how many threads the work may have: the cores, or ``OMP_NUM_THREADS``, and one within a task."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(
        cpu_count(), _MAX_THREADS, int(allowed) if allowed.isdigit() and int(allowed) else _MAX_THREADS
    )


def map_ahead(function: Callable[[Item], Result], items: Sequence[Item], lead: int) -> Iterator[Result]:
    """Yield ``function`` of each item, in order. Threads work up to ``lead`` items ahead of the consumer."""
    n_workers = min(n_threads(), len(items))

    def task(item: Item) -> Result:
        _this_thread.is_worker = True
        with serial_libraries():
            return function(item)

    if n_workers <= 1:
        yield from map(serial_libraries()(function), items)
        return
    pending = deque[Future[Result]]()
    pool = ThreadPoolExecutor(n_workers)
    try:
        for item in items:
            pending.append(pool.submit(task, item))
            if len(pending) > lead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return ``function`` of each item, in order. The calls must not share a random generator."""
    items = list(items)
    with serial_libraries():
        return list(map_ahead(function, items, lead=len(items)))


def side_by_side(*steps: Callable[[], Any]) -> list[Any]:
    """Return the results of independent steps. Give the longest first."""
    return in_parallel(lambda step: step(), steps)
