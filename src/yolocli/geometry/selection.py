"""From a network's candidates to a picture's detections: the score threshold and non-maximum suppression."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolocli.geometry.boxes import area
from yolocli.geometry.detections import Detections
from yolocli.geometry.framing import Placement

MAX_CANDIDATES = 3000  # NMS is quadratic, so only the best enter it
MAX_DETECTIONS = 1000
FAINT = 0.25  # of the score threshold: objects that are too small to be reported still reach this
WHOLE_PICTURE = 0.95  # of its area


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
    names_scenes: bool = False  # the model also names the whole picture after what is in it, as OWL does

    @property
    def floor(self) -> float | None:
        """An engine may leave out the candidates that have no score above this."""
        return None if self.every_candidate else FAINT * self.conf

    def apply(self, candidates: Candidates, size: tuple[int, int]) -> Detections:
        """For a picture of this size."""
        return self.apply_to_batch([candidates], size)[0]

    def apply_to_batch(self, batch: Sequence[Candidates], size: tuple[int, int]) -> list[Detections]:
        """For pictures of one size and placement. Candidates are few, so a batch costs little more than a picture."""
        candidates, pictures = joined(batch)
        scores = candidates.scores if self.wanted is None else candidates.scores[:, self.wanted]
        rows, columns = non_max_suppression(candidates.boxes, scores, self.conf, self.iou, candidates.best, pictures)
        boxes = candidates.in_source(candidates.boxes.take(rows, 0), size)
        np.minimum(np.maximum(boxes, 0, out=boxes), (*size, *size), out=boxes)
        seen = (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])  # a box may lie wholly in the padding
        if not seen.all():
            boxes, rows, columns = boxes[seen], rows[seen], columns[seen]
        scores, class_ids = scores[rows, columns], columns if self.wanted is None else self.wanted[columns]
        ends = [len(rows)] if pictures is None else pictures[rows].searchsorted(range(len(batch)), "right").tolist()
        results = [
            Detections(boxes[start:end], scores[start:end], class_ids[start:end], self.classes, size=size)
            for start, end in itertools.pairwise([0, *ends])
        ]
        return [without_scenes(found, size) for found in results] if self.names_scenes else results


def without_scenes(found: Detections, size: tuple[int, int]) -> Detections:
    """A box around the whole picture stays only if it is the surest of its class. The best come first."""
    keep = area(found.boxes) < WHOLE_PICTURE * size[0] * size[1]
    keep[np.unique(found.class_ids, return_index=True)[1]] = True
    return found[keep]


def joined(batch: Sequence[Candidates]) -> tuple[Candidates, np.ndarray | None]:
    """All the rows, and if they are of several pictures, the number of each row's."""
    if len(batch) == 1:
        return batch[0], None
    boxes, scores, placements, best = zip(*batch, strict=True)
    all_best = None if best[0] is None else np.concatenate(best)
    pictures = np.arange(len(batch)).repeat(list(map(len, boxes)))
    return Candidates(np.concatenate(boxes), np.concatenate(scores), placements[0], all_best), pictures


def first_of_each(pictures: np.ndarray, limit: int) -> np.ndarray | slice:
    """An index that leaves no more than `limit` rows of any picture. Their numbers are in order."""
    if len(pictures) <= limit:
        return slice(None)
    return np.arange(len(pictures)) - pictures.searchsorted(pictures) < limit


def non_max_suppression(
    boxes: np.ndarray,
    scores: np.ndarray,
    conf: float,
    iou: float,
    best: np.ndarray | None = None,
    pictures: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose among [N, 4] boxes with [N, classes] scores. Gives the rows and classes kept, best first.

    A box is a candidate for every class that scores above `conf`, and is dropped where a better box of that
    class overlaps it by more than `iou`. If `best` is given, no score of a box is above it. If `pictures` gives
    the number of each box's picture, each picture is taken by itself, and the result is in their order.
    """
    best = scores.max(1, initial=-np.inf) if best is None else best
    hopeful = (best > conf).nonzero()[0]  # few, so the rest is cheap in any memory order
    by_class = scores.take(hopeful, 0).T
    class_ids, rows = (by_class > conf).nonzero()
    rows = hopeful[rows]
    picture_ids = np.zeros(len(rows), int) if pictures is None else pictures[rows]
    ranked = np.lexsort((-scores[rows, class_ids], picture_ids))
    ranked = ranked[first_of_each(picture_ids[ranked], MAX_CANDIDATES)]
    rows, class_ids, picture_ids = rows[ranked], class_ids[ranked], picture_ids[ranked]
    kept = survivors(boxes.take(rows, 0), picture_ids * scores.shape[1] + class_ids, iou)
    kept = kept[first_of_each(picture_ids[kept], MAX_DETECTIONS)]
    return rows[kept], class_ids[kept]


def survivors(boxes: np.ndarray, groups: np.ndarray, iou: float) -> np.ndarray:
    """The indices, in order, of the boxes that no earlier survivor of their group overlaps by more than `iou`."""
    order = groups.argsort(kind="stable")
    xywh = boxes.take(order, 0).astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    kept: list[int] = []
    start = 0
    for count in filter(None, np.bincount(groups).tolist()):
        ranks = range(count, 0, -1)  # in place of scores, so that OpenCV keeps the order
        chosen = cv2.dnn.NMSBoxes(xywh[start : start + count], ranks, 0, iou)  # type: ignore[arg-type]
        kept += order[start:][chosen].tolist()
        start += count
    return np.array(sorted(kept), int)
