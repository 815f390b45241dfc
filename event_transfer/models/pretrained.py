"""Pretrained teachers from timm and torchvision."""

import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from unittest import mock

import torch
from torch import Tensor, nn

from event_transfer.errors import extra, reading
from event_transfer.models.teacher import Teacher


def is_pretrained(name: str) -> bool:
    return name.startswith(("timm/", "torchvision/"))


def load_pretrained(name: str, size: int | None) -> Teacher:
    """`timm/MODEL` or `torchvision/MODEL`, at its own input size unless `size` is given."""
    library, _, model = name.partition("/")
    with reading(name), redirect_stdout(sys.stderr):
        network, usual, mean, std = (_from_timm if library == "timm" else _from_torchvision)(model)
    return Teacher(network.to(memory_format=torch.channels_last), size or usual, mean, std)


def fit_head(teacher: Teacher, batches: Iterable[tuple[Tensor, Tensor]], classes: int) -> None:
    """Give it other classes, by logistic regression on its own logits."""
    outputs, labels = zip(*((teacher(x)[0].float(), y) for x, y in batches), strict=True)
    features, targets = torch.cat(outputs), torch.cat(labels)
    mean, scale = features.mean(0), features.std()
    features = (features - mean) / scale
    head = nn.Linear(len(mean), classes, device=mean.device)
    nn.init.zeros_(head.weight), nn.init.zeros_(head.bias)
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        prior = 0.5 * len(mean) ** 0.5 * head.weight.square().sum() / len(targets)
        (total := nn.functional.cross_entropy(head(features), targets) + prior).backward()
        return total.detach()

    optimiser.step(loss)
    head.requires_grad_(False).weight.div_(scale)
    head.bias.sub_(head.weight @ mean)
    teacher.head = head


def _from_timm(model: str) -> tuple[nn.Module, int, list[float], list[float]]:
    with extra("timm"):
        import timm

    network = timm.create_model(model, pretrained=True)
    given = timm.data.resolve_model_data_config(network)
    return network, given["input_size"][-1], given["mean"], given["std"]


def _from_torchvision(model: str) -> tuple[nn.Module, int, list[float], list[float]]:
    from torchvision import models

    weights = models.get_model_weights(model)["DEFAULT"]
    given = weights.transforms()
    # torchvision would unpickle whatever its download holds.
    with mock.patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"):
        network = models.get_model(model, weights=weights)
    return network, given.crop_size[0], given.mean, given.std
