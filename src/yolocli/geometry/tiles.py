"""Where a large picture is cut into overlapping tiles."""

import functools
import math

import numpy as np

from yolocli.geometry.framing import STRIDE, Framing

OVERLAP = 0.15  # the least that neighbours share, as a part of the network's input
ZOOM = 1.1  # of the finest tiles: the smallest objects gain more from it than from a wider overlap
MIN_REDUCTION = 1.25  # a picture that the network takes with less shrinking than this gains nothing from tiles
MAX_LEVEL_RATIO = 4.5  # between the scales of two levels: what is too large for one must be large enough for the next

Region = tuple[int, int, int, int]  # x1, y1, x2, y2 in the picture's pixels


def input_size(framing: Framing) -> tuple[int, int]:
    """The largest picture that the network takes at its own scale."""
    return (framing.imgsz,) * 2 if framing.mode == "aspect" else framing.size


def reduction(shown_size: tuple[float, float], framing: Framing) -> float:
    """How many times smaller the network sees a whole picture."""
    return max(length / side for length, side in zip(shown_size, input_size(framing), strict=True))


def tile_count(length: float, side: float, overlap: float) -> int:
    """The overlap may fall short by a pixel or two, where that saves a tile."""
    return max(math.ceil((length - overlap) / (side - overlap) - 0.02), 1)


def tile_size(size: np.ndarray, framing: Framing) -> np.ndarray:
    """For a picture of this size in input pixels. Where the network allows, one side is no longer than it need be."""
    tile = np.array(input_size(framing))
    if not framing.one_size:
        axis = (size / tile).argmin()  # the other side sets the network's scale
        overlap = OVERLAP * tile[axis]
        count = tile_count(size[axis], tile[axis], overlap)
        needed = (size[axis] + (count - 1) * overlap) / count
        tile[axis] = min(math.ceil(needed / STRIDE) * STRIDE, tile[axis])
    return tile


def spans(length: int, side: int, overlap: float) -> list[tuple[int, int]]:
    """Stretches of one size, evenly spread from end to end."""
    side = min(side, length)
    count = 1 if side == length else tile_count(length, side, min(overlap, side / 2))
    return [(start, start + side) for start in np.linspace(0, length - side, count).round().astype(int).tolist()]


@functools.lru_cache(16)
def tile_levels(size: tuple[int, int], shown_size: tuple[float, float], framing: Framing) -> list[list[Region]]:
    """Each level's tiles, which are of one size and cover the picture. A picture that needs none has no level.

    The first level reaches the network at about the picture's own scale. Others bridge the gap to the whole picture.
    """
    whole = reduction(shown_size, framing)
    if whole < MIN_REDUCTION:
        return []
    count, levels = math.ceil(math.log(whole * ZOOM, MAX_LEVEL_RATIO)), []
    for level in range(count):
        scaled = np.multiply(shown_size, ZOOM / (whole * ZOOM) ** (level / count))
        to_pixels = size / scaled
        sides = np.maximum((tile_size(scaled, framing) * to_pixels).round(), 1).astype(int).tolist()
        columns, rows = map(spans, size, sides, OVERLAP * to_pixels * input_size(framing), strict=True)
        levels.append([(x1, y1, x2, y2) for y1, y2 in rows for x1, x2 in columns])
    return levels
