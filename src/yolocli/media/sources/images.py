"""Pictures as sources: one by itself, or many as the frames of a video."""

import itertools
import math
from collections.abc import Generator, Iterable, Sized
from pathlib import Path

import numpy as np
from PIL import Image

from yolocli.base.errors import YoloError
from yolocli.geometry.drawing import check_image
from yolocli.media.frame import Frame
from yolocli.media.pictures import check_size, read_picture, upright_rgb
from yolocli.media.sources.source import Excerpt, Source

ImageLike = str | Path | np.ndarray | Image.Image


def as_frame(image: ImageLike, bgr: bool = False) -> Frame:
    """From a picture's file, a Pillow image, or [H, W, 3] bytes, which are copied. Only an array can be `bgr`."""
    if isinstance(image, str | Path):
        image, bgr = read_picture(Path(image), warn=True), False
    elif isinstance(image, Image.Image):
        image, bgr = upright_rgb(image), False
    check_image(image, "Give a path, a Pillow image or a uint8 array of [H, W, 3].")
    check_size("The image", image.shape[:2])
    return Frame(Frame.wrap(image, bgr))


def check_fps(fps: float) -> float:
    if not 0 < fps < math.inf:
        raise YoloError(f"fps is {fps:g}. Give the number of frames in a second, such as 30.")
    return fps


class Picture(Source):
    still, total = True, 1

    def __init__(self, image: ImageLike, bgr: bool = False) -> None:
        self.image, self.bgr = image, bgr
        self.label = str(image) if isinstance(image, str | Path) else "image"

    def __iter__(self) -> Generator[Frame]:
        yield as_frame(self.image, self.bgr)


class ImageSequence(Source):
    """A program's own frames, taken to be evenly spaced in time."""

    label = "frames"

    def __init__(self, images: Iterable[ImageLike], bgr: bool, fps: float, excerpt: Excerpt) -> None:
        self.images, self.bgr, self.excerpt = iter(images), bgr, excerpt
        self.interval, self.rate = 1 / check_fps(fps), fps
        self.batchable = isinstance(images, Sized)  # a generator may be waiting for a camera, or for the last result

    def __iter__(self) -> Generator[Frame]:
        inside = itertools.count()
        for index, image in enumerate(self.images):
            time = index * self.interval
            if self.excerpt.has_ended(time):
                return
            if self.excerpt.has_begun(time) and next(inside) % self.excerpt.stride == 0:
                yield self.stamp(as_frame(image, self.bgr), index)

    def stamp(self, frame: Frame, index: int) -> Frame:
        frame.index, frame.time, frame.duration = index, index * self.interval, self.interval * self.excerpt.stride
        return frame
