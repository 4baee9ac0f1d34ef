"""Labelled pictures in one form, whatever layout they were read from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolocli.geometry.class_names import find_class


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    path: Path
    size: tuple[int, int]  # width and height, upright
    boxes: np.ndarray  # [N, 4] x1, y1, x2, y2 in pixels
    class_ids: np.ndarray  # [N]
    difficult: np.ndarray  # [N] neither a hit nor a miss in evaluation
    crowd: np.ndarray  # [N] many objects in one box: difficult, and not learnt from either


class Problem(NamedTuple):
    cause: str  # and what was done about it
    place: str  # the file


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    samples: list[Sample]
    problems: list[Problem] = field(default_factory=list)

    def with_classes(self, classes: Sequence[str]) -> Dataset:
        """Renumbered by name. Objects of other classes become background."""
        found = (find_class(name, classes) for name in self.classes)
        new_ids = np.array([-1 if number is None else number for number in found], int)
        samples = []
        for s in self.samples:
            ids = new_ids[s.class_ids]
            keep = ids >= 0
            samples.append(
                replace(s, boxes=s.boxes[keep], class_ids=ids[keep], difficult=s.difficult[keep], crowd=s.crowd[keep])
            )
        return Dataset(tuple(classes), samples, self.problems)

    def counts(self) -> Counter[str]:
        return Counter(self.classes[number] for sample in self.samples for number in sample.class_ids.tolist())


def all_classes(datasets: Iterable[Dataset]) -> tuple[str, ...]:
    classes: list[str] = []
    for dataset in datasets:
        classes += [name for name in dataset.classes if find_class(name, classes) is None]
    return tuple(dict.fromkeys(classes))


def merge(datasets: Sequence[Dataset], classes: Sequence[str]) -> Dataset:
    samples = [sample for dataset in datasets for sample in dataset.with_classes(classes).samples]
    return Dataset(tuple(classes), samples, [problem for dataset in datasets for problem in dataset.problems])
