"""Half precision: fp16 with its loss scaling, and what each kind of GPU gets."""

import signal
from functools import partial

import pytest
import torch
from makers import TINY, method_on
from spikingjelly.activation_based import neuron
from torch.testing import assert_close

from event_transfer import create_model, load_model, load_pairs, resume, train
from event_transfer.data.loader import Batch
from event_transfer.engine import runtime
from event_transfer.engine.optimiser import sgd
from event_transfer.engine.runtime import Runtime, choose_runtime
from event_transfer.engine.step import Step
from event_transfer.engine.task import Outcome
from event_transfer.nn import hooked


class Faint(torch.nn.Linear):
    """Its gradient of 1e-9 is 0 in fp16, whose smallest number is 6e-8."""

    def forward(self, batch):
        return Outcome({"faint": super().forward(batch).float().sum() * 1e-9})


def test_fp16_keeps_a_gradient_that_is_too_small_for_it(device):
    task = Faint(1, 1, bias=False, device=device)
    task.weight.data.zero_()
    Step(task, sgd(task, 1, 0), Runtime(device, "fp16", None))(torch.ones(1, device=device), 1.0)
    assert task.weight.item() == pytest.approx(-1e-9, rel=0.01, abs=0)


def test_a_step_that_overflows_changes_no_weight_and_lowers_the_scale(device):
    task = method_on(create_model("small", 3, size=8, fused=False), "baseline").to(device)
    frames, labels = torch.rand(2, 3, 2, 8, 8, device=device), torch.arange(3, device=device)
    scaler = torch.amp.GradScaler(device.type, 2.0**40, backoff_factor=2.0**-35)
    step = Step(task, sgd(task, 0.1, 0), Runtime(device, "fp16", None), scaler)
    before = task.model.head.bias.clone()
    step(Batch(frames, None, labels, None), 0.1)
    assert torch.equal(task.model.head.bias, before)
    assert scaler.get_scale() == 32
    step(Batch(frames, None, labels, None), 0.1)
    # No gradient of the cross-entropy by a bias is above 1.
    assert 0 < (task.model.head.bias - before).abs().max() < 0.1


def test_a_run_in_fp16_resumes_with_its_loss_scale(own, tmp_path, monkeypatch):
    settings = TINY | {"data": own, "method": "kt", "precision": "fp16", "max_steps": 10}
    # It starts so high that steps are skipped, as they would be again after a fresh start.
    monkeypatch.setattr(torch.amp, "GradScaler", partial(torch.amp.GradScaler, init_scale=2.0**20))
    whole, call, steps = train("folder", out=tmp_path / "a", **settings), Step.__call__, []

    def interrupted(*arguments):
        steps.append(call(*arguments))
        if len(steps) == 5:
            signal.raise_signal(signal.SIGINT)
        return steps[-1]

    monkeypatch.setattr(Step, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train("folder", out=tmp_path / "b", **settings)
    assert torch.load(tmp_path / "b" / "checkpoint.pt")["scaler"]["scale"] < 2**20
    again = resume(tmp_path / "b")
    assert_close(load_model(again).state_dict(), load_model(whole).state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("capability", "precision", "line"),
    [
        ((9, 0), "auto", "fused path, bf16"),
        ((7, 5), "auto", "fused path, fp16 with loss scaling"),
        ((7, 5), "bf16", "unfused path (this GPU only emulates bf16), bf16"),
        ((6, 1), "auto", "unfused path (too old), fp32"),
    ],
)
def test_the_path_on_each_kind_of_card(capability, precision, line, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "card")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: capability >= (8, 0))
    too_old = "too old" if capability < (7, 0) else None
    monkeypatch.setattr(runtime, "compiler_problem", lambda _: too_old)
    assert str(choose_runtime(torch.device("cuda:0"), precision)) == f"{line}, on cuda:0 (card)"


@pytest.mark.parametrize("name", ["sew-resnet18", "spikformer"])
def test_spikingjellys_membranes_stay_in_fp32(name, device):
    model, dtypes = create_model(name, 3, size=16).to(device), set()
    nodes = {n: m for n, m in model.named_modules() if isinstance(m, neuron.BaseNode)}
    with hooked(nodes, lambda n, *_: dtypes.add(nodes[n].v.dtype)), torch.autocast(device.type):
        model(torch.rand(2, 2, 2, 16, 16, device=device))
    assert dtypes == {torch.float32}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_holds_each_image_once():
    on_host = load_pairs("digits", time_steps=8, device="cpu").data.train
    images, before = on_host.take(rows := on_host.labels.argsort()), torch.cuda.memory_allocated()
    on_host.to(torch.device("cuda"))
    assert torch.cuda.memory_allocated() - before == pytest.approx(images.nbytes / 8, rel=0.01)
    assert torch.equal(on_host.take(rows).cpu(), images)
