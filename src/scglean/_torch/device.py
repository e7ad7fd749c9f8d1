"""Where a model runs, and how arrays get there."""

import re

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from scglean._calls.messages import InputError, Suggestion

CPU = torch.device("cpu")
#: The kind of device that has pinned memory, bfloat16 units and graphs.
_CUDA = "cuda"
#: A card was measured to be faster from about so many cells on. Starting it costs more than a smaller fit.
_MIN_CELLS_FOR_GPU = 4000


def device_names() -> list[str]:
    """Return the names of this machine's devices, with its accelerator first."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        return ["cpu"]
    numbered = (f"{accelerator.type}:{i}" for i in range(torch.accelerator.device_count()))
    return [accelerator.type, *numbered, "cpu"]


def resolve_device(name: str, n_cells: int) -> torch.device:
    """Return the device of this name. ``"auto"`` is a CUDA card if it can and should train on so many cells.

    Other accelerators must be asked for by name, since the tests have run on none.
    """
    names = device_names()
    if str(name) not in ("auto", *names):
        remedy = f'Pass "auto" or one of {names}.'
        raise InputError(Suggestion("device", str(name)), " is not available on this machine.", remedy=remedy)
    if name != "auto":
        return torch.device(name)
    first = torch.device(names[0])
    return first if n_cells >= _MIN_CELLS_FOR_GPU and is_cuda(first) and _has_kernels(first) else CPU


def _has_kernels(device: torch.device) -> bool:
    """Say whether this build of torch runs on the card, as one that is too old or too new does not.

    Machine code ("sm_80") runs on later cards of its generation, and PTX ("compute_90") on all later ones.
    """
    major, minor = torch.cuda.get_device_capability(device)
    for architecture in torch.cuda.get_arch_list():
        built = re.fullmatch(r"(sm|compute)_(\d+)(\d)[a-z]?", architecture)
        if built is None or (int(built[2]), int(built[3])) > (major, minor):
            continue
        if built[1] == "compute" or int(built[2]) == major:
            return True
    return False


def is_cuda(device: torch.device) -> bool:
    """Say whether this is a CUDA device, and not the CPU or one of Apple's GPUs."""
    return device.type == _CUDA


def send(values: np.ndarray, device: torch.device) -> Tensor:
    """Move ``values`` to a device in their own type. A copy to a CUDA device waits for no earlier work."""
    tensor = torch.from_numpy(values)
    if not is_cuda(device):
        return tensor.to(device)
    with torch.cuda.device(device):  # or pinning would start the first GPU too
        return tensor.pin_memory().to(device, non_blocking=True)


def to_tensor(values: np.ndarray | sparse.csr_array | Tensor, device: torch.device) -> Tensor:
    """Return a dense float32 tensor that shares no memory with ``values``."""
    if isinstance(values, Tensor):
        return values.to(device, torch.float32, copy=True)
    dense = values.toarray() if isinstance(values, sparse.csr_array) else np.array(values, order="C")
    return send(dense.astype(np.float32, copy=False), device)


def to_indices(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Return row numbers or codes as a tensor. One that is a tensor already stays on its own device."""
    return values if isinstance(values, Tensor) else send(values.astype(np.int64), device)


def to_array(tensor: Tensor) -> np.ndarray:
    """Return a copy of a tensor as a NumPy array."""
    return tensor.detach().cpu().numpy().copy()
