"""Recognising the layout of the data set at a path."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from yolocli.base.errors import YoloError
from yolocli.data.formats import voc
from yolocli.data.formats.coco import OTHER_TASKS, add_coco, is_coco
from yolocli.data.formats.cvat import add_cvat, is_cvat
from yolocli.data.formats.label_studio import add_label_studio, is_label_studio
from yolocli.data.formats.listing import ORPHAN, Entry, Label, Labels, Listing
from yolocli.data.formats.pairing import PictureIndex
from yolocli.data.formats.parsing import read_json, refusing
from yolocli.data.formats.paths import files_in, matching, pictures_in, split_among, split_called, with_suffix
from yolocli.data.formats.yolo_config import list_darknet, list_yaml
from yolocli.data.loose import list_loose
from yolocli.media.pictures import is_picture

CONFIGS = {".yaml": list_yaml, ".yml": list_yaml, ".data": list_darknet}


class Tree:
    """The files at a path that the user gave. The folder is walked once, if a layout needs it."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_file = path, path.is_file()
        folder = path.parent if self.is_file else path
        self.root = folder.parent if folder.name.lower() == "annotations" else folder  # pictures are below this

    @cached_property
    def files(self) -> list[Path]:
        return files_in(self.root)

    @cached_property
    def given(self) -> list[Path]:
        """The one file, or those below the folder."""
        return [self.path] if self.is_file else self.files if self.root == self.path else files_in(self.path)

    @cached_property
    def pictures(self) -> list[Path]:
        return list(filter(is_picture, self.files))

    @cached_property
    def index(self) -> PictureIndex:
        return PictureIndex(self.root, self.pictures)

    @cached_property
    def stems(self) -> set[str]:
        return {picture.stem for picture in self.pictures}

    def json_of_many(self, max_depth: int | None = None) -> Iterator[tuple[Path, Any]]:
        """JSON files and their content. A damaged one ends the search, unless it is one picture's own."""
        for file in sorted(with_suffix(self.given, ".json"), key=lambda file: len(file.parts)):
            too_deep = max_depth is not None and len(file.parts) - len(self.path.parts) > max_depth
            if file != self.path and (too_deep or file.name.startswith(OTHER_TASKS)):
                continue
            try:
                with refusing(file, "JSON"):
                    content = read_json(file)
            except YoloError:
                if file == self.path or file.stem not in self.stems:
                    raise
            else:
                yield file, content

    def finish(self, listing: Listing) -> Listing | None:
        """For a format whose files name their pictures: nothing if it has none, or else with the others reported."""
        if not listing.splits:
            return None
        if self.root == self.path:
            listed = {str(entry.picture) for entries in listing.splits.values() for entry in entries}
            listed |= {problem.place for problem in listing.problems}
            others = (picture for picture in self.pictures if str(picture) not in listed)
            listing.report("picture that no label file lists, left out", others)
        return listing


def list_config(path: Path) -> Listing | None:
    files = [path] if path.is_file() else matching(path, "*")
    configs = [file for file in files if file.suffix.lower() in CONFIGS and file.is_file()]
    configs = [file for file in configs if file == path or has_names(file)]
    configs = [file for file in configs if file.stem == "data"] or configs
    if len(configs) > 1:
        raise YoloError(f"{path} has both {configs[0].name} and {configs[1].name}. Name the one to use.")
    return CONFIGS[configs[0].suffix.lower()](configs[0]) if configs else None


def has_names(config: Path) -> bool:
    with refusing(config, "a data set"):
        return re.search(rb"\bnames\b", config.read_bytes().replace(b"\0", b"")) is not None  # in UTF-16 too


def list_inner_config(tree: Tree) -> Listing | None:
    """From the one subfolder that has all the pictures: an unpacked archive's, or Darknet's `data`."""
    folders = {file.relative_to(tree.path).parts[0] for file in tree.given if is_picture(file)}
    return list_config(tree.path / folders.pop()) if len(folders) == 1 else None


def list_coco(tree: Tree, max_depth: int | None = None) -> Listing | None:
    """Near the top, COCO files come before label files among the pictures. Deeper down, they come after."""
    listing = Listing("COCO JSON")
    for file, content in tree.json_of_many(max_depth):
        if is_coco(content):
            add_coco(listing, file, content, tree.index)
    return tree.finish(listing)


def list_label_studio(tree: Tree) -> Listing | None:
    listing = Listing("Label Studio JSON")
    for file, content in tree.json_of_many():
        if is_label_studio(content):
            add_label_studio(listing, file, content, tree.index)
    return tree.finish(listing)


def list_cvat(tree: Tree) -> Listing | None:
    listing = Listing("CVAT XML")
    for file in filter(is_cvat, with_suffix(tree.given, ".xml")):
        add_cvat(listing, file, tree.index, tree.files)
    return tree.finish(listing)


def list_class_folders(path: Path) -> Listing | None:
    """For pretraining: a folder for each class, as in ImageNet. The whole picture is the object."""
    listing = Listing("a folder for each class")
    for picture in pictures_in(path):
        if picture.parent != path and not split_called(picture.parent.name):  # ImageNet's val is not sorted
            labels = partial(Labels, [Label(picture.parent.name, (0, 0, 1, 1))], relative=True)
            listing.add(split_among(picture.parent.parent.relative_to(path).parts), [Entry(picture, picture, labels)])
    return listing if listing.splits else None


def recognise(path: Path, classify: bool) -> Listing:
    if not path.exists():
        raise YoloError(f"There is no data set at {path}. Check the path.")
    if path.is_file() and path.suffix.lower() not in (*CONFIGS, ".json", ".xml"):
        raise YoloError(
            f"{path} is not a .yaml, .data, .json or .xml file. Give the data set's folder, unpacked. "
            "`yolo label` makes one from video."
        )
    if classify:
        if listing := list_class_folders(path):
            return listing
        raise YoloError(f"Found no folders of pictures in {path}. Give each class a folder of its own.")
    tree = Tree(path)
    if listing := list_config(path) or voc.list_devkit(path) or list_coco(tree, max_depth=2) or list_inner_config(tree):
        return listing
    loose = list_loose(path, [] if tree.is_file else tree.given)
    if loose.splits:
        return loose
    if listing := list_cvat(tree) or list_coco(tree) or list_label_studio(tree):
        return listing
    if orphans := [place for cause, place in loose.problems if cause == ORPHAN]:
        raise YoloError(
            f"Found labels in {path}, such as {orphans[0]}, but no pictures of their names. "
            "Add the pictures, or give the folder that has both."
        )
    raise YoloError(
        f"Found no labels in {path}. Looked in it for data.yaml with `names`, obj.data and a VOCdevkit, and below it "
        "for YOLO .txt files, VOC or CVAT .xml files, and COCO, labelme, Label Studio or Create ML .json files. "
        "Export one of these, give the folder that has it, or make labels with `yolo label`."
    )
