"""PASCAL VOC's XML labels: in a VOCdevkit, or loose among the pictures as LabelImg saves them."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from yolocli.class_names import read_names
from yolocli.data.listing import Entry, Label, Labels, Listing, pictures_in, split_named_in, visible


def read_xml(path: Path) -> Labels:
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(error) from None
    objects = []
    for element in root.findall("object"):  # only direct children: a person's <part> has a name and a box too
        texts = [
            element.findtext(tag, "").strip()
            for tag in ("name", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
        ]
        if not all(texts):
            raise ValueError("an object lacks its name or a side of its box")
        x1, y1, x2, y2 = map(float, texts[1:])
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        # VOC counts pixels from 1 and includes both ends.
        objects.append(Label(texts[0], (min(x1, x2) - 1, min(y1, y2) - 1, max(x1, x2), max(y1, y2)), difficult))
    size = None
    with suppress(ValueError):
        size = float(root.findtext("size/width", "")), float(root.findtext("size/height", ""))
    return Labels(objects, size=size)


def entry(picture: Path, xml: Path | None) -> Entry:
    return Entry(picture, xml, partial(read_xml, xml)) if xml else Entry(picture, None)


def list_devkit(path: Path) -> Listing | None:
    """The years in a VOCdevkit, from any of its levels or the folder above it."""
    inner = [
        folder.parent for folder in (path, path.parent) if folder.name in ("Annotations", "JPEGImages", "ImageSets")
    ]
    outer = [found.parent for pattern in ("", "*/", "*/VOC*/") for found in visible(path, f"{pattern}ImageSets")]
    listing = Listing("PASCAL VOC")
    for year in inner or outer:
        pictures = {picture.stem: picture for picture in pictures_in(year / "JPEGImages")}
        lists = {file.stem: file for file in year.glob("ImageSets/Main/*.txt")}
        # VOC's own val is half of trainval: too much to do without, so a small part is held out instead.
        splits = {"train": "trainval"} if "trainval" in lists else {"train": "train", "val": "val"}
        for split, name in (splits | {"test": "test"}).items():
            for stem in read_names(lists[name]) if name in lists else ():
                xml = year / "Annotations" / f"{stem}.xml"
                if split != "test" or xml.exists():  # the labels of VOC 2012's test set are secret
                    listing.add(split, [entry(pictures.get(stem, year / "JPEGImages" / f"{stem}.jpg"), xml)])
    return listing if listing.splits else None


def list_loose_xml(path: Path) -> Listing | None:
    """A picture's XML is beside it, or else the one of its name that is nearest in the tree."""
    by_stem: dict[str, list[Path]] = {}
    for file in visible(path, "**/*.[xX][mM][lL]"):
        by_stem.setdefault(file.stem, []).append(file)
    pictures = pictures_in(path) if by_stem else []
    if not any(picture.stem in by_stem for picture in pictures):
        return None
    listing = Listing("VOC XML")
    for picture in pictures:
        if not picture.parent.name.startswith("Segmentation"):
            xml = min(
                by_stem.get(picture.stem, []),
                key=lambda file: len({*file.parent.parts} ^ {*picture.parent.parts}),
                default=None,
            )
            listing.add(split_named_in(picture.parent.relative_to(path)), [entry(picture, xml)])
    return listing
