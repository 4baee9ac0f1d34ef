"""Whether a picture has changed, by comparing small grey copies. It costs little beside the network."""

import math

import cv2
import numpy as np

from yolocli.analysis.tracking.pixels import pixels_of, scaled_to
from yolocli.media.frame import Frame

MIN_SIDE = 240  # pixels along a thumbnail's longer side
NOTICEABLE = 16  # grey levels; compression and sensor noise stay below this once they are averaged
MIN_PIXELS = 6  # that must change, anywhere in the thumbnail
MIN_SHARE = 0.08  # of a box's pixels that must change
ALIKE = 0.7  # the correlation from which two patches show one thing, in whatever light


class Thumbnail:
    """It has half the detector's `resolution`, so that the smallest object that is detected shows in it."""

    def __init__(self, frame: Frame, resolution: float = 0) -> None:
        longer = max(frame.size)
        side = min(max(int(min(resolution, longer)) // 2, MIN_SIDE), longer)
        self.scale, self.grey = side / longer, pixels_of(frame).grey(scaled_to(frame.size, side))

    def changes(self, other: Thumbnail) -> np.ndarray:
        """[H, W] true where the two differ."""
        if self.grey.shape != other.grey.shape:
            return np.ones(self.grey.shape, bool)
        return cv2.absdiff(self.grey, other.grey) > NOTICEABLE

    def differs(self, other: Thumbnail) -> bool:
        return bool(np.count_nonzero(self.changes(other)) >= MIN_PIXELS)

    def differs_within(self, other: Thumbnail, boxes: np.ndarray) -> bool:
        """In any of [N, 4] boxes, which are in the frame's pixels."""
        changes = self.changes(other)
        parts = (changes[self.region(box)] for box in boxes)
        return any(np.count_nonzero(part) > MIN_SHARE * part.size for part in parts)

    def shows_new_object(self, earlier: Thumbnail, box: np.ndarray) -> bool:
        """Whether something has come into the box. A light changes what is around it too, or keeps its pattern."""
        if self.grey.shape != earlier.grey.shape or not self.differs_within(earlier, box[None]):
            return False
        changes, margin = self.changes(earlier), np.tile(box[2:] - box[:2], 2) * (-0.5, -0.5, 0.5, 0.5)
        inner, outer = self.region(box), self.region(box + margin)
        around = changes[outer].sum() - changes[inner].sum()
        if around > 0.5 * (changes[outer].size - changes[inner].size):
            return False
        now, then = (grey[inner] - grey[inner].mean() for grey in (self.grey, earlier.grey))
        return bool((now * then).sum() <= ALIKE * np.linalg.norm(now) * np.linalg.norm(then))

    def region(self, box: np.ndarray) -> tuple[slice, slice]:
        x1, y1, x2, y2 = (box * self.scale).clip(min=0).tolist()
        return slice(int(y1), math.ceil(y2)), slice(int(x1), math.ceil(x2))
