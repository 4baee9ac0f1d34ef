"""A live source thinned to a few frames a second, of which those without motion are spared the network."""

import itertools
import math
from collections.abc import Generator

import cv2
import numpy as np

from yolocli.analysis.change import MIN_PIXELS, Thumbnail
from yolocli.geometry.places import Area
from yolocli.media.frame import Frame
from yolocli.media.sources.source import Source

AFTER_MOTION = 2.0  # seconds for which the network goes on looking, so that what has just stopped is confirmed
AT_LEAST_EVERY = 10.0  # seconds
ZONE_MARGIN = 8  # pixels of a thumbnail: an object in a zone may have only its feet there


def mask_of(within: Area, size: tuple[int, int], thumbnail: Thumbnail) -> np.ndarray:
    """Where motion matters."""
    mask = np.full(thumbnail.grey.shape, not within.zones, np.uint8)
    for zones, value, margin in ((within.zones, 1, 2 * ZONE_MARGIN), (within.ignored, 0, 1)):
        for zone in zones:
            corners = [(zone.points(size) * thumbnail.scale).round().astype(np.int32)]
            cv2.fillPoly(mask, corners, value)
            cv2.polylines(mask, corners, True, value, margin)
    return mask.astype(bool)


class MotionGate(Source):
    live = True

    def __init__(self, camera: Source, fps: float, within: Area, resolution: float, skips: bool = True) -> None:
        self.resolution = resolution
        self.camera, self.label, self.step, self.within, self.skips = camera, camera.label, 1 / fps, within, skips
        self.reference: Thumbnail | None = None  # of the latest frame for the network
        self.masks: dict[tuple[int, int], np.ndarray] = {}
        self.moved = self.looked = -math.inf

    def __iter__(self) -> Generator[Frame]:
        due, indices = -math.inf, itertools.count()
        for frame in self.camera:
            if frame.time + frame.duration / 2 >= due:
                due = max(due, frame.time - self.step / 2) + self.step
                frame.index = next(indices)  # those that are left out on purpose are not dropped ones
                frame.unchanged = self.skips and self.is_unchanged(frame)
                yield frame

    def is_unchanged(self, frame: Frame) -> bool:
        thumbnail = Thumbnail(frame, self.resolution)
        if frame.size not in self.masks:
            self.masks = {frame.size: mask_of(self.within, frame.size, thumbnail)}
            self.reference = None
        if (
            not self.reference
            or np.count_nonzero(thumbnail.changes(self.reference) & self.masks[frame.size]) >= MIN_PIXELS
        ):
            self.moved = frame.time
        if frame.time - self.moved > AFTER_MOTION and frame.time - self.looked < AT_LEAST_EVERY:
            return True
        self.reference, self.looked = thumbnail, frame.time
        return False

    def interrupt(self) -> None:
        self.camera.interrupt()

    def close(self) -> None:
        self.camera.close()
