import pytest
import torch
from torch.testing import assert_close

from event_transfer.nn import SpikeConv, has_int8
from event_transfer.nn.int8 import convolve_spikes

pytestmark = pytest.mark.skipif(not has_int8(), reason="needs AVX-512 VNNI")


def pooled_spikes(*shape):
    quarters = (torch.rand(4, *shape) < 0.2).sum(0)
    return (quarters / 4).bfloat16().requires_grad_()


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (1, 2)])
def test_it_is_close_to_bf16(size, stride):
    conv = SpikeConv(24, 40, size, stride, size // 2, bias=False)
    conv.weight.data[0] = 0
    x = pooled_spikes(5, 24, 7, 9)
    actual = convolve_spikes(x, conv)
    scale = conv.weight.abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-9) / 127
    rounded = (conv.weight / scale).round() * scale
    exact = torch.conv2d(x.double(), rounded.double(), None, stride, size // 2)
    assert_close(actual.double(), exact, rtol=2**-8, atol=1e-6)

    with torch.autocast("cpu", torch.bfloat16):
        usual = conv.convolve(x)
    assert (actual - usual).norm() < 0.01 * usual.norm()
    # Frames' gradients differ widely in size, and each keeps its own precision.
    pull = torch.randn_like(actual) * torch.tensor([1, 1e-6, 1e3, 0, 1]).view(-1, 1, 1, 1).to(x)
    (d_x, d_weight), (usual_d_x, usual_d_weight) = (
        torch.autograd.grad(y, [x, conv.weight], pull) for y in (actual, usual)
    )
    assert_close(d_weight, usual_d_weight, rtol=2**-7, atol=1e-2)
    for frame, wanted in zip(d_x.float(), usual_d_x.float(), strict=True):
        assert (frame - wanted).norm() <= 0.02 * wanted.norm()


def test_it_is_used_when_asked_for_and_large():
    conv, x = SpikeConv(256, 256, 3, padding=1, bias=False), pooled_spikes(16, 256, 12, 12)

    def takes_int8(frames):
        with torch.autocast("cpu", torch.bfloat16):
            return "_Convolve" in str(conv.convolve(frames).grad_fn)

    assert not takes_int8(x)
    conv.int8 = True
    assert takes_int8(x)
    assert not takes_int8(x[:2])
    assert not takes_int8(x.float())
    conv.bias = torch.nn.Parameter(torch.ones(256))
    assert not takes_int8(x)
