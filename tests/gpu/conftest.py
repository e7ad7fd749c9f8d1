"""A real GPU where there is one, and a simulated CUDA device everywhere.

The simulation computes on the CPU under CUDA's rules: tensors of two devices do not mix, NumPy cannot
see the device's, the host's waits are counted, and a graph repeats its recorded kernels on the same
memory without running any Python. It says nothing of speed, streams or NVIDIA's own kernels.
"""

import warnings
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from weakref import WeakValueDictionary

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

aten, DEVICE = torch.ops.aten, torch.device("meta")
ALIVE = WeakValueDictionary()


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, memory):
        layout = {"strides": memory.stride(), "storage_offset": memory.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, memory.shape, dtype=memory.dtype, device=DEVICE, **layout)
        tensor.memory, ALIVE[id(tensor)] = memory, tensor
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args, kwargs):
        raise RuntimeError(f"{function} needs a GPU, and this machine has none.")


def tensors_in(*trees):
    tensors = []
    mapped(tensors.append, torch.Tensor, trees)
    return tensors


def mapped(function, kind, tree):
    """Apply `function` to each leaf of this kind. torch's own trees are slower."""
    if isinstance(tree, kind):
        return function(tree)
    if isinstance(tree, (list, tuple)):
        branches = [mapped(function, kind, branch) for branch in tree]
        return branches if isinstance(tree, list) else tuple(branches)
    if isinstance(tree, dict):
        return {name: mapped(function, kind, branch) for name, branch in tree.items()}
    return tree


class Graph:
    def __init__(self, simulation):
        self.simulation, self.kernels = simulation, []

    def replay(self):
        self.simulation.n_replays += 1
        for function, args, kwargs, places in self.kernels:
            for place, values in zip(places, tensors_in(function(*args, **kwargs)), strict=True):
                if place.data_ptr() != values.data_ptr():
                    place.copy_(values)

    def reset(self):
        self.kernels = None


class Simulation(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.n_waits, self.n_replays, self.recording, self.products = 0, 0, None, set()
        self.n_bytes_sent = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        here = [t for t in tensors_in(args, kwargs) if t.device == DEVICE]
        destination = kwargs.get("device") or (DEVICE if here else None)
        if not here and destination != DEVICE:
            return function(*args, **kwargs)
        self.check(function, args, kwargs, destination)
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        args, kwargs = mapped(lambda t: t.memory, OnDevice, (args, kwargs))
        result = function(*args, **kwargs)
        if self.recording is not None:
            self.recording.kernels.append((function, args, kwargs, tensors_in(result)))
        if destination != DEVICE:
            return result
        known = {id(t.memory): t for t in here}
        return mapped(lambda t: known[id(t)] if id(t) in known else OnDevice(t), torch.Tensor, result)

    def check(self, function, args, kwargs, destination):
        tensors = tensors_in(args, kwargs)
        if any(t.device == DEVICE and not isinstance(t, OnDevice) for t in tensors):
            raise RuntimeError(f"{function} got a list or an array, whose copy to the device would wait.")
        copies = function in (aten._to_copy.default, aten.copy_.default)
        uploads = any(t.device != DEVICE and (copies or t.ndim) for t in tensors)
        if uploads and not copies:
            raise RuntimeError(f"{function} got tensors on two devices.")
        if function is aten.index.Tensor:
            reads_values = any(t.dtype == torch.bool for t in tensors[1:])
        else:
            reads_values = bool(
                {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & {*function.tags}
            )
        queued = uploads and kwargs.get("non_blocking") and hasattr(args[0], "pinned")
        waits = reads_values or destination != DEVICE or (uploads and not queued)
        if self.recording is not None and (waits or uploads):
            raise RuntimeError(f"{function} cannot be recorded in a graph.")
        self.n_waits += waits
        self.n_bytes_sent += sum(t.nbytes for t in tensors if uploads and t.device != DEVICE)
        if function in (aten.mm.default, aten.addmm.default):
            self.products.add(tensors[-1].dtype)

    @contextmanager
    def record(self, graph, **_):
        if any(tensor.grad_fn for tensor in ALIVE.values()):
            raise RuntimeError("An earlier autograd graph would tie the recording to another stream.")
        self.recording = graph
        yield
        self.recording = None

    def count_waits(self, function):
        before = self.n_waits
        function()
        return self.n_waits - before


def pinned(tensor):
    copy = tensor.clone()
    copy.pinned = True
    return copy


@pytest.fixture
def simulated(monkeypatch):
    """`device="auto"` is the simulated GPU while this is entered."""
    simulation, stream = Simulation(), SimpleNamespace(wait_stream=lambda _: None, synchronize=lambda: None)
    stand_ins = {
        "scglean._torch.device._CUDA": DEVICE.type,
        "torch.accelerator.current_accelerator": lambda **_: DEVICE,
        "torch.accelerator.device_count": lambda: 1,
        "torch.Tensor.pin_memory": pinned,
        "torch.cuda.get_device_capability": lambda _: (9, 0),
        "torch.cuda.get_arch_list": lambda: ["sm_80", "sm_90"],
        "torch.cuda.device": nullcontext,
        "torch.cuda.stream": nullcontext,
        "torch.cuda.Stream": lambda _: stream,
        "torch.cuda.current_stream": lambda: stream,
        "torch.cuda.CUDAGraph": lambda: Graph(simulation),
        "torch.cuda.graph": simulation.record,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(name, stand_in)
    return simulation


class RealGPU(nullcontext):
    def count_waits(self, function):
        if not torch.cuda.is_available():
            pytest.skip("only CUDA reports its waits")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                function()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("synchronizing CUDA operation" in str(warning.message) for warning in caught)


@pytest.fixture(params=["simulated", "real"])
def gpu(request):
    """Enter it to use `device="auto"`."""
    if request.param == "simulated":
        return request.getfixturevalue("simulated")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return RealGPU()
