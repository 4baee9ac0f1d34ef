"""The folder of `yolo eval --mistakes`: pictures of the worst, and the confusion matrix."""

import csv
import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from yolocli.base.errors import YoloError, writing
from yolocli.evaluation.mistakes import Mistake, Mistakes
from yolocli.evaluation.plot import plot_confusion
from yolocli.geometry.detections import Detections
from yolocli.geometry.drawing import Labels, draw, paste, sprite
from yolocli.media.pictures import read_picture, write_picture
from yolocli.outputs.crops import safe_name
from yolocli.outputs.records import as_text

MAX_PICTURES = 30  # of each kind of mistake
SIDE = 640  # the longer side of each half of a picture
CAPTION = 28  # pixels high


def make_folder(folder: Path) -> None:
    """Before the long work begins."""
    with writing(folder):
        if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise YoloError(f"{folder} is a file, or holds files already. Give --mistakes a new or empty folder.")
        folder.mkdir(parents=True, exist_ok=True)


def worst(mistakes: list[Mistake]) -> list[Mistake]:
    """One from each picture. The classes take turns, so that a common one does not fill the folder."""
    by_picture = {mistake.truth: mistake for mistake in reversed(mistakes)}
    by_class = defaultdict(list)
    for mistake in sorted(by_picture.values(), key=lambda mistake: -mistake.weight):
        by_class[mistake.name].append(mistake)
    rounds = itertools.zip_longest(*by_class.values())
    return [mistake for one_round in rounds for mistake in one_round if mistake][:MAX_PICTURES]


def side_by_side(mistake: Mistake, caption: str, classes: Sequence[str]) -> np.ndarray:
    """The labels on the left and the detections on the right. All but the mistake is dimmed."""
    truth = mistake.truth
    scale = SIDE / max(truth.size)
    size = [max(round(side * scale), 1) for side in truth.size]
    picture = cv2.resize(read_picture(truth.path, shrink=1 / scale), size, interpolation=cv2.INTER_AREA)
    x1, y1, x2, y2 = (mistake.box * scale).round().astype(int)
    dimmed = picture // 2
    dimmed[y1:y2, x1:x2] = picture[y1:y2, x1:x2]

    def half(title: str, boxes: Detections, labels: Labels) -> np.ndarray:
        pixels = np.pad(dimmed, ((CAPTION, 0), (2, 2), (0, 0)), constant_values=255)
        draw([pixels[CAPTION:, 2:-2]], boxes, scale, labels=labels)
        paste([pixels], sprite(title, (255, 255, 255), CAPTION, False), 0, 0)
        return pixels

    labelled = Detections(truth.boxes, np.ones(len(truth.boxes)), truth.class_ids, classes)
    found = Detections(mistake.found.boxes, mistake.found.scores, mistake.found.class_ids, classes)
    return np.hstack((half("labels", labelled, "name"), half(f"model: {caption}", found, "full")))


def save_confusion(folder: Path, confusion: np.ndarray, classes: Sequence[str], conf: float) -> None:
    """Without the classes that have neither objects nor detections."""
    used = [number for number in range(len(classes)) if confusion[number].any() or confusion[:, number].any()]
    names, table = [classes[number] for number in used], confusion[np.ix_([*used, -1], [*used, -1])]
    rows, columns = [*names, "(background)"], [*names, "(missed)"]
    plot_confusion(folder / "confusion.png", table, rows, columns, f"At --conf {conf:g}")
    path = folder / "confusion.csv"
    with writing(path), path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["labelled", *map(as_text, columns)])
        writer.writerows([as_text(name), *counts] for name, counts in zip(rows, table.tolist(), strict=True))


def save_mistakes(folder: Path, mistakes: Mistakes, classes: Sequence[str], conf: float) -> None:
    for kind, all_of_kind in (("missed", mistakes.missed), ("false", mistakes.false)):
        for rank, mistake in enumerate(worst(all_of_kind), 1):
            name = safe_name(f"{mistake.name}-{mistake.truth.path.stem}")
            picture = side_by_side(mistake, f"{kind} {mistake.name}", classes)
            write_picture(folder / f"{kind}-{rank:02}-{name}.jpg", picture)
    save_confusion(folder, mistakes.confusion, classes, conf)
