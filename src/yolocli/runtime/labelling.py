"""From detections to labels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from yolocli.geometry.boxes import iou
from yolocli.geometry.detections import NOTHING
from yolocli.runtime.pipeline import Stage
from yolocli.runtime.result import Result

SAME_OBJECT = 0.8  # IoU
WHOLE_PICTURE = 0.95  # of its area


class OneNameEach(Stage):
    """A detector may call one object both a car and a truck. It keeps its best name, or the label that it has."""

    def __init__(self, labelled: np.ndarray) -> None:
        self.labelled = labelled  # [N, 4]

    def process(self, result: Result) -> Iterable[Result]:
        found = result.raw
        keep = iou(found.boxes[:, None], self.labelled[None]).max(1, initial=0) <= SAME_OBJECT
        rivals = iou(found.boxes[:, None], found.boxes[None]) > SAME_OBJECT
        rivals &= found.class_ids[:, None] != found.class_ids[None]
        for number in np.flatnonzero(rivals.any(1)):  # the best come first
            keep[number] &= not (rivals[number] & keep)[:number].any()
        return [replace(result, raw=found[keep])]


class NoSceneBoxes(Stage):
    """OWL names the whole scene after what is in it. Such a box goes if a surer one of its class is there."""

    def process(self, result: Result) -> Iterable[Result]:
        found, (width, height) = result.raw, result.captured.size
        is_whole = (found.boxes[:, 2:] - found.boxes[:, :2]).prod(1) >= WHOLE_PICTURE * width * height
        has_surer = np.tril(found.class_ids[:, None] == found.class_ids[None], -1).any(1)  # the best come first
        return [replace(result, raw=found[~(is_whole & has_surer)])]


def label_stages(labelled: np.ndarray = NOTHING.boxes) -> list[Stage]:
    """For a picture that has these [N, 4] boxes already."""
    return [NoSceneBoxes(), OneNameEach(labelled)]
