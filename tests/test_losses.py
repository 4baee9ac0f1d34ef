"""Every number here was worked out by hand."""

import math

import pytest
import torch

from yolocli.models.heads import AnchorHead, YoloV1Head
from yolocli.models.layers import Anchors, YoloV1
from yolocli.training.losses.assignment import Prediction, Targets, assign
from yolocli.training.losses.grid import grid_loss
from yolocli.training.losses.yolov1 import yolov1_loss
from yolocli.training.losses.yolov3 import yolov3_loss

LN2 = math.log(2)


def values(losses):
    return {name: loss.item() for name, loss in losses.items()}


def v1(boxes, class_ids, first=(0.5, 0.5, 0.2, 0.2), second=(0.3, 0.4, 0.5, 0.4)):
    """2 x 2 cells on 100 x 100 pixels. All confidences are 0.2, but for 0.6 in the top right cell's second box."""
    p, confidence, box = torch.tensor([[0.1, 0.7]] * 4), torch.full((4, 2), 0.2), torch.zeros(4, 2, 4)
    confidence[1, 1], box[1] = 0.6, torch.tensor([first, second])
    raw = torch.cat((p.flatten(), confidence.flatten(), box.flatten()))[None].requires_grad_()
    losses = yolov1_loss(YoloV1Head(YoloV1(2, 2, 2), (100, 100)), raw, torch.tensor([boxes]), torch.tensor([class_ids]))
    return losses, raw


def test_yolov1_s_five_terms():
    # The object is 36 x 16 around (70, 20): x = y = 0.4 in its cell, √w = 0.6, √h = 0.4.
    # The second box is 25 x 16 around (65, 20), inside it: IoU 25/36, against the first box's 10/582 at most.
    losses, raw = v1([[52.0, 12, 88, 28], [0, 0, 9, 9]], [1, -1])
    assert values(losses) == pytest.approx(
        {
            "xy": 5 * 0.1**2 / 2,
            "wh": 5 * 0.1**2 / 2,
            "object": (0.6 - 25 / 36) ** 2 / 2,
            "no-object": 0.5 * 7 * 0.2**2 / 2,
            "class": (0.1**2 + 0.3**2) / 2,
        },
        rel=1e-4,
    )
    losses["object"].backward()
    assert raw.grad.nonzero()[:, 1].tolist() == [8 + 3]  # the IoU is a constant: only that confidence moves


def test_yolov1_takes_one_object_a_cell_and_the_nearest_box_when_none_overlaps():
    one, two = (values(v1([[52.0, 12, 88, 28]] * n, [1] * n)[0]) for n in (1, 2))
    assert one == two
    losses = values(v1([[94.0, 44, 98, 48]], [0], first=(0.1, 0.1, 0.2, 0.2), second=(0.62, 0.52, -0.2, 0.2))[0])
    assert (losses["xy"], losses["object"]) == pytest.approx((5 * (0.3**2 + 0.4**2) / 2, 0.6**2 / 2))
    assert losses["wh"] == pytest.approx(5 * 0.4**2 / 2)  # a negative root is an error like any other, not a NaN


def test_yolov1_without_objects_has_only_the_no_object_term():
    losses = values(v1([[0.0, 0, 0, 0]], [-1])[0])
    assert losses.pop("no-object") == pytest.approx(0.5 * (7 * 0.2**2 + 0.6**2) / 2)
    assert set(losses.values()) == {0}


@pytest.mark.parametrize(("ignore", "counted"), [(0.5, 7), (0.9, 8)])
def test_yolov3_s_terms_and_its_ignore_threshold(ignore, counted):
    # All outputs are 0, so each box is its anchor, centred in its cell. The object is most like the 30 x 30 anchor,
    # and the 24 x 24 one in that cell overlaps it by 576/960.
    head = AnchorHead(Anchors(3, (24, 24, 30, 30, 90, 90), (0, 1), ignore=ignore), (32, 32))
    losses = yolov3_loss(head, torch.zeros(1, 16, 2, 2), torch.tensor([[[32.0, 1, 64, 31]]]), torch.tensor([[2]]))
    weight = 2 - 32 * 30 / 64**2
    expected = {
        "xy": 2 * LN2 * weight,
        "wh": weight * math.log(32 / 30) ** 2 / 2,
        "object": counted * LN2,
        "class": 3 * LN2,
    }
    assert values(losses) == pytest.approx(expected, rel=1e-4)


def test_yolov3_leaves_an_object_to_the_scale_that_has_its_anchor():
    head = AnchorHead(Anchors(3, (8, 8, 60, 60), (0,)), (32, 32))
    losses = yolov3_loss(head, torch.zeros(1, 8, 2, 2), torch.tensor([[[0.0, 0, 64, 64]]]), torch.tensor([[2]]))
    assert values(losses) == pytest.approx({"xy": 0, "wh": 0, "object": 4 * LN2, "class": 0})


def test_task_aligned_assignment():
    centres = torch.tensor([[10.0, 10], [30, 10], [90, 10]])
    predicted = torch.tensor([[[0.0, 0, 40, 20], [0, 0, 40, 10], [0, 0, 40, 20]]])
    boxes, class_ids = torch.tensor([[[0.0, 0, 40, 20], [0, 0, 100, 20]]]), torch.tensor([[1, -1]])
    targets = assign(Prediction(predicted, torch.zeros(1, 3, 2), centres), boxes, class_ids)
    # The first cell fits, the second has IoU 1/2, and the third lies outside. The second object is padding.
    torch.testing.assert_close(targets.scores[0], torch.tensor([[0, 1], [0, 0.5**5], [0, 0]]))
    assert targets.boxes[0, :2].tolist() == [[0, 0, 40, 20]] * 2


def test_grid_loss():
    prediction = Prediction(torch.tensor([[[0.0, 0, 10, 5]] * 2]), torch.zeros(1, 2, 1), None)
    targets = Targets(torch.tensor([[[0.0, 0, 10, 10]] * 2]), torch.tensor([[[1.0], [0]]]))
    assert values(grid_loss(prediction, targets)) == pytest.approx({"box": 2.5 * 0.5, "class": 2 * LN2})
