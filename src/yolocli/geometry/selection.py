"""From a network's candidates to a picture's detections: the score threshold and non-maximum suppression."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolocli.geometry.detections import Detections
from yolocli.geometry.framing import Placement

MAX_CANDIDATES = 3000  # NMS is quadratic, so only the best enter it
MAX_DETECTIONS = 1000
FAINT = 0.25  # of the score threshold: objects that are too small to be reported still reach this


class Candidates(NamedTuple):
    """What the network said, before NMS. From `Runner.detect`, boxes below the selection's `floor` may be missing."""

    boxes: np.ndarray  # [N, 4] in input pixels
    scores: np.ndarray  # [N, classes]
    placement: Placement
    best: np.ndarray | None = None  # [N] each box's highest score, where the engine has it

    def in_source(self, boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """From input pixels to those of a source of this size."""
        scale = np.array([size[0] / self.placement.inner[0], size[1] / self.placement.inner[1]] * 2, np.float32)
        return (boxes - np.array(self.placement.corner * 2, np.float32)) * scale


class Selection(NamedTuple):
    """Which candidates become detections."""

    classes: Sequence[str]  # all of the model's
    conf: float
    iou: float
    wanted: np.ndarray | None = None  # indices into `classes`; None for all
    every_candidate: bool = False  # something reads them all, whatever their scores

    @property
    def floor(self) -> float | None:
        """An engine may leave out the candidates that have no score above this."""
        return None if self.every_candidate else FAINT * self.conf

    def apply(self, candidates: Candidates, size: tuple[int, int]) -> Detections:
        """For a picture of this size."""
        scores = candidates.scores if self.wanted is None else candidates.scores[:, self.wanted]
        rows, columns = non_max_suppression(candidates.boxes, scores, self.conf, self.iou, candidates.best)
        boxes = candidates.in_source(candidates.boxes.take(rows, 0), size)
        np.minimum(np.maximum(boxes, 0, out=boxes), size * 2, out=boxes)
        seen = (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])  # a box may lie wholly in the padding
        rows, columns = rows[seen], columns[seen]
        class_ids = columns if self.wanted is None else self.wanted[columns]
        return Detections(boxes[seen], scores[rows, columns], class_ids, self.classes, size=size)


def non_max_suppression(
    boxes: np.ndarray, scores: np.ndarray, conf: float, iou: float, best: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Choose among [N, 4] boxes with [N, classes] scores. Gives the rows and classes kept, best first.

    A box is a candidate for every class that scores above `conf`, and is dropped where a better box of that
    class overlaps it by more than `iou`. If `best` is given, no score of a box is above it.
    """
    best = scores.max(1, initial=-np.inf) if best is None else best
    hopeful = (best > conf).nonzero()[0]  # few, so the rest is cheap in any memory order
    by_class = scores.take(hopeful, 0).T
    class_ids, rows = (by_class > conf).nonzero()
    values = by_class[class_ids, rows]
    if len(values) > MAX_CANDIDATES:
        entrants = np.sort(np.argpartition(values, -MAX_CANDIDATES)[-MAX_CANDIDATES:])
        class_ids, rows, values = class_ids[entrants], rows[entrants], values[entrants]
    rows = hopeful[rows]
    xywh = boxes.take(rows, 0).astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    kept: list[int] = []
    start = 0
    for count in filter(None, np.bincount(class_ids).tolist()):
        members = slice(start, start + count)
        kept += np.add(cv2.dnn.NMSBoxes(xywh[members], values[members], 0, iou), start).tolist()  # type: ignore[arg-type]
        start += count
    ranked = np.array(sorted(kept, key=values.item, reverse=True)[:MAX_DETECTIONS], int)
    return rows[ranked], class_ids[ranked]
