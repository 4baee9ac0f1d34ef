"""What the pipeline asks of a source of frames."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass

from yolocli.base.errors import YoloError
from yolocli.media.frame import Frame
from yolocli.media.sound_feed import SoundFeed

EPSILON = 1e-6  # seconds, so that a frame at exactly `start` is in and one at exactly `end` is out


@dataclass(frozen=True)
class Excerpt:
    """Every `stride`-th frame from `start` up to but not including `end`, in seconds."""

    start: float = 0.0
    end: float = math.inf
    stride: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end:
            raise YoloError(f"The excerpt runs from {self.start:g} s to {self.end:g} s. Put the end after the start.")
        if self.stride < 1:
            raise YoloError(f"The stride is {self.stride}. Use 1 for every frame, 2 for every other, and so on.")

    def has_begun(self, time: float) -> bool:
        return time >= self.start - EPSILON

    def has_ended(self, time: float) -> bool:
        return time >= self.end - EPSILON


WHOLE = Excerpt()


class Source(ABC):
    """Making one opens it. One thread iterates over it, once, and then closes it."""

    label: str  # safe to show: it holds no password
    live = False  # frames come at their own pace, and only the newest matters
    still = False  # it is one picture
    batchable = True  # a frame may wait for the next ones, to be detected with them
    total: int | None = None  # frames to expect
    rate: float | None = None  # frames a second, as the source states it
    sound: SoundFeed | None = None  # filled as the frames are read
    excerpt = WHOLE  # the part of a recording that it gives
    files_at_once = 1  # that share the cores, each with a decoder and an encoder

    @abstractmethod
    def __iter__(self) -> Generator[Frame]:
        """Yields all that can be read, and only then raises `YoloError` if something could not be."""

    def begins_with(self, frame: Frame) -> bool:
        """Whether it is a recording's first frame, so that what a player has before it belongs to it."""
        return False

    def end_after(self, index: int) -> float | None:
        """The time at which a recording ends, if it has been read and this frame was the last that it gave."""
        return None

    def interrupt(self) -> None:  # noqa: B027
        """Called from another thread: make an iteration that is waiting for a frame end soon."""

    def close(self) -> None:  # noqa: B027
        """Release the file, connection or device."""
