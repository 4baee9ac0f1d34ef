"""Choosing a video's frames for labelling, before the network sees any."""

import itertools
import math
from collections.abc import Callable, Generator, Iterator

import numpy as np

from yolocli.analysis.change import Thumbnail
from yolocli.media.frame import Frame
from yolocli.media.sources.source import EPSILON, Source

RESOLUTION = 640  # the same for every model, so that each gets the same frames
MIN_CHANGED = 48  # pixels of a thumbnail: more than a clock's digits, and less than a small object that has moved
REMEMBERED = 32  # views, so that the empty scene is not picked again each time that it returns


class Views:
    """The pictures that were last seen to be new."""

    def __init__(self, resolution: float) -> None:
        self.resolution = resolution
        self.recent: list[Thumbnail] = []

    def is_new(self, frame: Frame) -> bool:
        view = Thumbnail(frame, self.resolution)
        known = next((other for other in self.recent if np.count_nonzero(view.changes(other)) < MIN_CHANGED), None)
        self.recent = [known or view, *(other for other in self.recent if other is not known)][:REMEMBERED]
        return known is None


class DistinctFrames(Source):
    """Of one frame in `every` seconds, those that differ from the ones before, and whose time is `wanted`.

    It ends after `limit` of them.
    """

    batchable = False  # the next frame may be hours of video away

    def __init__(
        self,
        source: Source,
        every: float,
        small_objects: bool = False,
        wanted: Callable[[float], bool] = lambda time: True,
        limit: int | None = None,
    ) -> None:
        self.source, self.every, self.wanted, self.limit = source, every, wanted, limit
        self.label, self.live, self.total, self.rate = source.label, source.live, source.total, source.rate
        self.views, self.stopped = Views(math.inf if small_objects else RESOLUTION), False

    def distinct(self) -> Iterator[Frame]:
        latest = None
        for frame in self.source:
            if self.stopped:
                return
            if (interval := (frame.time + EPSILON) // self.every) != latest:
                latest = interval
                if self.views.is_new(frame) and self.wanted(frame.time):
                    yield frame

    def __iter__(self) -> Generator[Frame, None, None]:
        for number, frame in enumerate(itertools.islice(self.distinct(), self.limit)):
            if self.live:
                frame.index = number  # those that are left out on purpose are not dropped ones
            yield frame

    def interrupt(self) -> None:
        self.stopped = True
        self.source.interrupt()

    def close(self) -> None:
        self.source.close()
