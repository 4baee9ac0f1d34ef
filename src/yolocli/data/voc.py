"""The PASCAL VOC layout: Annotations/, JPEGImages/ and ImageSets/Main/."""

import math
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from yolocli.data.dataset import Dataset, make_sample
from yolocli.errors import YoloError
from yolocli.pictures import upright_size

LISTS = {"train": ("trainval", "train"), "test": ("test",)}  # the first that exists is used


class Labelled(NamedTuple):
    name: str
    box: tuple[float, float, float, float]
    difficult: bool


def find_voc(path: Path) -> list[Path]:
    """The year folders at `path`, in it, or in a VOCdevkit in it."""
    patterns = ("Annotations", "*/Annotations", "VOCdevkit/*/Annotations")
    return sorted({found.parent for pattern in patterns for found in path.glob(pattern)})


def read_annotation(path: Path) -> list[Labelled]:
    objects = []
    try:
        # Only direct children: a person's <part> elements have names and boxes too.
        for element in ElementTree.parse(path).findall("object"):
            name = element.findtext("name", "").strip()
            x1, y1, x2, y2 = (float(element.findtext(f"bndbox/{tag}", "")) for tag in ("xmin", "ymin", "xmax", "ymax"))
            if not name or not math.isfinite(x1 + y1 + x2 + y2):
                raise ValueError("an object lacks a name or a finite box")
            # VOC counts pixels from 1 and includes both ends.
            objects.append(Labelled(name, (x1 - 1, y1 - 1, x2, y2), element.findtext("difficult", "").strip() == "1"))
    except (OSError, ElementTree.ParseError, ValueError) as error:
        raise YoloError(f"Cannot read the labels in {path}: {error}. Mend the file or unlist it.") from error
    return objects


def read_voc(years: list[Path], split: str) -> Dataset:
    labels: dict[Path, list[Labelled]] = {}
    for year in years:
        lists = (year / "ImageSets" / "Main" / f"{name}.txt" for name in LISTS[split])
        if listing := next(filter(Path.is_file, lists), None):
            pictures = {picture.stem: picture for picture in year.glob("JPEGImages/*")}
            for stem in filter(None, map(str.strip, listing.read_text("utf-8-sig", "surrogateescape").splitlines())):
                picture = pictures.get(stem, year / "JPEGImages" / f"{stem}.jpg")
                labels[picture] = read_annotation(year / "Annotations" / f"{stem}.xml")
    if not labels:
        listing = years[0] / "ImageSets" / "Main" / f"{LISTS[split][0]}.txt"
        raise YoloError(f"No {split} pictures are listed. Put their names, one a line, in {listing}.")
    classes = tuple(sorted({item.name for objects in labels.values() for item in objects}))
    samples = [
        make_sample(
            picture,
            upright_size(picture),
            np.array([item.box for item in objects]),
            [classes.index(item.name) for item in objects],
            [item.difficult for item in objects],
        )
        for picture, objects in labels.items()
    ]
    return Dataset(classes, samples)
