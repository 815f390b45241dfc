import re

import pytest
import torch
from losses import formulas
from torch.testing import assert_close

from event_transfer import CKALoss, InputError, KnowledgeTransferLoss, MMDLoss, TETLoss
from event_transfer.losses import TimeMeanLoss
from event_transfer.losses.self_training import SelfTrainingLoss

CKA_KINDS = [(debiased, kernel) for debiased in (False, True) for kernel in ("linear", "rbf")]
ALIGNMENTS = [*(CKALoss(*kind) for kind in CKA_KINDS), MMDLoss()]


def randn(*shape):
    return torch.randn(shape, requires_grad=True)


def assert_same_loss(actual, expected, inputs):
    assert_close(actual.double(), expected, rtol=1e-4, atol=1e-5)
    gradients = (torch.autograd.grad(loss, inputs) for loss in (actual, expected))
    assert_close(*gradients, rtol=1e-3, atol=1e-5)


def streams(steps=3, batch=6):
    shapes = [(5,), (5,), (4, 3), (4, 3)]
    return [randn(steps, batch, *shape) for shape in shapes], torch.arange(batch) % 5


@pytest.mark.parametrize(("debiased", "kernel"), CKA_KINDS)
@pytest.mark.parametrize("batch", [5, 6, 17])
def test_cka_matches_its_formula(debiased, kernel, batch):
    x, y = randn(batch, 3, 2, 2), randn(batch, 30)
    expected = 1 - formulas.cka(x + 5, y, debiased, kernel)
    assert_same_loss(CKALoss(debiased, kernel)(x + 5, y), expected, [x, y])


def test_only_debiased_cka_sees_that_wide_features_are_unrelated():
    x, y = torch.randn(2, 120, 4608)
    assert 1 - CKALoss()(x, y) == pytest.approx(0.975, abs=0.005)
    assert 1 - CKALoss(debiased=True)(x, y) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("sizes", [(1, 1), (3, 3), (9, 4)])
def test_mmd_matches_its_formula(sizes):
    x, y = randn(sizes[0], 2, 5, 1), randn(sizes[1], 2, 5, 1)
    assert_same_loss(MMDLoss()(x, y + 1), formulas.mmd(x, y + 1), [x, y])


@pytest.mark.parametrize("weight", [0, 0.001, 0.4])
def test_tet_matches_its_formula(weight):
    (logits, *_), labels = streams()
    expected = sum(formulas.tet(step, labels, weight) for step in logits) / 3
    assert_same_loss(TETLoss(weight)(logits, labels), expected, [logits])


def test_time_mean_loss_matches_its_formula():
    (logits, *_), labels = streams()
    assert_same_loss(
        TimeMeanLoss()(logits, labels), formulas.tet(logits.mean(0), labels, 0), [logits]
    )


@pytest.mark.parametrize("gates", ["learned", "fixed", "off"])
@pytest.mark.parametrize("align", ["cka", "debiased", "mmd"])
def test_transfer_loss_matches_its_formula(gates, align):
    loss = KnowledgeTransferLoss(
        3, 0.7, CKALoss(True) if align == "debiased" else align, gates, 0.9
    )
    loss.eta.data = torch.tensor([1.0, -0.5, 2.0])
    inputs, labels = streams()
    expected = 0
    for eta, z_static, z_event, x, y in zip(loss.eta.double(), *inputs, strict=True):
        gate = 1 / (1 + torch.exp(-eta))
        event_weight, align_weight = (1, 1) if gates == "off" else (1 - gate, gate)
        distance = (
            formulas.mmd(x, y) if align == "mmd" else 1 - formulas.cka(x, y, align != "cka").abs()
        )
        expected += 0.9 * formulas.tet(z_static, labels) + event_weight * formulas.tet(
            z_event, labels
        )
        expected += 0.7 * align_weight * distance
    assert loss.eta.requires_grad == (gates == "learned")
    learned = [loss.eta] if gates == "learned" else []
    assert_same_loss(loss(*inputs, labels), expected / 3, inputs + learned)


def test_gates_start_at_sigmoid_of_one_and_are_off_without_alignment():
    assert KnowledgeTransferLoss(2).coefficients.tolist() == pytest.approx([0.7311] * 2, abs=1e-4)
    loss, (inputs, labels) = KnowledgeTransferLoss(3, kt=0), streams()
    assert not loss.eta.requires_grad
    assert_close(loss(*inputs, labels), TETLoss()(inputs[0], labels) + TETLoss()(inputs[1], labels))


FEATURES = {
    "ordinary": lambda x: x,
    "silent": torch.zeros_like,
    "constant": lambda x: torch.full_like(x, 0.3),
    "mostly identical": lambda x: torch.cat([x[:, :1], torch.ones_like(x[:, 1:])], 1),
    "huge": lambda x: x * 1e10,
    "fp16": lambda x: (x * 1000).half(),
    "silent fp16": lambda x: (x * 0).half(),
    "bf16": lambda x: x.bfloat16(),
}


@pytest.mark.parametrize("align", ALIGNMENTS)
@pytest.mark.parametrize("kind", FEATURES)
def test_losses_and_gradients_stay_finite(align, kind, device):
    for batch in (1, 2, 3, 8):
        for both in (True, False):
            inputs, labels = streams(batch=batch)
            change = [FEATURES[kind]] * 3 + [FEATURES[kind if both else "ordinary"]]
            inputs = [
                f(x).detach().to(device).requires_grad_()
                for f, x in zip(change, inputs, strict=True)
            ]
            loss = KnowledgeTransferLoss(3, align=align).to(device)
            value = loss(*inputs, labels.to(device))
            assert value.dtype == torch.float32
            gradients = torch.autograd.grad(value, [*inputs, loss.eta])
            assert all(tensor.isfinite().all() for tensor in (value, *gradients))


@pytest.mark.parametrize("loss", ALIGNMENTS)
def test_alignment_ignores_the_scale_of_the_features(loss):
    x, y = torch.randn(2, 8, 20)
    assert_close(loss(x * 1e25, y * 1e25), loss(x, y))


@pytest.mark.parametrize("align", ALIGNMENTS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_changes_nothing(align, dtype):
    inputs, labels = streams()
    halves, loss = [x.to(dtype) for x in inputs], KnowledgeTransferLoss(3, align=align)
    with torch.autocast("cpu", dtype):
        actual = loss(*halves, labels), align(x=halves[2][0], y=halves[3][0])
    wide = [x.float() for x in halves]
    assert_close(actual, (loss(*wide, labels), align(wide[2][0], wide[3][0])), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("loss", "first", "second"),
    [
        (CKALoss(), [4, 8], [5, 8]),
        (CKALoss(), [4], [4]),
        (CKALoss(), [0, 3], [0, 3]),
        (MMDLoss(), [4, 8], [4, 9]),
        (TETLoss(), [4, 10], [4]),
        (TETLoss(), [4, 3, 10], [4]),
    ],
)
def test_a_wrong_shape_shows_both_shapes(loss, first, second):
    with pytest.raises(InputError, match=re.escape(f"{first} and {second}")):
        loss(torch.zeros(first), torch.zeros(second))


def test_transfer_loss_checks_time_steps_and_pairing():
    inputs, labels = streams()
    with pytest.raises(InputError, match=re.escape("[3, 6, 5] and [4]")):
        KnowledgeTransferLoss(4)(*inputs, labels)
    with pytest.raises(InputError, match=re.escape("[3, 5, 4, 3] and [3, 6, 5]")):
        KnowledgeTransferLoss(3)(*inputs[:3], inputs[3][:, :5], labels)


@pytest.mark.parametrize("classes", [3, 5])
def test_tet_of_probabilities_is_the_mix_of_its_labels(classes):
    logits, loss = torch.randn(2, 3, classes), TETLoss()
    first, second = torch.tensor([0, 1, 2]), torch.tensor([2, 0, 0])
    mixed = 0.3 * torch.eye(classes)[first] + 0.7 * torch.eye(classes)[second]
    expected = 0.3 * loss(logits, first) + 0.7 * loss(logits, second)
    assert loss(logits, mixed) == pytest.approx(expected)


@pytest.mark.parametrize("loss", [CKALoss(), MMDLoss()])
@pytest.mark.parametrize("shape", [(4, 9, 6), (4, 9, 2, 3, 3)])
def test_inputs_of_three_or_five_dimensions_are_time_first(loss, shape):
    x, y = torch.randn(2, *shape)
    each = [loss(a.flatten(1), b.flatten(1)) for a, b in zip(x, y, strict=True)]
    torch.testing.assert_close(loss(x, y), torch.stack(each).mean())
    against_still = [loss(a, y[0]) for a in x]
    torch.testing.assert_close(loss(x, y[0]), torch.stack(against_still).mean())


def test_self_training_follows_its_formula():
    logits, answers = torch.randn(3, 20, 4).double(), 3 * torch.randn(3, 20, 4).double()
    chances = answers.mean(0).softmax(1)
    aligned = chances / (0.95 / 4 + 0.05 * chances.mean(0))
    sure = [b for b in range(20) if aligned[b].max() > 0.7 * aligned[b].sum()]
    terms = [-logits[t, b].log_softmax(0)[aligned[b].argmax()] for t in range(3) for b in sure]
    assert 0 < len(sure) < 20
    assert SelfTrainingLoss(4)(logits, answers).item() == pytest.approx(sum(terms).item() / 60)


def test_self_training_does_not_let_a_favoured_class_take_every_sample():
    answers, loss = torch.tensor([[[6.0, 0.0], [1.0, 0.0]]]), SelfTrainingLoss(2, sure=0.5)
    for _ in range(100):
        logits = torch.zeros(1, 2, 2, requires_grad=True)
        loss(logits, answers).backward()
    assert logits.grad[0].argmin(1).tolist() == [0, 1]
