"""Lines and zones in a picture, and where objects are in relation to them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

import cv2
import numpy as np

from yolocli.base.errors import YoloError

COORDINATE = re.compile(r"\s*(-?(?:\d{1,6}(?:\.\d*)?|\.\d+))\s*(%?)\s*")
EDGE = 1.0  # pixels: a point this near to the picture's edge, or to a line's end, is on it

Size = tuple[int, int]


def anchors(boxes: np.ndarray) -> np.ndarray:
    """[N, 2]: an object is where the middle of its box's bottom is."""
    return np.stack(((boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]), 1)


def crosses_itself(corners: np.ndarray) -> bool:
    """Whether two sides of a polygon cross. Sides that only touch do not."""
    ends = np.roll(corners, -1, 0)
    normals = (ends - corners)[:, ::-1] * (-1, 1)
    from_start, from_end = (
        ((points[None] - corners[:, None]) * normals[:, None]).sum(-1) for points in (corners, ends)
    )
    straddles = from_start * from_end < -1e-6  # [i, j]: side j has an end on either side of side i's line
    return bool((straddles & straddles.T).any())


class Place(ABC):
    """A name and points. A coordinate is a number of pixels, or text such as "50%" of the picture's side."""

    example: ClassVar[str]

    def __init__(self, name: str, *coordinates: float | str) -> None:
        matches = [COORDINATE.fullmatch(c if isinstance(c, str) else f"{c:f}") for c in coordinates]
        found = [match for match in matches if match]
        self.name, self.text = name, ",".join(map(str, coordinates))
        if len(found) < len(matches) or len(found) % 2 or not self.takes(len(found) // 2):
            raise YoloError(f"'{self.text}' is not a {type(self).__name__.lower()}. Write it like {self.example}.")
        self.values = np.array([float(match[1]) for match in found]).reshape(-1, 2)
        self.in_percent = np.array([bool(match[2]) for match in found]).reshape(-1, 2)
        self._points: tuple[Size, np.ndarray] | None = None

    @classmethod
    def parse(cls, text: str, default_name: str) -> Self:
        """From `NAME=X,Y,X,Y`, where the name may be left out."""
        name, _, coordinates = text.rpartition("=")
        return cls(name.strip() or default_name, *coordinates.split(","))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}={self.text}>"

    def points(self, size: Size) -> np.ndarray:
        """[K, 2] in pixels of a picture of this size, which the place is checked to be in."""
        if (known := self._points) and known[0] == size:
            return known[1]
        points = self.outline(np.where(self.in_percent, self.values * size / 100, self.values))
        if (points.max(0) < 0).any() or (points.min(0) > size).any():
            raise YoloError(
                f"'{self.name}' ({self.text}) lies outside the picture, which is {size[0]}x{size[1]}. "
                "`yolo count --preview` shows the coordinates."
            )
        if self.extent(points) < 2 * EDGE:
            hint = " For shares of the picture, write percent: 50%." if np.abs(self.values).max() <= 1 else ""
            raise YoloError(f"'{self.name}' ({self.text}) has no size. Write it like {self.example}.{hint}")
        self._points = size, points
        return points

    def outline(self, points: np.ndarray) -> np.ndarray:
        return points

    def room(self, size: Size) -> float:
        """About how deep an object can get on the inner side, in pixels."""
        return math.inf

    @abstractmethod
    def takes(self, points: int) -> bool: ...

    @abstractmethod
    def extent(self, points: np.ndarray) -> float: ...

    @abstractmethod
    def depth(self, positions: np.ndarray, size: Size) -> np.ndarray:
        """[N] pixels by which each of [N, 2] positions is on the inner side. It is negative on the outer."""


class Line(Place):
    """`Line("door", x1, y1, x2, y2)`. Given from left to right, `in` is downwards; from bottom to top, rightwards."""

    example = "door=430,576,430,0 or door=0,50%,100%,50%"

    def takes(self, points: int) -> bool:
        return points == 2

    def extent(self, points: np.ndarray) -> float:
        return float(np.linalg.norm(points[1] - points[0]))

    def inwards(self, size: Size) -> np.ndarray:
        """The unit vector of `in`."""
        points = self.points(size)
        x, y = (points[1] - points[0]) / self.extent(points)
        return np.array([-y, x])

    def depth(self, positions: np.ndarray, size: Size) -> np.ndarray:
        return (positions - self.points(size)[0]) @ self.inwards(size)

    def is_between_ends(self, position: np.ndarray, size: Size) -> bool:
        start, end = points = self.points(size)
        length = self.extent(points)
        return bool(-EDGE <= (position - start) @ (end - start) / length <= length + EDGE)


class Zone(Place):
    """`Zone("till", x1, y1, x2, y2)` is a rectangle. With three points or more, it is a polygon."""

    example = "till=300,150,700,350 for a rectangle, or with three or more corners"

    def takes(self, points: int) -> bool:
        return points >= 2

    def outline(self, points: np.ndarray) -> np.ndarray:
        if crosses_itself(points):
            raise YoloError(f"The sides of '{self.name}' ({self.text}) cross. Give its corners in order around it.")
        if len(points) > 2:
            return points
        (left, top), (right, bottom) = points
        return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])

    def extent(self, points: np.ndarray) -> float:
        return cv2.contourArea(cv2.convexHull(points.astype(np.float32)))

    def room(self, size: Size) -> float:
        corners = self.points(size).astype(np.float32)
        return max(cv2.contourArea(corners) / cv2.arcLength(corners, True), EDGE)

    def contains(self, positions: np.ndarray, size: Size) -> np.ndarray:
        """[N]. A box that the picture's edge cuts off is in a zone that reaches that edge."""
        corners = self.points(size).astype(np.float32)
        within = positions.clip(EDGE, np.subtract(size, EDGE)).tolist()
        return np.array([cv2.pointPolygonTest(corners, position, False) >= 0 for position in within], bool)

    def depth(self, positions: np.ndarray, size: Size) -> np.ndarray:
        """Sides along the picture's edge do not count: nothing is seen beyond them."""
        starts = self.points(size)
        ends = np.roll(starts, -1, 0)
        on_edge = (np.maximum(starts, ends) <= EDGE) | (np.minimum(starts, ends) >= np.subtract(size, EDGE))
        starts, sides = starts[~on_edge.any(1)], (ends - starts)[~on_edge.any(1)]
        offsets = positions[:, None] - starts  # [N, sides, 2]
        along = ((offsets * sides).sum(-1) / (sides * sides).sum(-1).clip(min=1e-9)).clip(0, 1)
        distance = np.linalg.norm(offsets - along[..., None] * sides, axis=-1).min(1, initial=np.inf)
        return np.where(self.contains(positions, size), distance, -np.maximum(distance, 1e-6))


def parse_places[Kind: Place](kind: type[Kind], texts: Iterable[str] | None) -> list[Kind]:
    """Those without a name are `line 1`, `zone 2` and so on."""
    return [kind.parse(text, f"{kind.__name__.lower()} {number}") for number, text in enumerate(texts or (), 1)]


class Area:
    """The part of the picture that matters: inside any of `zones`, or all if there are none, and outside `ignored`."""

    def __init__(self, zones: Sequence[Zone] = (), ignored: Sequence[Zone] = ()) -> None:
        self.zones, self.ignored = zones, ignored

    def holds(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        """[N] for [N, 4] boxes."""
        positions, inside = anchors(boxes), np.full(len(boxes), not self.zones)
        for zone in self.zones:
            inside |= zone.contains(positions, size)
        for zone in self.ignored:
            inside &= ~zone.contains(positions, size)
        return inside
