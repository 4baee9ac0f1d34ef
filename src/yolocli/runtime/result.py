"""A frame and what was found in it."""

from dataclasses import dataclass, field
from datetime import datetime

import cv2
import numpy as np

from yolocli.geometry.detections import NOTHING, Detections
from yolocli.geometry.drawing import Labels
from yolocli.geometry.selection import Candidates
from yolocli.media.frame import Frame
from yolocli.media.sources.source import Source


@dataclass(frozen=True, eq=False)
class Result:
    origin: Source = field(repr=False)
    captured: Frame = field(repr=False)
    raw: Detections  # what the detector found in this frame
    tracked: Detections | None = None
    candidates: Candidates | None = field(default=None, repr=False)  # before the threshold and NMS
    painted: bool = field(default=False, repr=False)  # a stage has made the picture, so no boxes are drawn on it

    @property
    def detections(self) -> Detections:
        """The tracked ones when tracking, and otherwise the raw ones."""
        return self.raw if self.tracked is None else self.tracked

    @property
    def to_draw(self) -> Detections:
        return NOTHING if self.painted else self.detections

    @property
    def source(self) -> str:
        return self.origin.label

    @property
    def frame(self) -> int:
        """The frame's number in the source, from 0."""
        return self.captured.index

    @property
    def time(self) -> float:
        """Seconds from the start of the source."""
        return self.captured.time

    @property
    def clock(self) -> datetime | None:
        """When a live source's frame arrived, in this machine's time zone."""
        return datetime.fromtimestamp(self.captured.clock).astimezone() if self.origin.live else None

    def image(self, *, bgr: bool = False) -> np.ndarray:
        """The upright frame, as [H, W, 3] bytes of your own: RGB, or OpenCV's order if `bgr`."""
        rgb = self.captured.rgb()
        return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR) if bgr else rgb.copy()

    def annotated(self, *, bgr: bool = False, labels: Labels = "full") -> np.ndarray:
        """The same, with boxes and labels."""
        return self.to_draw.draw(self.image(bgr=bgr), bgr=bgr, labels=labels)
