"""Small tensor functions become C++ or Triton kernels, where the machine can build them."""

import functools
import logging
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

P = ParamSpec("P")
R = TypeVar("R")

# Without dynamic threads, a kernel first seen on a small input stays single-threaded.
_FOR_CPU: dict[str, Any] = {"cpp.dynamic_threads": True}
_FOR_GPU: dict[str, Any] = {
    "max_fusion_size": 1024,  # all time steps go into one launch
    "triton.autotune_pointwise": False,  # its first choice has the widest loads
    "unroll_reductions_threshold": 65,  # a thread sums its own channels along a row
    "assert_indirect_indexing": False,  # a route stays within its map
}


def kernel(function: Callable[P, R], any_batch: bool = False) -> Callable[P, R]:
    """Compile `function` at its first call.

    On a CPU, one kernel serves all batch, image and layer sizes. On a GPU that would cost the
    vector loads, so there each shape gets its own. With `any_batch`, maps `[T, rows, ...]` that
    differ only in their rows share one.

    Its first argument is a tensor. No gradient flows through it, and autocast is off inside.
    """

    @functools.cache
    def compiled(on_gpu: bool) -> Callable[..., R]:
        import torch.fx.experimental._config as shapes

        # This only warns of a missing CUDA runtime, which a CPU kernel does not need.
        logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
        _teach_stacking()
        run = torch.compile(function, dynamic=not on_gpu, options=_FOR_GPU if on_gpu else _FOR_CPU)
        # Sizes that happen to be equal at the first call need not stay so.
        run = shapes.patch(use_duck_shape=False)(run)  # type: ignore[attr-defined]
        # Every T, dtype and neuron is a variant, and a sweep passes the default limit of 8.
        limits = {"recompile_limit": 4096, "accumulated_recompile_limit": 4096}
        return torch._dynamo.config.patch(limits | {"specialize_float": True})(run)

    @functools.wraps(function)
    def call(*args: Any) -> R:
        on_gpu = args[0].is_cuda
        with torch.no_grad(), torch.autocast(args[0].device.type, enabled=False):
            given = [arg.detach() if isinstance(arg, Tensor) else arg for arg in args]
            for arg in given if on_gpu and any_batch else ():
                if isinstance(arg, Tensor) and arg.ndim >= 4:
                    torch._dynamo.maybe_mark_dynamic(arg, 1)
            return compiled(on_gpu)(*given)

    return call  # type: ignore[return-value]


def scoring_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Make a `kernel` that scoring runs too, whose batches come in many sizes."""
    return kernel(function, any_batch=True)


def stack(steps: list[Tensor]) -> Tensor:
    """Do what `torch.stack` does, inside a kernel that writes each step straight to its place.

    For a GPU, Inductor compiles `torch.stack` of up to 8 steps into a second kernel, in which every
    thread computes all steps and keeps one. torch 2.11 has no option that prevents it.
    """
    return _concatenate([step[None] for step in steps])


@torch.library.custom_op("event_transfer::concatenate", mutates_args=())
def _concatenate(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts)


_concatenate.register_fake(lambda parts: torch.cat(parts))


@functools.cache
def _teach_stacking() -> None:
    from torch._inductor import ir, lowering

    lowering.register_lowering(torch.ops.event_transfer.concatenate, type_promotion_kind=None)(
        lambda parts: ir.TensorBox(ir.ConcatKernel.create(parts, 0))
    )


@kernel
def _probe(zeros: Tensor) -> Tensor:
    return zeros + int(torch.compiler.is_compiling())


@functools.cache
def compiler_problem(device_type: str) -> str | None:
    """Return why kernels cannot be built for this kind of device, or None if they can.

    This builds one to find out, since a compiler may be there while Python's headers are not.
    """
    if device_type not in ("cpu", "cuda"):
        return f"no kernels for {device_type}"
    try:
        was_compiled = _probe(torch.zeros(2, device=device_type)).all()
    except RuntimeError as error:
        return str(error).strip().splitlines()[0]
    return None if was_compiled else "torch.compile is switched off"


def dtype_problem(device_type: str, dtype: torch.dtype) -> str | None:
    """Return why a device that can build kernels cannot do so for this dtype, or None if it can."""
    emulated = (device_type, dtype) == ("cuda", torch.bfloat16) and not has_native_bf16()
    return "this GPU only emulates bf16" if emulated else None


def has_native_bf16() -> bool:
    """Return whether the current GPU has bf16 instructions."""
    return torch.cuda.is_bf16_supported(including_emulation=False)
