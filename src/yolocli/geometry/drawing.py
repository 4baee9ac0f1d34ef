"""Boxes and labels, drawn on an RGB picture or straight on the three planes of a YUV 4:2:0 frame."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, get_args

import cv2
import numpy as np

from yolocli.base.errors import YoloError
from yolocli.geometry.colours import Colour, class_colours

if TYPE_CHECKING:
    from yolocli.geometry.detections import Detections

FONT = cv2.FONT_HERSHEY_SIMPLEX
LABEL_HEIGHTS = (1, 0.75, 0.55, 0.4, 0)  # of the largest: few, so that a label is steady and its sprite is reused
MIN_LABEL_HEIGHT = 12  # pixels: smaller text cannot be read
MAX_LABEL_WIDTH = 2  # times its box's
MAX_LABEL_AREA = 0.4  # times its box's
SMALL_BOX = 3  # label heights: no label may lie over a box that is lower than this
CELL = 4  # pixels along a side of the cells that keep track of where a label may lie

Labels = Literal["full", "name", "none"]
Planes = Sequence[np.ndarray]  # [RGB], or [Y, U, V] with U and V at half size


def check_image(image: object, remedy: str = "Give a uint8 array of [H, W, 3].") -> None:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        given = f"{image.dtype} {list(image.shape)}" if isinstance(image, np.ndarray) else type(image).__name__
        raise YoloError(f"The image is {given}. {remedy}")


def check_labels(labels: str) -> None:
    if labels not in get_args(Labels):
        raise YoloError(f"Unknown labels '{labels}'. Use {', '.join(get_args(Labels))}.")


def yuv_planes(pixels: np.ndarray) -> Planes:
    """Views of the planes of an I420 picture, which is stored as [H * 3 / 2, W]."""
    height, width = pixels.shape[0] * 2 // 3, pixels.shape[1]
    return [pixels[:height], *pixels[height:].reshape(2, height // 2, width // 2)]


def font_size(height: int) -> tuple[float, int]:
    """OpenCV's scale and thickness, for a plate of this height."""
    return height / 40, max(round(height / 22), 1)


def text_width(text: str, height: int) -> int:
    """Of the plate, with its margins."""
    (width, _), _ = cv2.getTextSize(text, FONT, *font_size(height))
    return (width + 1) // 2 * 2 + 2 * (height // 6)


@functools.lru_cache(2048)
def sprite(text: str, colour: Colour, height: int, yuv: bool) -> Planes:
    """Black text on a plate of even size. Rendering costs far more than pasting, and labels repeat."""
    scale, thickness = font_size(height)
    plate = np.full((height, text_width(text, height), 3), colour, np.uint8)
    cv2.putText(plate, text, (height // 6, round(height * 0.74)), FONT, scale, (0, 0, 0), thickness, cv2.LINE_AA)
    return yuv_planes(cv2.cvtColor(plate, cv2.COLOR_RGB2YUV_I420)) if yuv else [plate]


def paste(planes: Planes, patch: Planes, x: int, y: int) -> None:
    for plane, part, step in zip(planes, patch, (1, 2, 2), strict=False):
        region = plane[y // step :, x // step :][: part.shape[0], : part.shape[1]]
        region[:] = part[: region.shape[0], : region.shape[1]]


@functools.lru_cache(1024)
def inks(colour: Colour, yuv: bool) -> list[np.ndarray]:
    """The colour's value in each plane."""
    return [plane[0, 0] for plane in sprite(" ", colour, 8, yuv)]


@functools.lru_cache(4096)
def label_sizes(text: str, largest: int) -> list[tuple[int, int]]:
    """The widths and heights that a label may have, from large to small."""
    heights = {max(2 * round(largest * share / 2), MIN_LABEL_HEIGHT) for share in LABEL_HEIGHTS}
    return [(text_width(text, height), height) for height in sorted(heights, reverse=True)]


class LabelLayout:
    """Finds room for labels, so that none covers another, or a small box."""

    def __init__(self, width: int, height: int, boxes: list[list[int]]) -> None:
        self.width, self.largest = width, 2 * max(round((width + height) / 130), 8)
        self.taken = np.zeros((height // CELL + 1, width // CELL + 1), bool)
        for x1, y1, x2, y2 in boxes:
            if y2 - y1 < SMALL_BOX * self.largest:
                self.taken[y1 // CELL : y2 // CELL, x1 // CELL : x2 // CELL] = True

    def place(self, texts: Sequence[str], box: list[int]) -> tuple[str, int, int, int] | None:
        """The first of the texts that has room above the box or within its top, with its height, left and top."""
        x1, y1, x2, y2 = box
        max_width, max_area = MAX_LABEL_WIDTH * (x2 - x1), MAX_LABEL_AREA * (x2 - x1) * (y2 - y1)
        for text in texts:
            for width, height in label_sizes(text, self.largest):
                if width > max_width or width * height > max_area:
                    continue
                left = max(min(x1, self.width - width) // 2 * 2, 0)
                for top in (y1 - height, y1):
                    if top >= 0 and self.claim(left, top, left + width, top + height):
                        return text, height, left, top
        return None

    def claim(self, x1: int, y1: int, x2: int, y2: int) -> bool:
        cells = self.taken[y1 // CELL : y2 // CELL, x1 // CELL : x2 // CELL]
        if np.count_nonzero(cells):
            return False
        cells.fill(True)
        return True


def label_texts(name: str, score: float, track: int | None, labels: Labels) -> tuple[str, ...]:
    """From long to short."""
    if labels == "name":
        return (name,)
    return (f"{name} #{track}", f"#{track}") if track else (f"{name} {score:.2f}", name)


def outline(planes: Planes, box: list[int], colour: Colour, thickest: int) -> None:
    x1, y1, x2, y2 = box
    shorter = min(x2 - x1, y2 - y1)
    line = 1 if shorter < 16 else min(2 + shorter // 64 * 2, thickest)
    for plane, ink, step in zip(planes, inks(colour, len(planes) > 1), (1, 2, 2), strict=False):
        inside, side = plane[y1 // step : y2 // step, x1 // step : x2 // step], line // step or 1
        inside[:side] = inside[-side:] = inside[:, :side] = inside[:, -side:] = ink


def draw(
    planes: Planes, detections: Detections, scale: float = 1, offset: tuple[int, int] = (0, 0), labels: Labels = "full"
) -> None:
    """Draw in place. All corners are even, so that the colour planes line up with the brightness."""
    if not len(detections):
        return
    height, width = planes[0].shape[:2]
    corners = ((detections.boxes * scale + offset * 2) / 2).round().astype(int) * 2
    boxes = np.minimum(np.maximum(corners, 0), (width, height) * 2).tolist()
    class_ids, colours = detections.class_ids.tolist(), class_colours(tuple(detections.classes))
    thickest = 2 * max(round((width + height) / 1400), 1)
    for box, class_id in zip(boxes, class_ids, strict=True):
        outline(planes, box, colours[class_id], thickest)
    if labels == "none":
        return
    layout = LabelLayout(width, height, boxes)
    tracks = [None] * len(boxes) if detections.track_ids is None else detections.track_ids.tolist()
    for box, class_id, score, track in zip(boxes, class_ids, detections.scores.tolist(), tracks, strict=True):
        if placed := layout.place(label_texts(detections.classes[class_id], score, track, labels), box):
            text, label_height, left, top = placed
            paste(planes, sprite(text, colours[class_id], label_height, len(planes) > 1), left, top)
