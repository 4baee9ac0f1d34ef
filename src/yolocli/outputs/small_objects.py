"""Noticing that a run's objects are too small for the model, so that its summary can suggest --tile."""

from collections import Counter

import numpy as np

from yolocli.geometry.boxes import area
from yolocli.geometry.selection import FAINT, Selection
from yolocli.geometry.tiles import MIN_REDUCTION
from yolocli.runtime.result import Result

SMALL = 24  # the square root of a box's area in the network's input, below which most objects are missed
EVERY = 16  # one in so many frames of a video is looked at
BLIND_REDUCTION = 6  # shrunk so much, small objects leave not even a faint score


class SmallObjects:
    def __init__(self, selection: Selection) -> None:
        self.conf, self.faint = selection.conf, selection._replace(conf=FAINT * selection.conf)
        self.counts: Counter[str] = Counter()
        self.frames, self.reduction = 0, 1.0

    def add(self, result: Result) -> None:
        candidates, size = result.candidates, result.raw.size
        self.counts["reported"] += len(result.raw)
        self.frames += 1
        if not (candidates and size) or (
            (self.frames - 1) % EVERY and not (result.origin.still and self.frames <= EVERY)
        ):
            return
        reduction = max(size) / max(candidates.placement.inner)
        found = self.faint.apply(candidates, candidates.placement.inner)
        sure, small = found.scores > self.conf, (area(found.boxes) < SMALL**2) & (reduction >= MIN_REDUCTION)
        self.counts.update(looks=1, sure=int(sure.sum()), small=int(np.sum(sure & small)), faint=int(small.sum()))
        self.reduction = max(self.reduction, reduction)

    def advice(self) -> str | None:
        counts = self.counts
        if counts["small"] > counts["sure"] / 2:
            return "Most of the objects are near the smallest size that the model sees. --tile may find more."
        if counts["faint"] > max(3 * counts["sure"], counts["looks"] / 2):
            return "There are faint signs of objects that are too small for the model. --tile may find them."
        if not counts["reported"] and self.reduction >= BLIND_REDUCTION:
            return f"The model saw this {self.reduction:.0f} times smaller. If you expected small objects, try --tile."
        return None
