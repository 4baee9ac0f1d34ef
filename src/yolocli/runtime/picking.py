"""Choosing a video's frames for labelling, before the network sees any."""

import itertools
from collections.abc import Callable, Generator, Iterator

import cv2
import numpy as np

from yolocli.analysis.change import NOTICEABLE, Thumbnail
from yolocli.media.frame import Frame
from yolocli.media.sources.source import EPSILON, Source
from yolocli.media.sources.video_file import VideoFile
from yolocli.runtime.sparse_frames import SparseFrames

RESOLUTION, TILED_RESOLUTION = 640, 1920  # not the model's own, so that each model gets the same frames
MIN_CHANGED = 40  # pixels of a thumbnail: more than a clock's digits, and less than a small object that has moved
REMEMBERED = 32  # views, so that the empty scene is not picked again each time that it returns
SHAKE = np.ones((3, 3), np.uint8)  # a camera may move by a pixel of the thumbnail


class View:
    """A thumbnail, and the range of greys that each pixel may have in a like one."""

    def __init__(self, frame: Frame, resolution: float) -> None:
        self.grey = Thumbnail(frame, resolution).grey
        self.lowest = np.maximum(cv2.erode(self.grey, SHAKE), NOTICEABLE) - NOTICEABLE
        self.highest = np.minimum(cv2.dilate(self.grey, SHAKE), 255 - NOTICEABLE) + NOTICEABLE

    def strays_from(self, other: View) -> np.ndarray:
        return (self.grey < other.lowest) | (self.grey > other.highest)

    def is_like(self, other: View) -> bool:
        if self.grey.shape != other.grey.shape:
            return False
        return bool(np.count_nonzero(self.strays_from(other) | other.strays_from(self)) < MIN_CHANGED)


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
        self.source = SparseFrames(source, every) if isinstance(source, VideoFile) else source
        self.every, self.wanted, self.limit = every, wanted, limit
        self.label, self.live, self.total, self.rate = source.label, source.live, source.total, source.rate
        self.resolution, self.stopped = TILED_RESOLUTION if small_objects else RESOLUTION, False
        self.views: list[View] = []  # those that were new, the last seen first

    def is_new(self, frame: Frame) -> bool:
        view = View(frame, self.resolution)
        known = next(filter(view.is_like, self.views), None)
        self.views = [known or view, *(other for other in self.views if other is not known)][:REMEMBERED]
        return known is None

    def distinct(self) -> Iterator[Frame]:
        latest = None
        for frame in self.source:
            if self.stopped:
                return
            if (interval := (frame.time + EPSILON) // self.every) != latest:
                latest = interval
                if self.is_new(frame) and self.wanted(frame.time):
                    yield frame

    def __iter__(self) -> Generator[Frame]:
        for number, frame in enumerate(itertools.islice(self.distinct(), self.limit)):
            if self.live:
                frame.index = number  # those that are left out on purpose are not dropped ones
            yield frame

    def interrupt(self) -> None:
        self.stopped = True
        self.source.interrupt()

    def close(self) -> None:
        self.source.close()
