"""The network of a job: one of ours by name, or the user's own."""

from functools import cached_property
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt

from event_transfer.engine.runtime import offers_int8
from event_transfer.errors import InputError
from event_transfer.models import (
    MODELS,
    NEURONS,
    Architecture,
    Network,
    architecture_of,
    check_model,
    create_model,
)
from event_transfer.nn import SURROGATES
from event_transfer.own import loaded, or_own
from event_transfer.settings import Absolute, Mark, Need, Part, setting

Model = or_own(str)
_DESIGN = {"width", "spiking", "recompute", "neuron", "tau", "threshold", "surrogate", "levels"}


def _read_by(name: str, reader: str) -> Need:
    return Need(reader, lambda job: name in job.network.reads)


_LAYERS = "networks that are made of this package's layers"


class NetworkPlan(Part):
    """A plan knows the network's architecture, and builds it once the classes are known."""

    title = "the network"

    class Settings(Part.Settings):
        model: Model = setting("vggsnn", "One of the networks by name, or your own.")  # type: ignore[valid-type]
        init: Absolute | None = setting(
            None,
            "A run whose weights training starts from. Its network and frames are the default.",
        )
        norm: Literal["step", "merged"] = setting(
            "step",
            "BatchNorm takes its statistics for each time step, or `merged` over time and batch.",
            _read_by("norm", "networks that take their BatchNorm from the settings"),
            Need("runs of 2 time steps or more", lambda job: job.config.time_steps > 1),
        )
        width: PositiveFloat = setting(
            1.0,
            "Scales the channels of every layer.",
            _read_by("width", "networks that take their channels from the settings"),
        )
        spiking: bool = setting(True, "False trains the same architecture as an ANN, with ReLUs.")
        neuron: Literal[tuple(NEURONS)] | None = setting(  # type: ignore[valid-type]
            None,
            "The kind of neuron, where it is not the network's usual one.",
            _read_by("neuron", "spiking networks that are built from the settings"),
        )
        tau: PositiveFloat | None = setting(
            None,
            "The membrane's time constant, in time steps.",
            _read_by("tau", "the neurons lif, plif and ilif"),
            Need(
                "runs of 2 time steps or more, and neurons that divide their input by tau",
                lambda job: job.network.leaks,
            ),
        )
        threshold: PositiveFloat | None = setting(
            None,
            "The membrane potential above which a neuron fires.",
            _read_by("threshold", "the neurons lif, if and plif"),
        )
        surrogate: Literal[tuple(SURROGATES)] | None = setting(  # type: ignore[valid-type]
            None,
            "The slope that stands in for a spike's gradient.",
            _read_by("surrogate", "the neurons lif, if and plif"),
        )
        levels: PositiveInt = setting(
            4,
            "The most spikes that an integer neuron fires in a step, D.",
            _read_by("levels", "the integer neuron ilif, which SpikeYOLO has"),
        )
        fused: bool | Literal["auto"] = setting(
            "auto",
            "Runs norms and neurons as compiled kernels. `auto` does so unless the run is too "
            "short to repay compiling.",
            _read_by("fused", _LAYERS),
        )
        int8: bool = setting(
            True,
            "Runs large convolutions of spikes in int8, on the fused path in bf16 on a CPU.",
            _read_by("int8", "this package's convolutions of binary spikes"),
            Need(
                "the fused path in bf16, on a CPU with int8 instructions (AVX-512 VNNI)",
                lambda job: (
                    job.config.fused and offers_int8(job.config.device, job.config.precision)
                ),
            ),
        )
        recompute: bool | Literal["auto"] = setting(
            "auto",
            "Saves memory by running each layer again in the backward pass. `auto` does so for as "
            "many layers as it takes to fit the batch.",
            _read_by("recompute", _LAYERS),
            Mark.INCIDENTAL,
        )

    def __init__(self, settings: Any, channels: int) -> None:
        super().__init__(settings)
        self.channels = channels

    @cached_property
    def source(self) -> Any:
        """This is the first argument of `create_model`."""
        return loaded(self.settings.model, "model")

    @cached_property
    def architecture(self) -> Architecture:
        return architecture_of(self.source, self.settings.size, self.channels)

    @cached_property
    def reads(self) -> set[str]:
        return self.architecture.reads(self.settings.neuron, self.settings.spiking)

    @property
    def leaks(self) -> bool:
        """In a single time step, tau matters only to a neuron that divides its input by it."""
        divides = self.architecture.divides_input and self.settings.neuron != "ilif"
        return self.settings.time_steps > 1 or divides

    def check(self) -> None:
        """Refuse a neuron that differs from lif only by a leak that the run is too short for."""
        if "neuron" in self.reads and self.settings.neuron in ("if", "plif") and not self.leaks:
            raise InputError(
                f"neuron = {self.settings.neuron} would be the same as lif in this run, because "
                "this network's neurons only leak between time steps, and there is just one"
            )

    def fixed(self) -> dict[str, tuple[Any, str]]:
        if "spiking" in self.architecture.reads(None, True):
            return {}
        spiking = self.architecture.can_spike
        return {
            "spiking": (spiking, f"this network is always {'spiking' if spiking else 'an ANN'}")
        }

    def create(self, classes: int) -> Network:
        given = {"size", "norm", "time_steps"} | (_DESIGN & self.reads)
        settings = {name: getattr(self.settings, name) for name in given}
        settings["recompute"] = settings.get("recompute") is True
        return create_model(self.source, classes, channels=self.channels, **settings)


def check_fit(source: Any, size: int, channels: int, kind: type[Network], recipe: str) -> None:
    """Refuse a network that cannot take that size, or is of another kind than the recipe trains."""
    if isinstance(source, str):
        check_model(source, size)
    if architecture_of(source, size, channels).network is not kind:
        fitting = [name for name, built_in in MODELS.items() if built_in.network is kind]
        name = source if isinstance(source, str) else "a network of your own"
        raise InputError(f"{name} does not fit {recipe}: choose from {', '.join(fitting)}")
