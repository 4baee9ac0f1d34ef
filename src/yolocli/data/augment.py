"""One training picture from one or four samples: crop, scale, flip, and the faults of real video."""

from collections.abc import Sequence

import cv2
import numpy as np

from yolocli.boxes import area
from yolocli.data.dataset import Sample
from yolocli.pictures import read_picture

BACKGROUND = 114
MIN_VISIBLE = 0.25  # of a cropped object's area; with less, it is no longer labelled
MIN_SIDE = 4  # pixels
LUMA = np.array([0.299, 0.587, 0.114])


def recolour(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Saturation, colour cast, exposure and contrast, as one matrix. A few pictures turn grey or dim."""
    saturation = 0.0 if rng.random() < 0.04 else rng.uniform(0.6, 1.4)
    exposure = rng.uniform(0.3, 0.6) if rng.random() < 0.04 else rng.uniform(0.7, 1.3)
    contrast = rng.uniform(0.75, 1.2)
    mix = (saturation * np.eye(3) + (1 - saturation) * LUMA) * rng.uniform(0.94, 1.06, (3, 1))
    offset = np.full((3, 1), BACKGROUND * (1 - contrast))
    return cv2.transform(picture, exposure * np.hstack((contrast * mix, offset)))


def degrade(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Now and then, motion blur or heavy compression."""
    if rng.random() < 0.05:
        picture = cv2.blur(picture, (int(rng.choice((3, 5))), int(rng.choice((1, 3)))))
    if rng.random() < 0.05:
        _, encoded = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 70))))
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture


def paste(sample: Sample, tile: np.ndarray, long_side: float, rng: np.random.Generator) -> np.ndarray:
    """Put the sample on `tile` at a random place. Gives its objects there as rows of x1, y1, x2, y2, class."""
    stretch = np.exp(rng.uniform(-0.12, 0.12))
    size = np.maximum(np.array(sample.size) * long_side / max(sample.size) * (stretch, 1 / stretch), 1).astype(int)
    picture = cv2.resize(read_picture(sample.path, shrink=max(sample.size) / long_side), size.tolist())
    boxes = sample.boxes * np.tile(size / sample.size, 2)
    if rng.random() < 0.5:
        picture = cv2.flip(picture, 1)
        boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]

    room = np.array(tile.shape[1::-1])
    corner = ((room - size) * rng.random(2)).astype(int)  # negative where the picture is cropped
    (left, top), (right, bottom) = corner.clip(min=0), np.minimum(corner + size, room)
    crop = picture[top - corner[1] : bottom - corner[1], left - corner[0] : right - corner[0]]
    tile[top:bottom, left:right] = recolour(crop, rng)

    visible = (boxes + np.tile(corner, 2)).clip(0, np.tile(room, 2))
    keep = (area(visible) > MIN_VISIBLE * area(boxes)) & (visible[:, 2:] - visible[:, :2] >= MIN_SIDE).all(1)
    return np.column_stack((visible, sample.class_ids))[keep]


def compose(
    samples: Sequence[Sample], size: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An RGB picture of `size`, a mosaic if there are four samples, and its objects as in `paste`."""
    width, height = size
    canvas = np.full((height, width, 3), BACKGROUND, np.uint8)
    if len(samples) == 1:
        tiles, scales = [(0, 0, width, height)], (0.8, 1.5)
    else:
        x, y = (rng.uniform(0.35, 0.65, 2) * size).astype(int)
        tiles, scales = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)], (0.5, 0.9)
    objects = []
    for sample, (left, top, right, bottom) in zip(samples, tiles, strict=True):
        long_side = width * np.exp(rng.uniform(*np.log(scales)))
        pasted = paste(sample, canvas[top:bottom, left:right], long_side, rng)
        objects.append(pasted + np.array((left, top, left, top, 0)))
    return degrade(canvas, rng), np.concatenate(objects).astype(np.float32)
