"""Where a model runs, and how arrays get there."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

CPU = torch.device("cpu")
#: The kind of device that has pinned memory, bfloat16 units and graphs.
_CUDA = "cuda"


def device_names() -> list[str]:
    """This machine's devices, its accelerator first."""
    if (accelerator := torch.accelerator.current_accelerator(check_available=True)) is None:
        return ["cpu"]
    numbered = (f"{accelerator.type}:{i}" for i in range(torch.accelerator.device_count()))
    return [accelerator.type, *numbered, "cpu"]


def resolve_device(name: str) -> torch.device:
    """``"auto"`` is the machine's accelerator if it has one."""
    names = device_names()
    if str(name) not in ("auto", *names):
        raise ValueError(f'device="{name}" is not available on this machine. Pass "auto" or one of {names}.')
    return torch.device(names[0] if name == "auto" else name)


def is_cuda(device: torch.device) -> bool:
    """False for the CPU and for Apple's GPUs."""
    return device.type == _CUDA


def send(values: np.ndarray, device: torch.device) -> Tensor:
    """``values`` in their own type. A copy to a CUDA device waits for none of the work before it."""
    tensor = torch.from_numpy(values)
    if not is_cuda(device):
        return tensor.to(device)
    with torch.cuda.device(device):  # or pinning would start the first GPU too
        return tensor.pin_memory().to(device, non_blocking=True)


def to_tensor(values: np.ndarray | sparse.csr_array | Tensor, device: torch.device) -> Tensor:
    """A dense float32 tensor that shares no memory with ``values``."""
    if isinstance(values, Tensor):
        return values.to(device, torch.float32, copy=True)
    dense = values.toarray() if isinstance(values, sparse.csr_array) else np.array(values, order="C")
    return send(dense.astype(np.float32, copy=False), device)


def to_indices(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Row numbers or codes, where the tensor that they index is."""
    return values if isinstance(values, Tensor) else send(values.astype(np.int64), device)


def to_array(tensor: Tensor) -> np.ndarray:
    """A copy on the host."""
    return tensor.detach().cpu().numpy().copy()
