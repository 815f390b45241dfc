import math

import pytest
import torch
from torch.testing import assert_close
from torchvision.ops import complete_box_iou_loss

from event_transfer import DetectionLoss, InputError, create_model
from event_transfer.losses.detection import assign, complete_iou

PADDING = [-1, 0, 0, 1, 1]


def ciou(first, second):
    return 1 - complete_box_iou_loss(first, second, eps=1e-12)


def random_cells(batch):
    torch.manual_seed(batch)
    cells = create_model("yolov8-small", 3, fused=False).double()(torch.rand(1, batch, 3, 64, 64))
    return cells._replace(logits=torch.randn_like(cells.logits), boxes=cells.boxes.detach())


def slow_loss(cells, truth):
    """A box and a cell at a time."""
    box = dfl = total = 0
    targets = torch.zeros_like(cells.logits)
    for image, rows in enumerate(truth):
        rows, claims = [row for row in rows if row[0] >= 0], {}
        for number, (label, x1, y1, x2, y2) in enumerate(rows):
            places = list(enumerate(cells.centres.tolist()))
            middle = (x1 + x2) / 2, (y1 + y2) / 2
            inside = [cell for cell, (x, y) in places if x1 < x < x2 and y1 < y < y2]
            ranked = []
            for cell in inside or [min(places, key=lambda p: math.dist(p[1], middle))[0]]:
                overlap = max(float(ciou(cells.boxes[image, cell], rows[number][1:])), 0)
                score = float(cells.logits[image, cell, int(label)].sigmoid())
                ranked.append((score**0.5 * overlap**6, overlap, cell))
            for metric, overlap, cell in sorted(ranked)[-10:]:
                claims[cell] = max(claims.get(cell, (-1,)), (overlap, metric, number))
        for cell, (overlap, metric, number) in claims.items():
            own = [claim for claim in claims.values() if claim[2] == number]
            weight = metric and metric / max(c[1] for c in own) * max(c[0] for c in own)
            label, wanted = int(rows[number][0]), rows[number][1:]
            targets[image, cell, label], total = weight, total + weight
            box += weight * (1 - overlap)
            sides = torch.cat([cells.centres[cell] - wanted[:2], wanted[2:] - cells.centres[cell]])
            for bins, side in zip(
                cells.bins[image, cell], sides / cells.strides[cell], strict=True
            ):
                low, share = divmod(max(float(side), 0), 1)
                near = bins.log_softmax(0)[int(low) : int(low) + 2]
                dfl -= weight * ((1 - share) * near[0] + share * near[1]) / 4
    chances = cells.logits.sigmoid()
    scores = -(targets * chances.log() + (1 - targets) * (1 - chances).log()).sum()
    return (7.5 * box + 0.5 * scores + 1.5 * dfl) / max(total, 1)


def test_the_loss_is_the_formula():
    truth = torch.tensor(
        [
            [[0, 5, 6, 45, 50], [2, 15, 10, 55, 47], [1, 30, 21, 59, 26.5]],  # two contest cells
            [[1, 2, 3, 61, 40], PADDING, PADDING],
            [PADDING] * 3,
        ]
    ).double()
    cells = random_cells(3)
    assert_close(DetectionLoss()(cells, truth), slow_loss(cells, truth), rtol=1e-5, atol=0)


def test_complete_iou_and_its_gradient_are_torchvisions():
    first, second = (torch.rand(50, 2, 2).double().cumsum(1).flatten(1) for _ in range(2))
    found = [function(first.requires_grad_(), second) for function in (complete_iou, ciou)]
    assert_close(*((x, torch.autograd.grad(x.sum(), first)) for x in found), rtol=1e-3, atol=1e-4)


def test_a_box_between_the_cell_centres_gets_the_nearest_cell():
    cells, truth = random_cells(1), torch.tensor([[[0.0, 9, 21, 31, 23.5]]]).double()
    _, weight = assign(
        cells.logits, cells.boxes.clone().copy_(truth[..., 1:]), cells.centres, truth
    )
    assert cells.centres[weight[0] > 0].tolist() == [[20, 20]]


def test_images_without_boxes_only_lower_the_scores():
    terms = DetectionLoss().terms(random_cells(2), torch.tensor([[PADDING]] * 2).double())
    assert terms["box"] == terms["dfl"] == 0 < terms["class"]


def test_wrong_shapes_are_named():
    with pytest.raises(InputError, match=r"boxes \[B, N, 5\]"):
        DetectionLoss()(random_cells(2), torch.zeros(2, 3, 4))
