"""Record a function's CUDA kernels once, and launch them all with one call.

A step of these small networks is some two hundred short kernels, each launched from Python.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import torch
from torch import Tensor

#: A function whose arguments are tensors, or tuples of them.
Function = Callable[..., list[Tensor]]

#: Libraries set themselves up on first use, which cannot be recorded.
_WARM_UP_CALLS = 3
#: torch records one graph at a time, and graphs from one stream share cuBLAS's scratch memory.
_one_graph = Lock()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """Return one stream for all graphs, since cuBLAS keeps memory for each stream that it has seen."""
    return torch.cuda.Stream(device)


@contextmanager
def recorded(function: Function, arguments: Sequence[Any], device: torch.device) -> Iterator[Function]:
    """Record ``function``, and yield a function that replays it on arguments of the same shapes.

    Its Python code does not run again. So it must change nothing, and whatever it reads beside its
    arguments may only be changed in place. Each replay overwrites ``arguments``, and the results of
    the replay before.
    """
    with _one_graph, torch.cuda.device(device):
        graph = torch.cuda.CUDAGraph()
        stream = _side_stream(device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_CALLS):
                function(*arguments)
        # In the default mode, another thread's use of the GPU would break the recording.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            results = function(*arguments)

        def replay(*new_arguments: Any) -> list[Tensor]:
            for recorded_input, values in zip(_tensors(arguments), _tensors(new_arguments), strict=True):
                recorded_input.copy_(values)
            graph.replay()
            return results

        try:
            yield replay
        finally:
            torch.cuda.current_stream().synchronize()
            graph.reset()


def _tensors(arguments: Sequence[Any]) -> Iterator[Tensor]:
    """Yield the tensors among ``arguments``, and those within its tuples."""
    for argument in arguments:
        if isinstance(argument, Tensor):
            yield argument
        else:
            yield from argument
