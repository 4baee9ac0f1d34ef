"""One decoded picture, from any source. It stays in the decoder's format until someone needs another."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from time import monotonic, perf_counter
from typing import NamedTuple

import av
import cv2
import numpy as np

from yolocli.geometry.framing import Framing, Placement
from yolocli.media.colour import needs_mapping, to_sdr
from yolocli.media.reformatting import padded_bytes, reformat


class Orientation(NamedTuple):
    """What turns a stored picture upright: a transposition, then mirroring."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def of(cls, raw: av.VideoFrame) -> Orientation:
        matrix = raw.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # FFmpeg's display.h: a stored point (p, q) is shown at (ap + cq, bp + dq).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def turn(self, size: tuple[int, int]) -> tuple[int, int]:
        return (size[1], size[0]) if self.transpose else size

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        if self.transpose:
            pixels = cv2.transpose(pixels)
        if self.mirror_x or self.mirror_y:
            pixels = cv2.flip(pixels, -1 if self.mirror_x and self.mirror_y else int(self.mirror_x))
        return pixels


@dataclass(eq=False)
class Frame:
    raw: av.VideoFrame
    index: int = 0  # in the source, counting the frames that were skipped or dropped
    time: float = 0.0  # seconds from the start of the source
    duration: float = 0.0  # 0 if unknown
    orientation: Orientation = field(default_factory=Orientation)
    pixel_aspect: Fraction = Fraction(1)  # width over height, upright
    arrived: float = field(default_factory=monotonic)
    unchanged: bool = False  # it looks like the one before, whose detections will do for it
    spent: dict[str, float] = field(default_factory=dict)  # seconds, by step of the pipeline
    _mapped: av.VideoFrame | None = field(default=None, init=False, repr=False)

    @staticmethod
    def wrap(pixels: np.ndarray, bgr: bool = False) -> av.VideoFrame:
        own = padded_bytes(pixels.shape)
        own[:] = pixels
        return av.VideoFrame.from_numpy_buffer(own, "bgr24" if bgr else "rgb24")

    @property
    def clock(self) -> float:
        """When it arrived, in seconds since 1970."""
        return time.time() - (monotonic() - self.arrived)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in pixels, upright."""
        return self.orientation.turn((self.raw.width, self.raw.height))

    @property
    def shown_size(self) -> tuple[float, float]:
        """The same, if its pixels were square."""
        width, height = self.size
        return width * float(self.pixel_aspect), height

    @property
    def sdr(self) -> av.VideoFrame:
        """`raw` in colours that FFmpeg's scaler gets right. HDR is tone-mapped, once."""
        raw = self.raw
        if self._mapped is None and needs_mapping(raw):
            self._mapped = to_sdr(raw, "whole", (raw.width, raw.height))
        return self._mapped or raw

    def rgb(self, size: tuple[int, int] | None = None) -> np.ndarray:
        """Upright [H, W, 3] RGB. It is scaled before it is converted or turned. Do not write to it."""
        raw = self.raw if size else self.sdr
        stored_size = self.orientation.turn(size or self.size)
        if needs_mapping(raw):
            raw = to_sdr(raw, "input", stored_size)
        elif size and raw.format.name == "yuv420p":  # FFmpeg has vector code for each step, and none for both at once
            raw = reformat(raw, "planes", stored_size, "yuv420p")
        scaled = reformat(raw, "input" if size else "whole", stored_size, "rgb24")
        return np.ascontiguousarray(self.orientation.apply(scaled.to_ndarray()))

    def scaled(self, size: tuple[int, int], antialias: bool) -> np.ndarray:
        return self.rgb(size) if antialias else cv2.resize(self.rgb(), size)

    def as_input(self, framing: Framing) -> tuple[np.ndarray, Placement]:
        """The picture as a network takes it. `engines/scaling.py` does the same on a GPU."""
        placement = framing.place(self.shown_size)
        picture = self.scaled(placement.inner, framing.antialias)
        if placement.inner != placement.size:
            left, right, top, bottom = placement.margins
            picture = cv2.copyMakeBorder(
                picture, top, bottom, left, right, cv2.BORDER_CONSTANT, value=[framing.grey] * 3
            )
        return picture, placement


@contextmanager
def timed(step: str, frames: Sequence[Frame]) -> Iterator[None]:
    """Note each frame's share of a step's time. `yolo bench` reads it."""
    started = perf_counter()
    yield
    share = (perf_counter() - started) / len(frames)
    for frame in frames:
        frame.spent[step] = share
