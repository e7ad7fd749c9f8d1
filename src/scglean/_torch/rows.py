"""Results for many rows, computed a few rows at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

from scglean._calls.threads import in_parallel
from scglean._matrix.storage import spans
from scglean._torch.device import CPU


def map_rows(
    function: Callable[[slice], Tensor], n_rows: int, step: int, device: torch.device = CPU
) -> Tensor:
    """Join ``function`` of each span of ``step`` rows, without gradients. The CPU's cores share the spans."""
    without_gradients = torch.no_grad()(function)
    row_spans = spans(n_rows, step)
    if device == CPU:
        return torch.cat(in_parallel(without_gradients, row_spans))
    return torch.cat([without_gradients(rows) for rows in row_spans])
