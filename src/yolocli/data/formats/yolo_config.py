"""The files that list a YOLO txt data set's classes and splits: Ultralytics' data.yaml and Darknet's obj.data."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from yolocli.base.errors import YoloError
from yolocli.data.formats.listing import Listing
from yolocli.data.formats.parsing import read_yaml, refusing
from yolocli.data.formats.paths import as_path, exists, files_in, matching, read_paths, split_called, with_suffix
from yolocli.data.formats.writing import Labelled, write_new, write_text
from yolocli.data.formats.yolo_txt import holds_labels, label_file, mirrors, read_classes, txt_entry, txt_of
from yolocli.geometry.class_names import read_names, tidy
from yolocli.media.pictures import is_picture

LAYOUT = "YOLO txt"
MAX_PARTS = 64  # of a path, counted from its end

log = logging.getLogger("yolocli")


def resolve(name: str, bases: list[Path], bare: bool = True) -> Path | None:
    """Paths in these files are often of another machine or folder, so leading parts go until one is found.

    Unless `bare`, a path is not shortened to `images` alone, which would hold every split.
    """
    parts = as_path(name).parts[-MAX_PARTS:]
    tails = [parts, *(parts[skip:] for skip in range(1, len(parts)) if bare or parts[skip:] != ("images",))]
    return next(filter(exists, (base.joinpath(*tail) for tail in tails for base in bases)), None)


def add_folder(listing: Listing, split: str, folder: Path) -> None:
    files = files_in(folder)
    entries = [txt_entry(picture, label_file(picture), listing.classes) for picture in filter(is_picture, files)]
    listing.add(split, entries)
    mirror = next(filter(Path.is_dir, mirrors(folder)), None)
    texts = set(with_suffix(files + files_in(mirror) if mirror else files, ".txt"))
    listing.report_orphans(sorted(filter(holds_labels, texts.difference(entry.file for entry in entries))))


def add_list(listing: Listing, split: str, file: Path, bases: list[Path]) -> None:
    """From a text file with a picture's path on each line. Pictures that it does not list have labels too."""
    pictures = [resolve(line, [file.parent, *bases]) or file.parent / line for line in read_paths(file)]
    entries = [txt_entry(picture, label_file(picture), listing.classes) for picture in pictures]
    listing.add(split, entries)
    for folder, labels in sorted({(entry.picture.parent, entry.file.parent) for entry in entries if entry.file}):
        stems = {picture.stem for picture in matching(folder, "*") if is_picture(picture)}
        listing.report_orphans(txt for txt in matching(labels, "*.txt") if txt.stem not in stems and holds_labels(txt))


def add_splits(listing: Listing, config: Path, settings: dict[str, Any], bases: list[Path]) -> None:
    missing = []
    for key, names in settings.items():
        if not (split := split_called(key)) or names in ("", "null", "~"):
            continue
        for name in dict.fromkeys(map(str, names if isinstance(names, list) else [names])):
            found = resolve(name, bases, bare=split == "train")
            if found and found.is_dir():
                add_folder(listing, split, found)
            elif found:
                add_list(listing, split, found, bases)
            else:
                missing.append((split, name))
    if not listing.splits and not missing:
        raise YoloError(f"{config} does not say where the pictures are. Add `train`, with their folder or list.")
    for split, name in missing:
        if not listing.splits or (split == "train" and split in listing.splits):
            raise YoloError(f"{config} names '{name}', which is not in {bases[0]}. Correct the path.")
        # Exporters name splits that they did not write.
        log.warning("%s names '%s', which is not there, so that split is left out.", config, name)


def yaml_classes(config: Path, settings: Any) -> tuple[str, ...]:
    names = settings.get("names") if isinstance(settings, dict) else None
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not (names and isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise YoloError(f"{config} lacks `names`, the classes from 0 on. Write them as `names: [cat, dog]`.")
    return tuple(names)


def list_yaml(config: Path) -> Listing:
    with refusing(config, "a data set"):
        settings = read_yaml(config)
        listing = Listing(LAYOUT, yaml_classes(config, settings))
        if "kpt_shape" in settings:
            raise YoloError(f"{config} is a data set of poses, whose points would pass for outlines. Export its boxes.")
        if settings.get("train") == "../train/images" and (config.parent / "train/images").is_dir():
            # Roboflow means the file's own folder. The one above may hold another export.
            settings = {
                key: value.removeprefix("../") if isinstance(value, str) else value for key, value in settings.items()
            }
        root = resolve(str(settings.get("path", "")), [config.parent])
        add_splits(listing, config, settings, [*filter(None, [root]), config.parent])
    return listing


def list_darknet(config: Path) -> Listing:
    """From an obj.data file."""
    with refusing(config, "a data set"):
        lines = (line.partition("=") for line in read_names(config))
        settings = {key.strip(): value.strip().strip("\"'") for key, _, value in lines}
        names = resolve(settings.get("names", "obj.names"), [config.parent])
        if names is None or not names.is_file():
            raise YoloError(f"{config} names no names file that exists. Add a line such as `names = obj.names`.")
        listing = Listing(LAYOUT)
        listing.classes = read_classes(names, listing)
        add_splits(listing, config, settings, [config.parent])
    return listing


def write_yolo(root: Path, split: str, pictures: Sequence[Labelled], classes: Sequence[str]) -> None:
    """For pictures in images/SPLIT. Classes keep the numbers that an existing data.yaml gives them."""
    config, folder = root / "data.yaml", f"images/{split}"
    with refusing(config, "a data set"):
        settings = read_yaml(config) if config.exists() else {"names": list(classes)}
    names = list(map(tidy, yaml_classes(config, settings)))
    new_names = sorted({item.name for picture in pictures for item in picture.objects}.difference(names))
    places = settings.get(split) or []
    places = places if isinstance(places, list) else [places]
    if new_names or folder not in places:  # CVAT refuses a split without pictures, so each is named with its first
        names += new_names
        others = {key: value for key, value in settings.items() if key not in ("names", "nc")}
        places = places if folder in places else [*places, folder]
        settings = others | {split: places[0] if len(places) == 1 else places, "names": dict(enumerate(names))}
        write_text(config, yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))
    class_ids = {name: number for number, name in enumerate(names)}
    for picture in pictures:
        write_new(root / "labels" / split / f"{Path(picture.name).stem}.txt", txt_of(picture, class_ids))
