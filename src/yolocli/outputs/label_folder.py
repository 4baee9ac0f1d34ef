"""The data set that `yolo label` adds to.

Pictures wait in a hidden folder until the run ends, since only then can they be split. So a kill leaves the data set
as it was, and the next run first files what is waiting. A picture in the record is never added again.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from yolocli.base.addresses import is_url
from yolocli.base.errors import YoloError, writing
from yolocli.base.json_lines import append_line
from yolocli.data.checks import load
from yolocli.data.formats.coco import write_coco
from yolocli.data.formats.listing import Entry, Label, Labels
from yolocli.data.formats.voc import write_voc
from yolocli.data.formats.writing import Labelled, write_text
from yolocli.data.formats.yolo_config import write_yolo
from yolocli.data.hold_out import split_additions
from yolocli.data.model_labelled import RECORD, Facts, Line, read_record
from yolocli.data.splits import Splits
from yolocli.media.pictures import is_picture
from yolocli.outputs.output_file import Lock

WAITING = ".yolocli-pending"
VERSION = 1  # of the record


class Layout(NamedTuple):
    write: Callable[[Path, str, Sequence[Labelled], Sequence[str]], None]
    pictures: str  # the folder of a split's


LAYOUTS = {
    "yolo": Layout(write_yolo, "images/{}"),
    "coco": Layout(write_coco, "images/{}"),
    "voc": Layout(write_voc, "JPEGImages"),
}


def check_folder(path: Path, layout: str | None) -> None:
    """Refuse a folder that is not ours to add to."""
    if is_url(path) or path.is_file():
        raise YoloError(f"A data set cannot be saved in {path}. Give -o a folder.")
    header = next(iter(read_record(path)), Line())
    if header.get("format") == VERSION and header.get("layout") in LAYOUTS:
        if layout not in (None, header["layout"]):
            raise YoloError(f"{path} is in {header['layout']} format. Leave out --format, or choose another folder.")
    elif header or (path.is_dir() and any(name[0] != "." and name != RECORD for name in os.listdir(path))):  # noqa: PTH208
        raise YoloError(
            f"{path} holds files that `yolo label` cannot add to. Choose a new folder; `yolo train` takes several."
        )


class LabelFolder:
    """It is locked until `close`. A new one needs `classes` before its first picture."""

    def __init__(self, path: Path, layout: str | None, usual_layout: str = "yolo") -> None:
        self.path, self.waiting = path, path / WAITING
        with writing(path):
            path.mkdir(parents=True, exist_ok=True)
            self.lock = Lock(path / RECORD)
        self.record = read_record(path)
        header = self.record[0] if self.record else Line()
        self.layout: str = header.get("layout", layout or usual_layout)
        self.classes: Sequence[str] = header.get("classes", ())
        self.filed: dict[str, int] = {}  # pictures by split, in this run
        self.left_out = 0  # frames on the border between two splits

    def earlier(self) -> Splits | None:
        """The data set as it is now, with the user's changes."""
        pictures = self.path / Path(LAYOUTS[self.layout].pictures).parts[0]
        return Splits(self.path) if any(map(is_picture, pictures.rglob("*"))) else None

    def current_classes(self) -> tuple[Sequence[str], list[str]]:
        """All its classes, and those that have a box. The user may have added or renamed some."""
        if not (splits := self.earlier()):
            return self.classes, []
        dataset = load([entry for part in splits.parts.values() for entry in part], splits.listing.classes)
        declared = () if self.layout == "yolo" else self.classes  # the other readers know only those with a box
        return tuple(dict.fromkeys((*dataset.classes, *declared))), list(dataset.counts())

    def note(self, line: Line) -> None:
        if not self.record:
            self.record = [{"format": VERSION, "layout": self.layout, "classes": list(self.classes)}]
            append_line(self.path / RECORD, self.record[0])
        append_line(self.path / RECORD, line)

    def add(self, picture: Labelled, save: Callable[[Path], object], facts: Facts, split: str | None = None) -> None:
        """`save` writes the picture's file. Without a `split`, one is chosen."""
        with writing(self.path):
            write_text(self.waiting / f"{picture.name}.json", json.dumps([picture, split]), durable=False)
            save(self.waiting / picture.name)
        self.note({"picture": picture.name, **facts})

    def read_waiting(self) -> Iterator[tuple[Labelled, str | None]]:
        """Only those that were saved whole are in the record."""
        for name in dict.fromkeys(line["picture"] for line in read_record(self.path) if "picture" in line):
            if (self.waiting / name).exists():
                with suppress(FileNotFoundError, ValueError):  # a kill while clearing up, or a power cut
                    (_, size, objects), split = json.loads((self.waiting / f"{name}.json").read_bytes())
                    yield Labelled(name, size, [Label(*item) for item in objects]), split

    def choose_splits(self, waiting: list[tuple[Labelled, str | None]]) -> dict[str, str]:
        """By the pictures' names. The choice is saved, so that a run that is killed half way is finished alike."""
        if not (saved := self.waiting / ".splits").exists():
            chosen = {picture.name: split for picture, split in waiting if split}
            if entries := [Entry(Path(p.name), None, partial(Labels, p.objects)) for p, split in waiting if not split]:
                parts = split_additions(entries, earlier.parts if (earlier := self.earlier()) else {})
                chosen |= {entry.picture.name: split for split, part in parts.items() for entry in part}
            write_text(saved, json.dumps(chosen))
        return json.loads(saved.read_bytes())

    def file_waiting(self) -> None:
        """Labels go first, so that no picture is ever in the data set without them."""
        if not self.waiting.exists():
            return
        with writing(self.path):
            waiting, layout = list(self.read_waiting()), LAYOUTS[self.layout]
            chosen = self.choose_splits(waiting)
            for split in ("train", "val", "test"):
                if pictures := [picture for picture, _ in waiting if chosen.get(picture.name) == split]:
                    folder = self.path / layout.pictures.format(split)
                    folder.mkdir(parents=True, exist_ok=True)
                    layout.write(self.path, split, pictures, self.classes)
                    for name, *_ in pictures:
                        if not os.path.lexists(folder / name):
                            (self.waiting / name).rename(folder / name)
                            self.filed[split] = self.filed.get(split, 0) + 1
            self.left_out += sum(picture.name not in chosen for picture, _ in waiting)
            shutil.rmtree(self.waiting)

    def close(self) -> None:
        self.lock.release()
        with suppress(OSError):  # unless it is empty
            self.path.rmdir()
