"""The settings of the training loop, which every job reads."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from event_transfer.settings import Mark, Part, Seed, Share, setting


class Optimisation(Part):
    title = "the training loop"

    class Settings(Part.Settings):
        seed: Seed = setting(0, "The seed of the weights, the batches and the subsets.")
        epochs: PositiveInt = setting(300, "The number of passes over the training part.")
        min_steps: PositiveInt | None = setting(
            None,
            "Lengthens the epochs of a small dataset, so that the run has this many full batches.",
        )
        max_steps: PositiveInt | None = setting(
            None, "Shortens the run, and its schedules with it, to this many steps."
        )
        batch_size: PositiveInt = setting(120, "The number of samples in a step.")
        optimiser: Literal["adamw", "sgd"] = setting("adamw", "SGD has a momentum of 0.9.")
        lr: PositiveFloat = setting(5.86e-4, "The highest learning rate.")
        weight_decay: NonNegativeFloat = setting(
            0.01, "The decay of weight matrices and kernels. Other parameters do not decay."
        )
        warmup: Share = setting(5 / 300, "The share of the run over which the rate rises.")
        schedule: Literal["cosine", "step", "half", "twice"] = setting(
            "cosine",
            "`cosine` falls to 1e-5. `step` drops to a tenth at 80% of the run, and `half` at 50%. "
            "`twice` gives each half of the run a warm-up and a cosine.",
        )


class Hardware(Part):
    title = "the hardware"

    class Settings(Part.Settings):
        device: str = setting(
            "auto", "Any torch device. `auto` is CUDA if there is one.", Mark.INCIDENTAL
        )
        precision: Literal["auto", "bf16", "fp16", "fp32"] = setting(
            "auto",
            "`auto` is bf16 where the hardware has it, and fp16 with loss scaling on other GPUs "
            "from Volta on.",
        )
        checkpoint_seconds: NonNegativeFloat = setting(
            60.0, "The time between two checkpoints.", Mark.INCIDENTAL
        )
        tensorboard: bool = setting(
            False, "Also logs to `RUN/tensorboard`, with the extra of that name.", Mark.INCIDENTAL
        )
