"""Record a function's CUDA kernels once, and launch them all with one call.

A step of these small networks is some two hundred short kernels, each launched from Python.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from threading import Lock
from typing import Any

import torch
from torch import Tensor

#: Takes tensors, or tuples of them.
Function = Callable[..., list[Tensor]]

_WARM_UP_CALLS = 3
#: torch records one graph at a time, and graphs from one stream share cuBLAS's scratch memory.
_one_graph = Lock()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """Always the same, since cuBLAS keeps memory for each stream that it has seen."""
    return torch.cuda.Stream(device)


@contextmanager
def recorded(function: Function, arguments: Sequence[Any], device: torch.device) -> Iterator[Function]:
    """``function`` as a graph, for arguments of the same shapes. Each call overwrites the last one's results.

    Its Python code does not run again. So it must change nothing, and whatever it reads beside its
    arguments may only be changed in place. ``arguments`` are overwritten too.
    """
    with _one_graph, torch.cuda.device(device):
        graph, stream = torch.cuda.CUDAGraph(), _side_stream(device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # libraries set themselves up on first use, which cannot be recorded
            for _ in range(_WARM_UP_CALLS):
                function(*arguments)
        # In the default mode, another thread's use of the GPU would break the recording.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            results = function(*arguments)

        def replay(*new: Any) -> list[Tensor]:
            for place, values in zip(_tensors(arguments), _tensors(new), strict=True):
                place.copy_(values)
            graph.replay()
            return results

        try:
            yield replay
        finally:
            torch.cuda.current_stream().synchronize()
            graph.reset()


def _tensors(arguments: Sequence[Any]) -> Iterator[Tensor]:
    return chain.from_iterable([part] if isinstance(part, Tensor) else part for part in arguments)
