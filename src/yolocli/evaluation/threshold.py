"""What a user gets at one score threshold, which AP does not tell."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from yolocli.data.dataset import Dataset
from yolocli.evaluation.voc import objects_to_find, ranked
from yolocli.geometry.detections import Detections

CONFS = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5)


class Counts(NamedTuple):
    true: int  # detections that match an object
    false: int
    objects: int

    @property
    def precision(self) -> float | None:
        """None if nothing was detected."""
        return self.true / (self.true + self.false) if self.true + self.false else None

    @property
    def recall(self) -> float | None:
        """None if there was nothing to find."""
        return self.true / self.objects if self.objects else None


def total(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(Counts(0, 0, 0), *counts, strict=True)))


def at_threshold(dataset: Dataset, results: Sequence[Detections], conf: float) -> dict[str, Counts]:
    """For each class that has objects to find, or detections above `conf`."""
    scores, class_ids, hits = ranked(dataset, results)
    true, false = (
        np.bincount(class_ids[(scores > conf) & (hits == hit)].astype(int), minlength=len(dataset.classes))
        for hit in (True, False)
    )
    rows = np.column_stack((true, false, objects_to_find(dataset))).tolist()
    return {name: Counts(*row) for name, row in zip(dataset.classes, rows, strict=True) if any(row)}


def best_conf(dataset: Dataset, results: Sequence[Detections]) -> float:
    """The lowest threshold whose F1 score is within a point of the best."""
    scores, _, hits = ranked(dataset, results)
    objects = max(objects_to_find(dataset).sum(), 1)
    f1 = {conf: 2 * hits[scores > conf].sum() / ((scores > conf).sum() + objects) for conf in CONFS}
    return next(conf for conf in CONFS if f1[conf] >= max(f1.values()) - 0.01)
