from pathlib import Path

import numpy as np
import pytest
import torch
from shapes import make_voc

from yolocli.data.batches import Batches, Plan
from yolocli.data.dataset import Dataset
from yolocli.data.layouts import Splits
from yolocli.data.render import CpuRenderer, DeviceRenderer

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture
def batches():
    return Batches(Splits(make_voc(Path("voc"), 6)).read("train"), Dataset((), []), 0, False, CpuRenderer(2))


@pytest.mark.parametrize("style", ["varied", "paper"])
def test_boxes_stay_on_their_objects(batches, style):
    verdicts = []
    for picture, boxes, class_ids in zip(*batches.make(Plan(0, (160, 128), style), range(60)), strict=True):
        redness = picture[..., 0].int() - picture[..., 2].int()
        for (x1, y1, x2, y2), class_id in zip(boxes.round().int().tolist(), class_ids.tolist(), strict=True):
            inside = redness[y1 + 3 : y2 - 3, x1 + 3 : x2 - 3] * (1 if class_id else -1)
            if class_id >= 0 and inside.numel():
                verdicts.append((inside > 15).float().mean() > 0.95)
    assert len(verdicts) > 50
    assert np.mean(verdicts) > 0.9  # a few pictures are made grey


@pytest.mark.parametrize("style", ["varied", "paper"])
def test_the_device_renders_what_the_cpu_does(batches, style):
    scenes = [batches.scene(Plan(0, (160, 128), style), index)._replace(quality=None) for index in range(40)]
    render = DeviceRenderer(2, DEVICE, 128)
    render.capacity = 4
    error = (render(scenes, (160, 128)).cpu().float() - batches.render(scenes, (160, 128))).abs()
    assert error.mean((1, 2, 3)).max() < 2
    assert len(render.cache) == 4


def test_processes_share_out_the_same_batch(batches):
    plan = Plan(3, (64, 64), "varied")
    assert batches.make(plan, range(1, 4, 2)).pictures.equal(batches.make(plan, range(4)).pictures[1::2])
