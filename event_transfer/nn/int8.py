"""Convolve spikes in int8 on a CPU, where that is twice as fast as bf16.

Spikes and their 2 x 2 means are exact as counts of quarters. Only the weights are rounded, to 8
bits with a scale for each output channel, and only on the way forward: gradients are those of bf16.
"""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from event_transfer.nn.compiler import kernel

_QUARTERS = 4


@functools.cache
def has_int8() -> bool:
    vnni = torch.cpu.get_capabilities().get("avx512_vnni")
    return bool(vnni) and hasattr(torch.ops.onednn, "qconv_pointwise")


@kernel
def _scaled(x: Tensor, factor: float, dtype: torch.dtype) -> Tensor:
    return (x.float() * factor).to(dtype)


@kernel
def _round_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    scale = weight.abs().amax(1).clamp_min(1e-30) / 127
    return (weight / scale[:, None]).round().to(torch.int8), scale


def _convert(x: Tensor, factor: float, dtype: torch.dtype) -> Tensor:
    last = x.movedim(1, -1)
    return _scaled(last.flatten(), factor, dtype).view_as(last).movedim(-1, 1)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, spikes: Tensor, weight: Tensor, conv: nn.Conv2d) -> Tensor:
        counts = _convert(spikes, _QUARTERS, torch.uint8)
        last = weight.movedim(1, -1)
        rounded, scale = _round_rows(last.flatten(1))
        geometry = conv.stride, conv.padding, conv.dilation, conv.groups
        packed = torch.ops.onednn.qconv_prepack(
            rounded.view_as(last).movedim(-1, 1), scale, 1 / _QUARTERS, 0, *geometry, counts.shape
        )
        ctx.save_for_backward(counts, weight)
        ctx.conv = conv
        zeros = torch.zeros(len(scale), dtype=torch.int64)
        inputs = counts, 1 / _QUARTERS, 0, packed, scale, zeros, None
        return torch.ops.onednn.qconv_pointwise(
            *inputs, *geometry, 1.0, 0, torch.bfloat16, "none", [], None
        )

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (counts, weight), conv = ctx.saved_tensors, ctx.conv
        tensors = gradient, _convert(counts, 1 / _QUARTERS, torch.bfloat16), weight.bfloat16(), None
        geometry = conv.stride, conv.padding, conv.dilation, False, (0, 0), conv.groups
        wanted = *ctx.needs_input_grad[:2], False
        d_spikes, d_weight, _ = torch.ops.aten.convolution_backward(*tensors, *geometry, wanted)
        return d_spikes, d_weight, None


def convolve_spikes(spikes: Tensor, conv: nn.Conv2d) -> Tensor:
    """`conv(spikes)` for bf16 spikes `[N, C, H, W]`, pooled or not, and a `conv` with no bias."""
    return _Convolve.apply(spikes, conv.weight, conv)
