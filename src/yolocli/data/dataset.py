"""Labelled pictures in one form, whatever layout they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Sample:
    path: Path
    size: tuple[int, int]  # width and height, upright
    boxes: np.ndarray  # [N, 4] x1, y1, x2, y2 in pixels
    class_ids: np.ndarray  # [N]
    difficult: np.ndarray  # [N] neither a hit nor a miss in evaluation


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    samples: list[Sample]

    def with_classes(self, classes: Sequence[str]) -> "Dataset":
        """Renumbered by name. Objects of other classes become background."""
        new_ids = np.array([classes.index(name) if name in classes else -1 for name in self.classes], int)
        samples = []
        for sample in self.samples:
            ids = new_ids[sample.class_ids]
            keep = ids >= 0
            samples.append(
                replace(sample, boxes=sample.boxes[keep], class_ids=ids[keep], difficult=sample.difficult[keep])
            )
        return Dataset(tuple(classes), samples)


def make_sample(
    path: Path, size: tuple[int, int], boxes: np.ndarray, class_ids: Sequence[int], difficult: Sequence[bool]
) -> Sample:
    """Clip the boxes to the picture, and drop those that have no area in it."""
    boxes = boxes.reshape(-1, 4).clip(0, size * 2).astype(np.float32)
    keep = (boxes[:, 2:] > boxes[:, :2]).all(1)
    return Sample(path, size, boxes[keep], np.array(class_ids, int)[keep], np.array(difficult, bool)[keep])
