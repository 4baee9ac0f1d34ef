"""Average precision by PASCAL VOC's rules. The data set and the results must number their classes alike."""

from collections.abc import Sequence

import numpy as np

from yolocli.data.dataset import Dataset, Sample
from yolocli.evaluation.run import Accuracy
from yolocli.geometry.boxes import area, intersection, iou
from yolocli.geometry.detections import Detections

MATCH_IOU = 0.5


def match(found: Detections, truth: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Which detections are hits, and which count at all: those on a difficult object do not.

    Each detection is compared with the object of its class that it overlaps most. Only the best-scoring
    detection of an object is a hit.
    """
    hit = np.zeros(len(found), bool)
    if not len(truth.boxes):
        return hit, ~hit
    same_class = found.class_ids[:, None] == truth.class_ids
    overlaps = iou(found.boxes[:, None], truth.boxes[None]) * same_class
    nearest, close = overlaps.argmax(1), overlaps.max(1) >= MATCH_IOU
    _, first = np.unique(nearest[close], return_index=True)
    hit[np.flatnonzero(close)[first]] = True
    # VOC has no crowds. As in COCO, a box that lies mostly within one does not count.
    within = intersection(found.boxes[:, None], truth.boxes[None]) >= MATCH_IOU * area(found.boxes)[:, None]
    in_crowd = (within & same_class & truth.crowd).any(1) & ~hit
    return hit, ~(close & truth.difficult[nearest]) & ~in_crowd


def objects_to_find(dataset: Dataset) -> np.ndarray:
    """For each class."""
    return np.bincount(
        np.concatenate([s.class_ids[~s.difficult] for s in dataset.samples]), minlength=len(dataset.classes)
    )


def ranked(dataset: Dataset, results: Sequence[Detections]) -> np.ndarray:
    """The scores, classes and hits of all detections that count, best first, as [3, N]."""
    rows = []
    for truth, found in zip(dataset.samples, results, strict=True):
        hit, counts = match(found, truth)
        rows.append(np.column_stack((found.scores, found.class_ids, hit))[counts])
    table = np.concatenate(rows)
    return table[np.argsort(-table[:, 0], kind="stable")].T


def voc_ap(dataset: Dataset, results: Sequence[Detections], eleven_points: bool = True) -> Accuracy:
    """The mean of the best precision at recall 0, 0.1 … 1 or beyond (2007), or at every recall (2010 on)."""
    _, class_ids, hits = ranked(dataset, results)

    accuracy = Accuracy({}, {})
    for class_id, objects in enumerate(objects_to_find(dataset)):
        if objects:
            ranks = np.flatnonzero(hits[class_ids == class_id]) + 1  # of the hits, among this class's detections
            found_so_far = np.arange(1, len(ranks) + 1)
            best = np.maximum.accumulate((found_so_far / ranks)[::-1])[::-1]  # at this recall or beyond
            points = [best[10 * found_so_far >= tenth * objects].max(initial=0) for tenth in range(11)]
            name = dataset.classes[class_id]
            accuracy.ap[name] = 100 * float(np.mean(points) if eleven_points else best.sum() / objects)
            accuracy.curves[name] = (found_so_far / objects, best)
    return accuracy
