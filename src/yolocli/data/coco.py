"""COCO's JSON labels: one file for each split."""

import json
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from yolocli.data.listing import Entry, Label, Labels, Listing, pictures_in, split_among, visible
from yolocli.errors import YoloError

OTHER_TASKS = ("captions", "person_keypoints", "image_info", "panoptic", "stuff")  # in COCO's own download


def read_labels(image: dict[str, Any], annotations: list[dict[str, Any]], names: dict[object, str]) -> Labels:
    objects = []
    try:
        for item in annotations:
            x, y, width, height = map(float, item["bbox"])
            crowd = item.get("iscrowd") in (1, "1")
            objects.append(Label(names[item["category_id"]], (x, y, x + width, y + height), crowd=crowd))
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"an annotation of {image['file_name']} lacks a box or a known category") from None
    return Labels(objects, size=(image.get("width", 0), image.get("height", 0)))


def list_coco(path: Path) -> Listing | None:
    """From one JSON file, or from those in a folder and its subfolders."""
    files = [path] if path.is_file() else [*visible(path, "*.json"), *visible(path, "*/*.json")]
    root = path.parent if path.is_file() else path
    root = root.parent if root.name.lower() == "annotations" else root
    listing = Listing("COCO JSON")
    used: dict[str, None] = {}
    by_name: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if file != path and file.name.startswith(OTHER_TASKS):
            continue
        try:
            content = json.loads(file.read_bytes())
            if not (isinstance(content, dict) and "images" in content and "annotations" in content):
                continue
            names = {category["id"]: str(category["name"]) for category in content["categories"]}
            annotations = defaultdict(list)
            for item in content["annotations"]:
                annotations[item["image_id"]].append(item)
            images = [(Path(i["file_name"].replace("\\", "/")), i, annotations[i["id"]]) for i in content["images"]]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise YoloError(f"{file} is not sound COCO JSON ({error!r}). Export it again, or move it away.") from error
        for picture in () if by_name else pictures_in(root):
            by_name[picture.name].append(picture)

        split = split_among([*file.parent.relative_to(root).parts, *re.split(r"[-_. ]", file.stem)])
        for name, image, found in images:
            # Of several pictures with this name: the one whose path ends as stated, then one of this split.
            ranked = (
                (p.parts[-len(name.parts) :] != name.parts, split_among(p.parent.relative_to(root).parts) != split, p)
                for p in by_name[name.name]
            )
            picture = min(ranked, default=(0, 0, root / name))[2]
            listing.add(split, [Entry(picture, file, partial(read_labels, image, found, names))])
        present = {item.get("category_id") for item in content["annotations"]}
        used |= dict.fromkeys(name for number, name in names.items() if number in present)  # Roboflow adds an empty one
    listing.classes = tuple(used)
    return listing if listing.splits else None
