"""Pictures with label files among them. One click in LabelImg changes the format, so a folder may have several."""

from functools import partial
from pathlib import Path

from yolocli.data.formats import labelme, voc
from yolocli.data.formats.create_ml import create_ml_entries, is_create_ml
from yolocli.data.formats.cvat import is_cvat
from yolocli.data.formats.listing import Entry, Listing
from yolocli.data.formats.pairing import PictureIndex, copies_among, pair
from yolocli.data.formats.parsing import read_json
from yolocli.data.formats.paths import split_among, with_suffix
from yolocli.data.formats.yolo_txt import loose_txt_entries
from yolocli.media.pictures import is_picture

LABEL_SUFFIXES = (".json", ".txt", ".xml")


def voc_entries(listing: Listing, files: list[Path], pictures: list[Path]) -> dict[Path, Entry]:
    xml_files = [file for file in with_suffix(files, ".xml") if not is_cvat(file)]
    paired, left_over = pair(pictures, xml_files, voc.stated_picture)
    listing.report_orphans(file for file in left_over if voc.is_voc(file))
    return {picture: voc.voc_entry(picture, file) for picture, file in paired.items()}


def json_entries(listing: Listing, root: Path, files: list[Path], pictures: list[Path]) -> dict[str, dict[Path, Entry]]:
    """By format."""
    stems = {picture.stem for picture in pictures}
    labelme_files, of_create_ml, index = [], [], None
    for file in with_suffix(files, ".json"):
        try:
            content = read_json(file)
        except OSError, ValueError:
            labelme_files += [file] * (file.stem in stems)  # reported when it is read, and its picture left out
            continue
        if labelme.is_labelme(content):
            labelme_files.append(file)
        elif is_create_ml(content):
            index = index or PictureIndex(root, pictures)
            of_create_ml += create_ml_entries(file, content, index)
    paired, left_over = pair(pictures, labelme_files, labelme.stated_picture)
    known = set(pictures)
    listing.report_orphans(left_over + [f"{e.file} ({e.picture.name})" for e in of_create_ml if e.picture not in known])
    return {
        "labelme JSON": {p: Entry(p, file, partial(labelme.read_labelme, file)) for p, file in paired.items()},
        "Create ML JSON": {entry.picture: entry for entry in of_create_ml if entry.picture in known},
    }


def list_loose(root: Path, files: list[Path]) -> Listing:
    """It has no splits if no picture has labels. Of a picture's several label files, the first format's counts."""
    listing = Listing("")
    pictures = list(filter(is_picture, files))
    copies = copies_among(pictures, [file for file in files if file.suffix.lower() in LABEL_SUFFIXES])
    pictures = [picture for picture in pictures if picture not in copies]
    listing.report("mask or preview of another picture, left out", sorted(copies))

    by_format = {"VOC XML": voc_entries(listing, files, pictures)}
    if len(by_format["VOC XML"]) < len(pictures) or not pictures:
        by_format["YOLO txt"] = loose_txt_entries(listing, files, pictures)
        by_format |= json_entries(listing, root, files, pictures)
    entries: dict[Path, Entry] = {}
    used = []
    for name, found in by_format.items():
        if found.keys() - entries.keys():
            used.append(name)
        unused = [entry.file for picture, entry in found.items() if picture in entries]
        listing.report("second label file for a picture, ignored", unused)
        entries = found | entries
    listing.layout = " and ".join(used)
    if "YOLO txt" not in used:
        listing.classes = ()
    for picture in pictures if entries else []:
        listing.add(split_among(picture.parent.relative_to(root).parts), [entries.get(picture, Entry(picture, None))])
    return listing
