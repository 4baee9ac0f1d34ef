"""COCO's JSON labels: one file for each split."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from yolocli.base.errors import YoloError
from yolocli.data.formats.listing import Box, Entry, Label, Labels, Listing
from yolocli.data.formats.pairing import PictureIndex
from yolocli.data.formats.parsing import expecting, is_true, read_json, refusing, stated_size
from yolocli.data.formats.paths import as_path, split_of_file
from yolocli.data.formats.shapes import around_points, around_rotated
from yolocli.data.formats.writing import Labelled, pixels, write_text
from yolocli.geometry.class_names import tidy

OTHER_TASKS = ("captions", "person_keypoints", "image_info", "panoptic", "stuff")  # in COCO's own download


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "annotations" in content


def as_id(value: object) -> str:
    """Scripts write 7 in one place, and "7" or 7.0 in another."""
    return str(value).removesuffix(".0")


def attribute(item: dict[str, Any], name: str) -> Any:
    """Of those that CVAT adds to an annotation."""
    attributes = item.get("attributes")
    return attributes.get(name) if isinstance(attributes, dict) else None


def read_box(item: dict[str, Any]) -> Box:
    if not item.get("bbox"):
        return around_points(p for part in item["segmentation"] for p in zip(part[::2], part[1::2], strict=True))
    x, y, width, height = map(float, item["bbox"])
    degrees = attribute(item, "rotation")  # CVAT gives a rotated box as it was before it was rotated
    return around_rotated((x, y, x + width, y + height), degrees if isinstance(degrees, int | float) else 0)


def read_object(item: dict[str, Any], names: dict[str, str]) -> Label:
    difficult, crowd = is_true(attribute(item, "difficult")), is_true(item.get("iscrowd"))
    return Label(names[as_id(item["category_id"])], read_box(item), difficult, crowd)


def read_labels(image: dict[str, Any], annotations: list[dict[str, Any]], names: dict[str, str]) -> Labels:
    with expecting("a box and a known category in each annotation"):
        objects = [read_object(item, names) for item in annotations]
    return Labels(objects, size=stated_size(image.get("width"), image.get("height")))


def add_coco(listing: Listing, file: Path, content: dict[str, Any], index: PictureIndex) -> None:
    with refusing(file, "COCO JSON"):
        names = {as_id(c["id"]): "" if c["name"] is None else str(c["name"]) for c in content["categories"]}
        annotations = defaultdict(list)
        for item in content["annotations"]:
            annotations[as_id(item["image_id"])].append(item)
        images = content["images"]
        paths = [as_path(image["file_name"]) for image in images]
        ids = [as_id(image["id"]) for image in images]
    if len({*zip(ids, paths, strict=True)}) > len({*ids}):
        raise YoloError(f"{file} gives several pictures one id, so their boxes are mixed. Give each its own.")

    split = split_of_file(file, index.root)
    for picture, image, key in zip(index.locate(paths, file, split), images, ids, strict=True):
        listing.add(split, [Entry(picture, file, partial(read_labels, image, annotations[key], names))])
    listing.report_orphans(f"{file} (image_id {key})" for key in sorted(annotations.keys() - ids))
    present = {as_id(item.get("category_id")) for item in content["annotations"]}
    used = [name for key, name in names.items() if key in present]  # Roboflow adds an empty one
    listing.classes = tuple(dict.fromkeys([*listing.classes, *used]))


def free_ids(items: list[dict[str, Any]]) -> Iterator[int]:
    ids = (as_id(item.get("id")) for item in items)
    return itertools.count(1 + max((int(key) for key in ids if key.isdecimal()), default=0))


def as_annotation(item: Label) -> dict[str, Any]:
    x1, y1, x2, y2 = item.box
    box = list(map(pixels, (x1, y1, x2 - x1, y2 - y1)))
    annotation = {"bbox": box, "area": pixels(box[2] * box[3]), "iscrowd": int(item.crowd)}
    annotation["segmentation"] = []  # CVAT refuses an annotation without the key
    return annotation | {"attributes": {"difficult": True}} if item.difficult and not item.crowd else annotation


def write_coco(root: Path, split: str, pictures: Sequence[Labelled], classes: Sequence[str]) -> None:
    """For pictures in images/SPLIT. An existing file keeps all that it holds."""
    file = root / "annotations" / f"instances_{split}.json"
    with refusing(file, "COCO JSON"):
        empty: Any = {"info": {}, "licenses": [], "categories": [], "images": [], "annotations": []}
        content = read_json(file) if file.exists() else empty
        categories, images, annotations = content["categories"], content["images"], content["annotations"]
        class_ids = {tidy(str(category["name"])): category["id"] for category in categories}
        listed = {as_path(image["file_name"]).name for image in images}
        category_ids, annotation_ids = free_ids(categories), free_ids(annotations)
        # The boxes of a picture whose entry was deleted must not pass to a new one.
        image_ids = free_ids([*images, *({"id": item["image_id"]} for item in annotations)])
    for name in (*classes, *(item.name for picture in pictures for item in picture.objects)):
        if name not in class_ids:
            class_ids[name] = next(category_ids)
            categories.append({"id": class_ids[name], "name": name, "supercategory": ""})
    for name, (width, height), objects in pictures:
        if name not in listed:
            images.append({"id": (image_id := next(image_ids)), "file_name": name, "width": width, "height": height})
            for item in objects:
                ids = {"id": next(annotation_ids), "image_id": image_id, "category_id": class_ids[item.name]}
                annotations.append(ids | as_annotation(item))
    write_text(file, json.dumps(content))
