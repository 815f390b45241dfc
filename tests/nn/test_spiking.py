import copy
import os
import subprocess
import sys

import pytest
import torch
from peers import SpikingJellyLIF
from torch.testing import assert_close

from event_transfer.models.design import TD_NEURON
from event_transfer.nn import LIF, IntegerLIF, Norm, Spiking, compiler_problem, rectangle


def block(fused, statistics="step", channels=5):
    norm = statistics and Norm(channels, statistics)
    if norm:
        for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            tensor.data.uniform_(0.3, 1.5)
    return Spiking(LIF(), norm, fused)


def outputs_and_gradients(run, x, parameters=()):
    x = x.detach().requires_grad_()
    outputs = [output for output in run(x) if output is not None]
    random = torch.Generator().manual_seed(1)
    pulls = [torch.randn(o.shape, generator=random).to(o) for o in outputs]
    return *outputs, *torch.autograd.grad(outputs, [x, *parameters], pulls)


def results(layer, x, keep_membranes=True):
    found = outputs_and_gradients(lambda x: layer(x, keep_membranes), x, list(layer.parameters()))
    return *found, *layer.buffers()


def unfused(layer):
    layer = copy.deepcopy(layer)
    layer.fused = False
    return layer


def test_a_known_voltage_trace():
    currents = torch.tensor([0.6, 0.6, 0.6, 1.0, 0.0, 2.0, -1.0]).unbind()
    spikes, membranes = LIF()(currents)
    # The fourth step reaches the threshold exactly, which is not enough.
    assert torch.stack(spikes).tolist() == [0, 0, 1, 0, 0, 1, 0]
    assert torch.stack(membranes).tolist() == pytest.approx([0.3, 0.45, 0, 0.5, 0.25, 0, -0.5])


@pytest.mark.parametrize(
    ("neuron", "slopes"),
    [(LIF(), [0, 1, 2, 0.4, 0]), (LIF(surrogate=rectangle), [0, 1, 1, 1, 0])],
)
def test_surrogate_slopes(neuron, slopes):
    charge = torch.tensor([-0.1, 0.25, 0.5, 0.9, 1.0], requires_grad=True)
    (spikes,), _ = neuron([2 * charge])
    assert torch.autograd.grad(spikes.sum(), charge)[0].tolist() == pytest.approx(slopes)


def test_kernels_can_be_built_here(device):
    """Otherwise the tests below would compare the unfused path with itself."""
    assert compiler_problem(device.type) is None
    spikes, _ = block(True).to(device)(torch.randn(3, 2, 5, 4, 4, device=device), True)
    assert "NormAndFire" in str(spikes.grad_fn)


@pytest.mark.parametrize("statistics", ["step", "merged", None])
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("shape", [(3, 4, 5, 6, 6), (3, 1, 37, 7, 5)])
@pytest.mark.parametrize("pooled", [True, False])
def test_fused_matches_unfused(statistics, training, shape, pooled, device):
    layer = block(True, statistics, shape[2]).train(training).to(device)
    layer.pooled = pooled
    plain, x = unfused(layer), torch.randn(shape, device=device) * 2 + 1
    for keep_membranes in (True, False):
        assert_close(
            results(layer, x, keep_membranes),
            results(plain, x, keep_membranes),
            rtol=1e-4,
            atol=1e-4,
        )


def test_fused_matches_unfused_in_bf16(device):
    layer, x = (
        block(True, channels=32).to(device),
        torch.randn(3, 8, 32, 6, 6, device=device).bfloat16(),
    )
    for expected, actual in zip(results(unfused(layer), x), results(layer, x), strict=True):
        assert actual.dtype == expected.dtype
        assert (actual.float() - expected.float()).norm() <= 0.01 * expected.float().norm()


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("statistics", ["step", "merged"])
def test_matches_batchnorm_and_spikingjelly(fused, statistics):
    layer, norm, x = block(fused, statistics), torch.nn.BatchNorm2d(5), torch.randn(3, 4, 5, 6, 6)
    norm.load_state_dict(layer.norm.state_dict())

    def reference(x):
        batches = x if statistics == "step" else x.flatten(0, 1)[None]
        return SpikingJellyLIF(keep_membranes=True)(
            torch.stack([norm(b) for b in batches]).view_as(x)
        )

    expected = *outputs_and_gradients(reference, x, list(norm.parameters())), *norm.buffers()
    assert 0.1 < expected[0].mean() < 0.9
    assert_close(results(layer, x), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("fused", [True, False])
def test_a_residual_is_added_after_the_norm(fused):
    from spikingjelly.activation_based import neuron, surrogate

    layer, norm = Spiking(TD_NEURON, Norm(5, "merged"), fused), torch.nn.BatchNorm2d(5)
    # spikingjelly's rectangle, as a leaky ReLU's slopes.
    window = surrogate.PiecewiseLeakyReLU(w=0.5, c=0.0)
    node = neuron.LIFNode(4 / 3, False, 0.5, 0.0, window, detach_reset=True, step_mode="m")
    both = torch.randn(2, 3, 4, 5, 6, 6)
    expected = outputs_and_gradients(
        lambda x: [node(norm(x[0].flatten(0, 1)).view_as(x[1]) + x[1])],
        both,
        list(norm.parameters()),
    )
    actual = outputs_and_gradients(
        lambda x: layer(x[0], residual=x[1]), both, list(layer.parameters())
    )
    assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("fused", [True, False])
def test_the_integer_neuron_is_spikingjellys(fused):
    from spikingjelly.activation_based.neuron import ILIFNode

    node = ILIFNode(detach_reset=True, step_mode="m", store_v_seq=True)
    x = torch.randn(3, 4, 5, 6, 6) * 3
    expected = outputs_and_gradients(lambda x: (node(x), node.v_seq), x)
    assert expected[0].unique().tolist() == [0, 1, 2, 3, 4]
    assert_close(results(Spiking(IntegerLIF(), fused=fused), x), expected)


def test_statistics_survive_a_large_mean_and_a_constant_channel():
    x = torch.randn(3, 4, 5, 6, 6) + 3000
    x[:, :, 0] = 7
    layer = block(True)
    exact = unfused(layer).double()
    assert all(tensor.isfinite().all() for tensor in results(layer, x))
    exact(x.double())
    assert_close(layer.norm.running_var, exact.norm.running_var.float())


def test_the_fused_block_saves_only_its_input_and_vectors():
    saved, x = [], torch.randn(3, 8, 5, 6, 6, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), lambda t: t):
        block(True)(x)
    assert x.numel() <= sum(saved) < 1.05 * x.numel()


def test_other_sizes_compile_nothing_new():
    results(block(True), torch.randn(3, 4, 5, 6, 6))
    with torch.compiler.set_stance("fail_on_recompile"):
        results(block(True, channels=64), torch.randn(3, 9, 64, 11, 12))
        results(block(True), torch.randn(3, 1, 5, 6, 6))


def test_without_a_compiler_the_run_is_unfused_and_says_so(tmp_path):
    command = [
        sys.executable,
        "-m",
        "event_transfer",
        "train",
        "demo",
        "--max-steps=2",
        "--device=cpu",
        "--set=fused=true",
    ]
    missing = {"CXX": str(tmp_path / "none"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | missing, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "unfused path" in done.stderr
    assert "C++ compiler" in done.stderr
