"""Average precision by the PASCAL VOC 2007 rule."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from yolocli.boxes import iou
from yolocli.data.dataset import Dataset, Sample
from yolocli.detections import Detections
from yolocli.detector import Detector
from yolocli.errors import YoloError
from yolocli.video.source import Pictures

EVAL_CONF = 0.005  # low enough to trace the whole precision-recall curve
MATCH_IOU = 0.5


@dataclass(frozen=True)
class Accuracy:
    ap: dict[str, float]  # 0 to 100, for each class that has objects to find
    images: int

    @property
    def map(self) -> float:
        return sum(self.ap.values()) / max(len(self.ap), 1)


def match(found: Detections, truth: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Which detections are hits, and which count at all: those on a difficult object do not.

    Each detection is compared with the object of its class that it overlaps most. Only the best-scoring
    detection of an object is a hit.
    """
    hit = np.zeros(len(found), bool)
    if not len(truth.boxes):
        return hit, ~hit
    overlaps = iou(found.boxes[:, None], truth.boxes[None]) * (found.class_ids[:, None] == truth.class_ids)
    nearest, close = overlaps.argmax(1), overlaps.max(1) >= MATCH_IOU
    _, first = np.unique(nearest[close], return_index=True)
    hit[np.flatnonzero(close)[first]] = True
    return hit, ~(close & truth.difficult[nearest])


def eleven_point_ap(hits: np.ndarray, objects: int) -> float:
    """The mean of the best precision at recall 0, 0.1, … 1 or beyond. `hits` is in order of score."""
    found = hits.cumsum()
    precision = found / np.arange(1, len(hits) + 1)
    return 100 * float(np.mean([precision[10 * found >= tenth * objects].max(initial=0) for tenth in range(11)]))


def measure(dataset: Dataset, results: Iterable[Detections]) -> Accuracy:
    """Score one result for each sample. Both must number their classes alike."""
    rows = []
    for truth, found in zip(dataset.samples, results, strict=True):
        hit, counts = match(found, truth)
        rows.append(np.column_stack((found.scores, found.class_ids, hit))[counts])
    table = np.concatenate(rows)
    _, class_ids, hits = table[np.argsort(-table[:, 0], kind="stable")].T
    objects = np.bincount(np.concatenate([s.class_ids[~s.difficult] for s in dataset.samples]))
    ap = {dataset.classes[i]: eleven_point_ap(hits[class_ids == i], objects[i]) for i in np.flatnonzero(objects)}
    return Accuracy(ap, len(dataset.samples))


def evaluate(detector: Detector, dataset: Dataset, on_picture: Callable[[], object] = lambda: None) -> Accuracy:
    """Run the detector as `yolo detect` does, on the classes that it shares with the data."""
    if not set(dataset.classes) & set(detector.classes):
        raise YoloError(f"The model knows none of the data's classes ({', '.join(dataset.classes)}). Train it on them.")

    def results() -> Iterator[Detections]:
        for result in detector.run(Pictures([sample.path for sample in dataset.samples])):
            on_picture()
            yield result.detections

    return measure(dataset.with_classes(detector.classes), results())
