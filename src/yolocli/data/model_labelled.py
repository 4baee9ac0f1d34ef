"""The record, in a data set that `yolo label` wrote, of each picture that was ever added and what labelled it.

Its first line has the `format`, `layout` and `classes`. The others have some of these keys:

    picture, model    a picture's file name, and what labelled it
    video, time       the digest of the video that a frame came from, and when
    digest, folder    those of a picture's file and of the folder that it came from
    finished, every   a video that has been gone through at that interval
    copy              a picture that --merge has copied
    merged            the classes that --merge added, which test pictures have no labels for
"""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from yolocli.base.json_lines import read_lines
from yolocli.data.dataset import Problem

RECORD = "model-labelled.jsonl"
MODEL_LABELLED = "model-labelled by "  # how the cause of such a notice begins
MAX_DEPTH = 3  # of a picture below the record, as in images/train/a.jpg
HISTORY = ("video", "time", "digest", "folder", "finished", "every", "merged")  # the keys that hold for a copy too


def read_record(folder: Path) -> list[dict[str, Any]]:
    return [line for line in read_lines(folder / RECORD) if isinstance(line, dict)]


def history(record: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """What a data set was made from, deleted pictures included."""
    return filter(None, ({key: line[key] for key in HISTORY if key in line} for line in record))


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
