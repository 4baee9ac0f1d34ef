"""How a picture is fitted to a network's input, and the limits on both."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from yolocli.base.errors import YoloError

STRIDE = 32  # of the coarsest grid, in most networks
MAX_IMGSZ = 2048
MODES = ("aspect", "stretch", "letterbox")
MAX_PIXELS = 8192 * 8192  # in a picture or a frame


@functools.lru_cache(64)
def fit(size: tuple[float, float], imgsz: int) -> tuple[int, int]:
    """Width and height in whole cells, the longer about `imgsz`, as near the aspect of `size` as can be."""
    width, height = (max(round(side * imgsz / max(size) / STRIDE), 1) * STRIDE for side in size)
    return width, height


class Placement(NamedTuple):
    size: tuple[int, int]  # of the input
    inner: tuple[int, int]  # of the picture
    centred: bool = True  # or else the picture is at the top left

    @property
    def corner(self) -> tuple[int, int]:
        if not self.centred:
            return 0, 0
        return (self.size[0] - self.inner[0]) // 2, (self.size[1] - self.inner[1]) // 2

    @property
    def margins(self) -> tuple[int, int, int, int]:
        """Left, right, top, bottom."""
        left, top = self.corner
        return left, self.size[0] - self.inner[0] - left, top, self.size[1] - self.inner[1] - top


@dataclass(frozen=True)
class Framing:
    """A model sees pictures as it did in training.

    aspect: the input follows the picture's shape, which is stretched a few percent so that nothing is padding.
    stretch: the picture is stretched to `size`.
    letterbox: the picture keeps its shape within `size`, and is padded with grey to whole cells.
    """

    size: tuple[int, int]
    mode: Literal["aspect", "stretch", "letterbox"] = "aspect"
    fixed: bool = False  # the network takes no other size, so a letterbox is padded to all of it
    grey: int = 127
    antialias: bool = True  # Darknet's models learnt from pictures scaled without it, and score less with it
    centred: bool = True  # or else a letterbox has its padding at the right and the bottom
    stride: int = STRIDE  # the side of the cells to which a letterbox is padded
    min_side: int = 0  # a letterbox is padded to at least this

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Framing:
        later = {key: saved[key] for key in ("centred", "stride", "min_side") if key in saved}
        return cls(tuple(saved["size"]), saved["mode"], saved["fixed"], saved["grey"], saved["antialias"], **later)

    def check(self, name: object, limit: int = MAX_IMGSZ) -> None:
        """For one that the file of this name describes. Raises ValueError if it makes no sense."""
        width, height = self.size
        whole = all(type(number) is int for number in (width, height, self.grey, self.stride, self.min_side))
        if not whole or min(width, height, self.stride) < 1 or not 0 <= self.grey <= 255 or self.mode not in MODES:
            raise ValueError("its framing is impossible")
        if (side := max(width, height, self.stride, self.min_side)) > limit:
            raise YoloError(f"{name} takes {side:,} pixels a side, and the limit is {limit:,}. Use a smaller model.")

    @property
    def imgsz(self) -> int:
        return max(self.size)

    @property
    def one_size(self) -> bool:
        """Whether every picture enters at `size`."""
        return self.fixed or self.mode == "stretch"

    def resized(self, imgsz: int | None) -> Framing:
        if imgsz is None or imgsz == self.imgsz:
            return self
        if imgsz % STRIDE or not 2 * STRIDE <= imgsz <= MAX_IMGSZ:
            raise YoloError(f"imgsz is {imgsz}. Use a multiple of {STRIDE} from {2 * STRIDE} to {MAX_IMGSZ}.")
        if self.fixed:
            raise YoloError(f"This model takes only {self.size[0]}x{self.size[1]} pixels. Leave out --imgsz.")
        return replace(self, size=fit(self.size, imgsz))

    def place(self, picture: tuple[float, float]) -> Placement:
        if self.mode != "letterbox":
            size = fit(picture, self.imgsz) if self.mode == "aspect" else self.size
            return Placement(size, size)
        scale = min(self.size[0] / picture[0], self.size[1] / picture[1])
        width, height = (max(round(side * scale), 1) for side in picture)
        size = self.size if self.fixed else (self.padded(width), self.padded(height))
        return Placement(size, (width, height), self.centred)

    def padded(self, side: int) -> int:
        return math.ceil(max(side, self.min_side) / self.stride) * self.stride


def too_large(name: object) -> YoloError:
    return YoloError(f"{name} has more than 8192 x 8192 pixels, the limit. Scale it down first.")
