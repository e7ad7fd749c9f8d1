"""Affine layers on the fastest matrix product that the device has.

torch's default float32 product is MKL's, which is as fast as any on a CPU with AVX2 alone. On an AMD
CPU with AVX-512, it takes twice as long as oneDNN's, and four times as long as oneDNN's in bfloat16.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from scglean._torch.device import CPU, is_cuda

_BFLOAT16 = torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
#: Multiplications below which a product costs less than the detour to a faster one.
_WORTH_IT = 2**22


class _RoundedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        x, weight = x.bfloat16(), weight.bfloat16()
        ctx.save_for_backward(x, weight)
        return (x @ weight).float().add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        rounded = grad.bfloat16()
        to_input = (rounded @ weight.T).float() if ctx.needs_input_grad[0] else None
        return to_input, (x.T @ rounded).float(), grad.sum(0)


@cache
def _has_tensor_cores(device: torch.device) -> bool:
    """For bfloat16, which NVIDIA's GPUs before Ampere only emulate."""
    return torch.cuda.get_device_capability(device) >= (8, 0)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``x @ weight + bias``. Only training rounds to bfloat16: results are always float32."""
    if len(x) * weight.numel() >= _WORTH_IT:
        fast_cpu = _BFLOAT16 and x.device == CPU
        if torch.is_grad_enabled() and (fast_cpu or (is_cuda(x.device) and _has_tensor_cores(x.device))):
            return _RoundedLinear.apply(x, weight, bias)
        if fast_cpu:
            return torch.ops.mkldnn._linear_pointwise(x, weight.T, None, "none", [], "").add_(bias)
    return torch.addmm(bias, x, weight)
