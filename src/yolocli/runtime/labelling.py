"""From detections to labels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from yolocli.geometry.boxes import iou
from yolocli.geometry.detections import NOTHING
from yolocli.runtime.pipeline import Stage
from yolocli.runtime.result import Result

SAME_OBJECT = 0.8  # IoU


class OneNameEach(Stage):
    """A detector may call one object both a car and a truck. It keeps its best name, or the label that it has."""

    def __init__(self, labelled: np.ndarray = NOTHING.boxes) -> None:
        self.labelled = labelled  # the [N, 4] boxes that the picture has already

    def process(self, result: Result) -> Iterable[Result]:
        found = result.raw
        keep = iou(found.boxes[:, None], self.labelled[None]).max(1, initial=0) <= SAME_OBJECT
        rivals = iou(found.boxes[:, None], found.boxes[None]) > SAME_OBJECT
        rivals &= found.class_ids[:, None] != found.class_ids[None]
        for number in np.flatnonzero(rivals.any(1)):  # the best come first
            keep[number] &= not (rivals[number] & keep)[:number].any()
        return [replace(result, raw=found[keep])]
