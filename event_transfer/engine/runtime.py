"""The device, the precision and the path that a run takes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from event_transfer import ranks
from event_transfer.errors import InputError
from event_transfer.nn import compiler_problem, dtype_problem, has_int8, has_native_bf16

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


@dataclass(frozen=True)
class Runtime:
    """`unfused_because` is None on the fused path."""

    device: torch.device
    precision: str
    unfused_because: str | None
    int8: bool = False

    @property
    def path(self) -> str:
        return "unfused" if self.unfused_because else "fused"

    def autocast(self) -> torch.autocast:
        half = None if self.precision == "fp32" else DTYPES[self.precision]
        return torch.autocast(self.device.type, half, enabled=half is not None)

    def scaler(self) -> torch.amp.GradScaler:
        """Return what scales the loss in fp16, where small gradients would otherwise become 0."""
        return torch.amp.GradScaler(self.device.type, enabled=self.precision == "fp16")

    @contextmanager
    def tuning(self) -> Iterator[None]:
        """Inside, cuDNN times its algorithms, which pays where every step has the same shapes."""
        before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
        try:
            with true_fp32():
                yield
        finally:
            torch.backends.cudnn.benchmark = before

    def __str__(self) -> str:
        reason = f" ({self.unfused_because})" if self.unfused_because else ""
        int8 = " (large convolutions of spikes in int8)" if self.int8 else ""
        scaled = " with loss scaling" if self.precision == "fp16" else ""
        card = f" ({torch.cuda.get_device_name(self.device)})" if self.device.type == "cuda" else ""
        return f"{self.path} path{reason}, {self.precision}{scaled}{int8}, on {self.device}{card}"


@contextmanager
def true_fp32() -> Iterator[None]:
    """Inside, cuDNN does not round the inputs of fp32 convolutions to the 11 bits of TF32."""
    cudnn: Any = torch.backends.cudnn
    # Reading the older flag fails once anyone has set the newer one alone.
    before, cudnn.allow_tf32 = cudnn.conv.fp32_precision == "tf32", False
    try:
        yield
    finally:
        cudnn.allow_tf32 = before


def choose_runtime(
    device: torch.device, precision: str, unfused_because: str | None = None, int8: bool = True
) -> Runtime:
    """Choose the fused path, unless there is a reason against it or kernels cannot be built."""
    precision = fastest_precision(device) if precision == "auto" else precision
    unfused_because = (
        unfused_because
        or dtype_problem(device.type, DTYPES[precision])
        or compiler_problem(device.type)
    )
    int8 = int8 and not unfused_because and offers_int8(device.type, precision)
    return Runtime(device, precision, unfused_because, int8)


def fastest_precision(device: torch.device) -> str:
    """Return bf16 where the hardware has it, fp16 on other GPUs from Volta on, and else fp32."""
    if gains_from_bf16(device):
        return "bf16"
    has_fp16 = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)
    return "fp16" if has_fp16 else "fp32"


def offers_int8(device: str, precision: str) -> bool:
    """Return whether these settings mean bf16 on a CPU that has int8 instructions."""
    in_bf16 = gains_from_bf16(torch.device("cpu")) if precision == "auto" else precision == "bf16"
    return device_type(device) == "cpu" and in_bf16 and has_int8()


def device_type(name: str) -> str:
    """Return the kind of device that a setting names, even if this machine has none of it."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    return name.partition(":")[0]


def repays_compiling(updates: int, updates_at_once: int = 0) -> bool:
    """Return whether training with this many neuron updates gains more than compiling takes.

    It is decided by counting, not by timing, so that a run always takes the same path. A large
    step is fused whatever the run's length, for its memory.
    """
    # On a CPU, fusing saves about 6 ns an update and compiling takes about 30 s.
    return updates > 5e9 or updates_at_once > 1.5e8


def choose_device(name: str) -> torch.device:
    name = device_type(name) if name == "auto" else name
    if name.startswith("cuda:") and ranks.count > 1:
        raise InputError(f"each rank takes its own GPU: use the device cuda, not {name}")
    try:
        if name == "cuda" and ranks.count > 1:
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        probe = torch.zeros(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, AttributeError, ImportError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"device {name!r} cannot be used: {cause}") from error
    return probe.device


def seed_torch(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside, and put the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        seed_torch(seed, device)
        yield


def gains_from_bf16(device: torch.device) -> bool:
    """Return whether the hardware has bf16 instructions. Emulating them is slower than fp32."""
    if device.type == "cuda":
        return has_native_bf16()
    return (
        device.type == "cpu"
        and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
