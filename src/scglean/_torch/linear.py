"""Affine layers on the fastest matrix product that the device has.

torch's default float32 product is MKL's, which is as fast as any on a CPU with AVX2 alone. On an AMD
CPU with AVX-512, it takes twice as long as oneDNN's, and four times as long as oneDNN's in bfloat16.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from scglean._torch.device import CPU, is_cuda

#: A product of fewer multiplications costs less than the conversions that a faster one needs.
_MIN_MULTIPLICATIONS = 2**22
#: NVIDIA's GPUs before Ampere only emulate bfloat16.
_AMPERE = (8, 0)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Return ``x @ weight + bias``. Only training rounds to bfloat16: results are always float32."""
    is_large = len(x) * weight.numel() >= _MIN_MULTIPLICATIONS
    if is_large and _has_bfloat16_units(x.device):
        if torch.is_grad_enabled():
            return _BFloat16Linear.apply(x, weight, bias)
        if x.device == CPU:
            return _onednn_product(x, weight).add_(bias)
    return torch.addmm(bias, x, weight)


def _has_bfloat16_units(device: torch.device) -> bool:
    if is_cuda(device):
        return _gpu_has_bfloat16(device)
    return device == CPU and _cpu_has_bfloat16()


@cache
def _gpu_has_bfloat16(device: torch.device) -> bool:
    return torch.cuda.get_device_capability(device) >= _AMPERE


@cache
def _cpu_has_bfloat16() -> bool:
    """Say whether oneDNN can use AVX-512 with bfloat16. A torch that cannot tell gets the default product."""
    if not torch.backends.mkldnn.is_available() or not hasattr(torch.cpu, "get_capabilities"):
        return False
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _onednn_product(x: Tensor, weight: Tensor) -> Tensor:
    """Return ``x @ weight`` in float32. torch uses oneDNN for tensors that are in oneDNN's layout."""
    product = torch.nn.functional.linear(x.detach().to_mkldnn(), weight.detach().T.contiguous().to_mkldnn())
    return product.to_dense()


class _BFloat16Linear(torch.autograd.Function):
    """An affine layer whose three matrix products are in bfloat16, and whose results are float32."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        x = x.bfloat16()
        weight = weight.bfloat16()
        ctx.save_for_backward(x, weight)
        return (x @ weight).float().add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        rounded_grad = grad.bfloat16()
        grad_x = (rounded_grad @ weight.T).float() if ctx.needs_input_grad[0] else None
        grad_weight = (x.T @ rounded_grad).float()
        return grad_x, grad_weight, grad.sum(0)
