"""PASCAL VOC's XML labels: in a VOCdevkit, or loose among the pictures as LabelImg saves them."""

import logging
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from yolocli.data.formats.listing import Box, Entry, Label, Labels, Listing
from yolocli.data.formats.parsing import expecting, is_true, read_xml, root_tag, stated_size
from yolocli.data.formats.paths import as_path, files_in, matching, pictures_in, read_paths, split_called, with_suffix
from yolocli.data.formats.shapes import around_centre, around_rotated
from yolocli.data.formats.writing import Labelled, pixels, write_new, write_text
from yolocli.media.pictures import is_picture

log = logging.getLogger("yolocli")


def is_voc(file: Path) -> bool:
    return root_tag(file) == "annotation"


def numbers(element: Element, *tags: str) -> list[float]:
    return [float(element.findtext(tag, "")) for tag in tags]


def read_box(element: Element) -> Box:
    if (upright := element.find("bndbox")) is not None:
        x1, y1, x2, y2 = numbers(upright, "xmin", "ymin", "xmax", "ymax")
        (x1, x2), (y1, y2) = sorted((x1, x2)), sorted((y1, y2))
        box = x1 - 1, y1 - 1, x2, y2  # VOC counts pixels from 1 and includes both ends
        if (attributes := element.find("attributes")) is not None:  # CVAT's
            return around_rotated(box, float(attributes.findtext("attribute[name='rotation']/value") or 0))
        return box
    x, y, width, height, radians = numbers(element.findall("robndbox")[0], "cx", "cy", "w", "h", "angle")  # roLabelImg
    return around_rotated(around_centre(x, y, width, height), math.degrees(radians))


def read_object(element: Element) -> Label:
    difficult, crowd = (is_true(element.findtext(tag)) for tag in ("difficult", "iscrowd"))
    return Label(element.findtext("name", "").strip(), read_box(element), difficult, crowd)


def read_voc(path: Path) -> Labels:
    root = read_xml(path)
    if root.tag != "annotation" and root.find("object") is None:
        raise ValueError(f"it holds <{root.tag}>, not VOC's <annotation>")
    with expecting("a number for each side of an object's box"):
        objects = [
            read_object(element)
            for element in root.findall("object")  # only direct children: a person's <part> has a name and a box too
        ]
    return Labels(objects, size=stated_size(root.findtext("size/width"), root.findtext("size/height")))


def stated_picture(path: Path) -> Path | None:
    with suppress(OSError, ValueError):
        return as_path(read_xml(path).findtext("filename", "").strip())
    return None


def voc_entry(picture: Path, xml: Path | None) -> Entry:
    return Entry(picture, xml, partial(read_voc, xml)) if xml else Entry(picture, None)


def by_id(folder: Path, files: Iterable[Path]) -> dict[str, Path]:
    return {file.relative_to(folder).with_suffix("").as_posix(): file for file in files}


def read_list(file: Path, pictures: dict[str, Path]) -> Iterable[str]:
    """Lists made by hand often have the pictures' extensions."""
    for line in read_paths(file):
        yield line.rpartition(".")[0] if line not in pictures and is_picture(Path(line)) else line


def add_year(listing: Listing, year: Path) -> None:
    folder, annotations = year / "JPEGImages", year / "Annotations"
    pictures = by_id(folder, pictures_in(folder))
    labels = by_id(annotations, with_suffix(files_in(annotations), ".xml"))
    files = matching(year, "ImageSets/Main/*.txt")
    lists = {file: split for file in files if (split := split_called(file.stem))}
    if both := [file for file in files if file.stem.lower() == "trainval"]:
        # VOC's own val is half of trainval: too much to do without, so a small part is held out instead.
        lists = {file: split for file, split in lists.items() if split == "test"} | {both[0]: "train"}
    unlisted = dict(labels)
    for file, split in lists.items():
        listed = list(read_list(file, pictures))
        ids = [i for i in listed if split != "test" or i in labels]  # VOC 2012's test labels are secret
        if 0 < len(ids) < len(listed):
            log.warning("%s lists %d pictures without labels, which are left out.", file, len(listed) - len(ids))
        for i in ids:
            listing.add(split, [voc_entry(pictures.get(i, folder / f"{i}.jpg"), labels.get(i))])
            unlisted.pop(i, None)
    listing.report_orphans(file for i, file in unlisted.items() if i not in pictures)
    listing.report("picture in no list of ImageSets/Main, left out", (pictures[i] for i in unlisted if i in pictures))


def list_devkit(path: Path) -> Listing | None:
    """The years in a VOCdevkit, from any of its levels or the folder above it."""
    inner = [
        folder.parent for folder in (path, path.parent) if folder.name in ("Annotations", "JPEGImages", "ImageSets")
    ]
    outer = [found.parent for pattern in ("", "*/", "*/VOC*/") for found in matching(path, f"{pattern}ImageSets")]
    listing = Listing("PASCAL VOC")
    for year in inner or outer:
        add_year(listing, year)
    return listing if listing.splits else None


def add_values(parent: Element, **values: object) -> Element:
    for tag, value in values.items():
        SubElement(parent, tag).text = str(value)
    return parent


def xml_of(picture: Labelled) -> str:
    root = add_values(Element("annotation"), folder="JPEGImages", filename=picture.name)
    add_values(SubElement(root, "size"), width=picture.size[0], height=picture.size[1], depth=3)
    for name, (x1, y1, x2, y2), difficult, crowd in picture.objects:
        element = add_values(SubElement(root, "object"), name=name, difficult=int(difficult or crowd))
        if crowd:  # VOC has no such mark, and other programs take it for a difficult object
            add_values(element, iscrowd=1)
        xmin, ymin, xmax, ymax = map(pixels, (min(x1 + 1, x2), min(y1 + 1, y2), x2, y2))
        add_values(SubElement(element, "bndbox"), xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)
    indent(root)
    return tostring(root, "unicode") + "\n"


def write_voc(root: Path, split: str, pictures: Sequence[Labelled], classes: Sequence[str]) -> None:
    """For pictures in JPEGImages."""
    write_new(root / "classes.txt", "".join(f"{name}\n" for name in classes))  # for LabelImg
    write_new(root / "labelmap.txt", "".join(f"{name}:::\n" for name in classes))  # for CVAT
    ids = [Path(picture.name).stem for picture in pictures]
    for key, picture in zip(ids, pictures, strict=True):
        write_new(root / "Annotations" / f"{key}.xml", xml_of(picture))
    file = root / "ImageSets" / "Main" / f"{split}.txt"
    listed = read_paths(file) if file.exists() else []
    write_text(file, "".join(f"{key}\n" for key in dict.fromkeys(listed + ids)))
