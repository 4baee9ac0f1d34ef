import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolocli.geometry.boxes import generalized_iou, iou
from yolocli.geometry.framing import Framing, fit
from yolocli.geometry.selection import MAX_DETECTIONS, Candidates, Selection, non_max_suppression

box = st.tuples(*[st.integers(0, 20)] * 2, *[st.integers(1, 20)] * 2).map(
    lambda b: np.array([b[0], b[1], b[0] + b[2], b[1] + b[3]], float)
)


def pixels(box):
    x1, y1, x2, y2 = box.astype(int)
    return {(x, y) for x in range(x1, x2) for y in range(y1, y2)}


@given(box, box)
def test_iou_is_the_share_of_pixels_in_common(a, b):
    assert iou(a, b) == pytest.approx(len(pixels(a) & pixels(b)) / len(pixels(a) | pixels(b)))


@given(box, box)
def test_generalized_iou_subtracts_the_empty_share_of_the_hull(a, b):
    hull = pixels(np.r_[np.minimum(a, b)[:2], np.maximum(a, b)[2:]])
    expected = iou(a, b) - len(hull - pixels(a) - pixels(b)) / len(hull)
    assert generalized_iou(a, b) == pytest.approx(expected, abs=1e-9)
    assert generalized_iou(torch.tensor(a), torch.tensor(b)).item() == pytest.approx(expected, abs=1e-9)


@given(st.lists(box, max_size=25), st.integers(0, 1000))
def test_nms_equals_the_textbook_loop(boxes, seed):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    scores = np.random.default_rng(seed).random((len(boxes), 3), np.float32)
    expected = []
    for row, column in sorted(np.argwhere(scores > 0.3).tolist(), key=lambda cell: -scores[tuple(cell)]):
        if all(c != column or iou(boxes[r], boxes[row]) <= 0.4501 for r, c in expected):
            expected.append((row, column))
    assert list(zip(*non_max_suppression(boxes, scores, 0.3, 0.4501), strict=True)) == expected


@given(st.lists(st.sampled_from([0, 1, 7, 2500]), min_size=2, max_size=4), st.booleans(), st.integers(0, 1000))
def test_a_batch_gives_what_its_pictures_give_one_by_one(counts, chosen_classes, seed):
    rng, size, batch = np.random.default_rng(seed), (640, 360), []
    placement = Framing((320, 320), "letterbox", fixed=True).place(size)
    for count in counts:
        corners = rng.uniform(0, 300, (count, 2))
        boxes = np.hstack((corners, corners + rng.uniform(1, 9, (count, 2)))).astype(np.float32)
        batch.append(Candidates(boxes, rng.random((count, 3), np.float32), placement))
    selection = Selection("abc", 0.3, 0.45, np.array([0, 2]) if chosen_classes else None)
    for together, alone in zip(selection.apply_to_batch(batch, size), batch, strict=True):
        alone = selection.apply(alone, size)
        assert all(np.array_equal(getattr(together, f), getattr(alone, f)) for f in ("boxes", "scores", "class_ids"))


@pytest.mark.parametrize(("names_scenes", "expected"), [(True, ["car", "road"]), (False, ["car", "car", "road"])])
def test_a_scene_that_is_named_after_a_surer_object_is_dropped(names_scenes, expected):
    boxes = np.array([[10, 10, 40, 40], [0, 0, 320, 320]], np.float32)
    scores = np.array([[0.9, 0], [0.6, 0.5]], np.float32)
    candidates = Candidates(boxes, scores, Framing((320, 320), "stretch", fixed=True).place((640, 360)))
    found = Selection(("car", "road"), 0.3, 0.45, names_scenes=names_scenes).apply(candidates, (640, 360))
    assert [item.name for item in found] == expected


def test_nms_keeps_only_the_best_of_a_flood():
    corners = np.arange(5000, dtype=np.float32)[:, None] * 10
    scores = np.linspace(0.1, 0.9, 5000, dtype=np.float32)[:, None]
    rows, _ = non_max_suppression(corners + np.array([0, 0, 5, 5], np.float32), scores, 0, 0.5)
    assert rows.tolist() == list(range(4999, 4999 - MAX_DETECTIONS, -1))


@given(st.integers(1, 8000), st.integers(1, 8000))
def test_the_input_is_whole_cells_near_the_picture_s_shape(width, height):
    size = fit((width, height), 352)
    assert max(size) == 352
    for side, original in zip(size, (width, height), strict=True):
        assert side % 32 == 0
        assert abs(side - max(original * 352 / max(width, height), 32)) <= 16


@given(st.integers(1, 4000), st.integers(1, 4000), st.sampled_from(["aspect", "stretch", "letterbox"]), st.booleans())
def test_a_picture_s_corners_map_back_under_any_framing(width, height, mode, fixed):
    placement = Framing((416, 320), mode, fixed and mode != "aspect").place((width, height))
    sides = zip(placement.size, placement.inner, strict=True)
    assert all(side % 32 == 0 and 0 < inner <= side <= 416 for side, inner in sides)
    corners = np.r_[placement.corner, np.add(placement.corner, placement.inner)]
    assert Candidates(None, None, placement).in_source(corners, (width, height)) == pytest.approx([0, 0, width, height])
