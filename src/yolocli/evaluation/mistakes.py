"""What a detector misses, invents and confuses at one threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yolocli.data.dataset import Dataset, Sample
from yolocli.evaluation.voc import MATCH_IOU, match
from yolocli.geometry.boxes import area, iou
from yolocli.geometry.detections import Detections


class Mistake(NamedTuple):
    name: str  # of the class
    box: np.ndarray
    weight: float  # a false box's score, or the share of its picture that a missed object fills
    truth: Sample
    found: Detections  # all in that picture, above the threshold


class Mistakes(NamedTuple):
    missed: list[Mistake]  # worst first
    false: list[Mistake]
    confusion: np.ndarray  # [labelled class, detected class]; the last row and column stand for nothing


def find_mistakes(dataset: Dataset, results: Sequence[Detections], conf: float) -> Mistakes:
    """Hits are those of VOC's rule. A false box on a missed object is a confusion of their classes."""
    nothing = len(dataset.classes)
    mistakes = Mistakes([], [], np.zeros((nothing + 1, nothing + 1), int))
    for truth, candidates in zip(dataset.samples, results, strict=True):
        found = candidates[candidates.scores > conf]
        hit, counts = match(found, truth)
        overlaps = iou(found.boxes[:, None], truth.boxes[None])
        same_class = found.class_ids[:, None] == truth.class_ids
        missed = ~truth.difficult
        for row in np.flatnonzero(hit & counts):
            missed[(overlaps[row] * same_class[row]).argmax()] = False
            mistakes.confusion[found.class_ids[row], found.class_ids[row]] += 1

        unexplained = missed.copy()
        for row in np.flatnonzero(~hit & counts):
            class_id, taken_for = found.class_ids[row], nothing
            others = overlaps[row] * (unexplained & ~same_class[row])
            if others.max(initial=0) >= MATCH_IOU:
                taken_for = truth.class_ids[others.argmax()]
                unexplained[others.argmax()] = False
            mistakes.confusion[taken_for, class_id] += 1
            mistakes.false.append(Mistake(dataset.classes[class_id], found.boxes[row], found.scores[row], truth, found))

        np.add.at(mistakes.confusion[:, nothing], truth.class_ids[unexplained], 1)
        for class_id, box in zip(truth.class_ids[missed], truth.boxes[missed], strict=True):
            share = float(area(box) / np.prod(truth.size))
            mistakes.missed.append(Mistake(dataset.classes[class_id], box, share, truth, found))

    for kind in (mistakes.missed, mistakes.false):
        kind.sort(key=lambda mistake: -mistake.weight)
    return mistakes
