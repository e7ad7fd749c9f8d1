"""Keep the caller's torch settings out of a method's work."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def default_torch_state() -> Iterator[None]:
    """Suspend ``inference_mode``, ``autocast`` and a default device, which all belong to the thread."""
    torch = sys.modules.get("torch")  # a caller who has not imported it has set nothing
    with ExitStack() as suspended:
        if torch is not None:
            if torch.is_inference_mode_enabled():
                suspended.enter_context(torch.inference_mode(False))
            for device_type in ("cpu", "cuda", "mps"):
                if torch.is_autocast_enabled(device_type):
                    suspended.enter_context(torch.autocast(device_type, enabled=False))
            if torch.empty(0).device.type != "cpu":
                suspended.enter_context(torch.device("cpu"))
        yield
