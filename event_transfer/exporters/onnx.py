"""ONNX: all time steps unrolled, for any batch size."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from event_transfer.errors import extra, reading
from event_transfer.models import Detector, Network


class _Prediction(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: Tensor) -> tuple[Tensor, ...]:
        output = self.network(frames)
        if isinstance(self.network, Detector):
            return output.logits, output.boxes
        return (output.logits.mean(0),)


def write_onnx(network: Network, path: Path, metadata: Mapping[str, str]) -> None:
    """`frames` `[T, B, C, H, W]` to `logits` `[B, K]`, or to a detector's `logits` and `boxes`."""
    with extra("export"):
        import onnxscript  # noqa: F401 (torch's exporter needs it)

    # The exporter talks of its own deprecations and of operators that no network here uses.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), reading("ONNX cannot express this network"):
        program = torch.onnx.export(
            _Prediction(network.probe()).eval(),
            (torch.zeros(network.preprocessing.time_steps, 3, *network.frame),),
            input_names=["frames"],
            output_names=["logits", "boxes"][: 1 + isinstance(network, Detector)],
            dynamic_shapes={"frames": {1: "batch"}},
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(metadata)
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this computer's paths
    program.save(path, external_data=False)
