"""Saving frames and pictures, with their detections as labels."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from yolocli.data.formats.listing import Label
from yolocli.data.formats.writing import Labelled
from yolocli.data.frame_names import MARK, frame_stem, moment_of
from yolocli.data.model_labelled import Facts
from yolocli.geometry.detections import Detections
from yolocli.media.pictures import exif_orientation, open_picture, read_picture, write_picture
from yolocli.outputs.label_folder import LabelFolder
from yolocli.runtime.pipeline import Sink
from yolocli.runtime.result import Result

MAX_STEM = 120  # bytes: tools put their own additions into a name's 255
PORTABLE = {"JPEG": ".jpg", "PNG": ".png"}  # Pillow's names for what every tool shows


def plain_stem(name: str) -> str:
    """With nothing that a list, a URL or another system's file names would trip over. The end of a long one stays."""
    return re.sub(r"[^\w-]+", "-", name).encode()[-MAX_STEM:].decode(errors="ignore").strip("-_") or "picture"


def unique_stem(picture: Path, digest: str) -> str:
    """It still says which frame of which video the picture is, if its name did."""
    if (moment := moment_of(picture)) and not MARK.search(picture.stem):
        video = hashlib.sha256(os.fsencode(os.path.abspath(moment.video))).hexdigest()  # noqa: PTH100
        return f"{frame_stem(plain_stem(picture.parent.name), video, moment.time)}_{digest[:8]}"
    return f"{plain_stem(picture.stem)}_{digest[:8]}"


def as_labels(found: Detections, names: dict[int, str], stretch: Sequence[float] = (1, 1)) -> list[Label]:
    """In whole pixels, as a tool's own boxes are."""
    boxes = (found.boxes * np.tile(stretch, 2)).round().astype(int).tolist()
    pairs = zip(found.class_ids.tolist(), boxes, strict=True)
    return [Label(names[class_id], tuple(box)) for class_id, box in pairs if box[0] < box[2] and box[1] < box[3]]


def add_picture(
    folder: LabelFolder,
    picture: Path,
    stem: str,
    size: tuple[int, int],
    objects: list[Label],
    facts: Facts,
    split: str | None,
) -> None:
    """A copy of the file, or an upright one of its pixels: tools differ in what they open, and in heeding EXIF."""
    with open_picture(picture) as image:
        kind, upright = str(image.format), exif_orientation(image) == 1
    labelled = Labelled(stem + PORTABLE.get(kind, ".jpg"), size, objects)
    if kind in PORTABLE and upright:
        folder.add(labelled, partial(shutil.copyfile, picture), facts, split)
    else:
        folder.add(labelled, lambda path: write_picture(path, read_picture(picture)), facts, split)


class PictureLabels(Sink):
    """`names` are the data set's for the model's classes. `own` are the labels that the picture has already."""

    def __init__(
        self,
        folder: LabelFolder,
        names: dict[int, str],
        picture: Path,
        stem: str,
        own: Sequence[Label],
        facts: Facts,
        split: str | None = None,
    ) -> None:
        self.folder, self.names, self.picture, self.stem, self.own = folder, names, picture, stem, own
        self.facts, self.split = facts, split

    def write(self, result: Result) -> None:
        objects = [*self.own, *as_labels(result.raw, self.names)]
        add_picture(self.folder, self.picture, self.stem, result.captured.size, objects, self.facts, self.split)


class FrameLabels(Sink):
    """A frame is saved with square pixels, as the network saw it."""

    def __init__(self, folder: LabelFolder, names: dict[int, str], stem: str, video: str, model: str) -> None:
        self.folder, self.names, self.stem, self.video, self.model = folder, names, stem, video, model

    def write(self, result: Result) -> None:
        frame = result.captured
        size = round(frame.shown_size[0]), frame.size[1]
        name = f"{frame_stem(self.stem, self.video, frame.time)}.jpg"
        labelled = Labelled(name, size, as_labels(result.raw, self.names, (size[0] / frame.size[0], 1)))
        save = partial(write_picture, picture=frame.rgb(None if size == frame.size else size))
        self.folder.add(labelled, save, Facts(model=self.model, video=self.video, time=round(frame.time, 3)))
