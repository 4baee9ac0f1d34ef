"""The record, in a data set that `yolo label` wrote, of each picture that was ever added and what labelled it."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TypedDict, cast

from yolocli.base.json_lines import read_lines
from yolocli.data.dataset import Problem

RECORD = "model-labelled.jsonl"
MODEL_LABELLED = "model-labelled by "  # how the cause of such a notice begins
MAX_DEPTH = 3  # of a picture below the record, as in images/train/a.jpg


class History(TypedDict, total=False):
    """The keys of a line that hold for a copy of the data set too."""

    video: str  # the digest of the video that a frame came from
    time: float  # with `video`: seconds into it
    digest: str  # of a picture's file
    folder: str  # the digest of the folder that a picture came from
    finished: str  # the digest of a video that has been gone through
    every: float  # with `finished`: at this interval, in seconds
    merged: list[str]  # the classes that --merge added, which test pictures have no labels for


class Facts(History, total=False):
    """What is noted of a picture beside its name."""

    model: str  # what labelled it; empty if no model did
    copy: str  # identifies the original that --merge copied


class Line(Facts, total=False):
    """A line of the record. Later releases read what earlier ones wrote, so a key keeps its name and meaning."""

    picture: str  # its file name in the data set
    # The first line has these three alone.
    format: int
    layout: str
    classes: list[str]


def read_record(folder: Path) -> list[Line]:
    return [cast(Line, line) for line in read_lines(folder / RECORD) if isinstance(line, dict)]


def history(record: Iterable[Line]) -> Iterator[Line]:
    """What a data set was made from, deleted pictures included."""
    for line in record:
        if kept := {key: value for key, value in line.items() if key in History.__optional_keys__}:
            yield cast(Line, kept)


def merged_classes(folder: Path) -> set[str]:
    return {str(name) for line in read_record(folder) for name in line.get("merged", ())}


def labelling_models(pictures: Iterable[Path]) -> dict[Path, str]:
    """For those that a record above them has as model-labelled."""

    @cache
    def models_for(folder: Path) -> dict[str, str]:
        folder = folder.absolute()
        lines = (line for above in [folder, *folder.parents][:MAX_DEPTH] for line in read_record(above))
        return {str(line.get("picture")): str(line["model"]) for line in lines if line.get("model")}

    return {picture: model for picture in pictures if (model := models_for(picture.parent).get(picture.name))}


def model_notices(pictures: Iterable[Path]) -> list[Problem]:
    return [Problem(MODEL_LABELLED + model, str(picture)) for picture, model in labelling_models(pictures).items()]
