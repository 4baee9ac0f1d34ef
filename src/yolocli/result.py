"""A frame and what was found in it."""

from dataclasses import dataclass, field

import numpy as np

from yolocli.detections import Detections
from yolocli.draw import draw
from yolocli.video.frame import Frame


@dataclass(frozen=True, eq=False)
class Result:
    detections: Detections
    captured: Frame = field(repr=False)

    @property
    def source(self) -> str:
        return self.captured.source

    @property
    def frame(self) -> int:
        """The frame's number in the source, from 0."""
        return self.captured.index

    @property
    def time(self) -> float:
        """Seconds from the start of the source."""
        return self.captured.time

    def image(self) -> np.ndarray:
        """The upright frame, as [H, W, 3] RGB bytes of your own."""
        return self.captured.rgb().copy()

    def annotated(self) -> np.ndarray:
        """The same, with boxes and labels."""
        image = self.image()
        draw([image], self.detections)
        return image
