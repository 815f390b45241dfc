"""Against the formulas, one sample at a time in float64."""

import numpy as np
import pytest
import torch
from scipy.special import rel_entr, softmax

from event_transfer import DistillationLoss, InputError, LogitLoss, SADLoss, TemporalLogitLoss


def attention(maps, side):
    """`[T, C, H, W]` to a unit vector."""
    power = (maps.double().numpy().mean(0) ** 2).mean(0)
    power = power.reshape(side, len(power) // side, side, -1).mean((1, 3)).ravel()
    return power / np.linalg.norm(power)


def sad(student, teacher, reduction):
    side = min(student.shape[-1], teacher.shape[-1])
    pairs = zip(student.unbind(1), teacher, strict=True)
    d = np.array([np.linalg.norm(attention(s, side) - attention(t[None], side)) for s, t in pairs])
    return (d if reduction == "l2" else d**2 / side**2).mean()


def divergence(teacher, student, temperature):
    q, z = (softmax(x.double().numpy() / temperature, -1) for x in (teacher, student))
    return temperature**2 * rel_entr(q, z).sum(-1).mean()


@pytest.mark.parametrize("reduction", ["l2", "squared"])
def test_sad_over_maps_of_other_widths_and_sizes(reduction, device):
    students = [torch.rand(3, 4, 5, side, side) for side in (8, 4, 6)]
    teachers = [torch.randn(4, 7, side, side) for side in (8, 8, 3)]
    expected = sum(sad(s, t, reduction) for s, t in zip(students, teachers, strict=True))
    actual = SADLoss(reduction)([s.to(device) for s in students], [t.to(device) for t in teachers])
    assert actual.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("reduction", ["l2", "squared"])
@pytest.mark.parametrize(("mine", "theirs"), [(0, 1), (1, 0), (0, 0), (1, 1)])
def test_silent_and_equal_maps_have_finite_gradients(reduction, mine, theirs):
    student = torch.full((2, 3, 4, 5, 5), float(mine), requires_grad=True)
    teacher = torch.full((3, 6, 5, 5), float(theirs), requires_grad=True)
    SADLoss(reduction)([student], [teacher]).backward()
    assert student.grad.isfinite().all()
    assert teacher.grad is None


def test_sad_in_bf16_is_computed_in_fp32():
    student, teacher = (
        (torch.rand(3, 4, 64, 8, 8) < 0.2).bfloat16(),
        torch.rand(4, 9, 8, 8).bfloat16(),
    )
    with torch.autocast("cpu", torch.bfloat16):
        assert SADLoss("l2")([student], [teacher]).item() == pytest.approx(
            sad(student, teacher, "l2"), rel=1e-5
        )


def test_logit_losses(device):
    z, q = torch.randn(3, 4, 6) * 3, torch.randn(4, 6) * 3
    temporal = 0.2 * divergence(q, z, 3) + 0.5 * divergence(z.mean(0), z, 3)
    losses = LogitLoss(), LogitLoss(2, each_step=True), TemporalLogitLoss()
    actual = [loss(z.to(device), q.to(device)).item() for loss in losses]
    assert actual == pytest.approx(
        [divergence(q, z.mean(0), 4), divergence(q, z, 2), temporal], rel=1e-5
    )


def test_the_time_mean_teaches_and_is_not_taught():
    z = torch.randn(2, 1, 5, dtype=torch.float64, requires_grad=True)
    TemporalLogitLoss(1, 0, 1)(z, torch.zeros(1, 5)).backward()
    torch.testing.assert_close(z.grad, (z.softmax(-1) - z.mean(0).softmax(-1)).detach() / 2)


def test_samples_that_are_not_counted():
    student, teacher = torch.rand(2, 4, 3, 5, 5), torch.rand(4, 3, 5, 5)
    z, q, counted = (
        torch.randn(2, 4, 6),
        torch.randn(4, 6),
        torch.tensor([True, False, True, False]),
    )
    assert SADLoss()([student], [teacher], counted) == pytest.approx(
        SADLoss()([student[:, ::2]], [teacher[::2]])
    )
    assert LogitLoss()(z, q, counted) == pytest.approx(LogitLoss()(z[:, ::2], q[::2]))
    assert SADLoss()([student], [teacher], counted & False) == 0


def test_the_kinds_weigh_their_terms():
    student, teacher = torch.rand(2, 4, 3, 5, 5), torch.rand(4, 3, 5, 5)
    z, q = torch.randn(2, 4, 6), torch.randn(4, 6)
    spatial, soft = sad(student, teacher, "squared"), divergence(q, z.mean(0), 4)

    def total(kind, done=0.0):
        loss = DistillationLoss(kind, "squared", alpha=1000)
        return loss(torch.tensor(2.0), z, q, [student], [teacher], done).item()

    assert total("sad") == pytest.approx(2 + 1000 * spatial)
    assert total("logits") == pytest.approx(1 + soft / 2)
    assert total("multi-level") == pytest.approx(1 + 500 * spatial + soft / 2)
    fading = [(total("ckd", done) - 2) / divergence(q, z, 4) for done in (0, 0.5, 1)]
    assert fading == pytest.approx([1, 0.5, 0], abs=0.01)


@pytest.mark.parametrize(
    "call",
    [
        lambda: SADLoss("sum"),
        lambda: SADLoss()([], []),
        lambda: SADLoss()(torch.rand(2, 2, 3, 4, 4), torch.rand(2, 3, 4, 4)),
        lambda: SADLoss()([torch.rand(2, 3, 4, 4)], [torch.rand(2, 3, 4, 4)]),
        lambda: LogitLoss()(torch.rand(2, 3, 4), torch.rand(3, 5)),
        lambda: LogitLoss(0),
    ],
)
def test_mistakes(call):
    with pytest.raises(InputError):
        call()
