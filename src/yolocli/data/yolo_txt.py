"""The YOLO txt layout: a data.yaml, pictures under images/ and a text file for each under labels/."""

from pathlib import Path

import numpy as np
import yaml

from yolocli.data.dataset import Dataset, Sample, make_sample
from yolocli.errors import YoloError
from yolocli.pictures import is_picture, upright_size


def read_labels(path: Path, classes: int) -> np.ndarray:
    """Rows of class, centre x, centre y, width and height. A picture without objects needs no file."""
    rows = []
    lines = path.read_text("utf-8-sig", "replace").splitlines() if path.exists() else []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                class_id, x, y, width, height = row = [float(word) for word in line.split()]
                if class_id not in range(classes) or not all(-0.5 <= v <= 1.5 for v in (x, y, width, height)):
                    raise ValueError(line)
            except ValueError as error:
                raise YoloError(
                    f"{path}, line {number}: expected a class from 0 to {classes - 1}, then x, y, width and "
                    f"height from 0 to 1, but found {line[:60]!r}."
                ) from error
            rows.append(row)
    return np.array(rows).reshape(-1, 5)


def read_sample(picture: Path, labels: Path, classes: int) -> Sample:
    rows, size = read_labels(labels, classes), upright_size(picture)
    centres, halves = rows[:, 1:3], rows[:, 3:] / 2
    boxes = np.hstack((centres - halves, centres + halves)) * (size * 2)
    return make_sample(picture, size, boxes, rows[:, 0].astype(int).tolist(), [False] * len(rows))


def read_yolo_txt(config: Path, split: str) -> Dataset:
    try:
        settings = yaml.load(config.read_bytes(), yaml.BaseLoader)  # all text: a class may be named "no"
        names = settings["names"]
        classes = tuple(names if isinstance(names, list) else (names[str(i)] for i in range(len(names))))
        folder = config.parent / settings[split]
    except (yaml.YAMLError, LookupError, TypeError) as error:
        raise YoloError(f"{config} needs `names`, a list of classes, and `{split}`, a folder of pictures.") from error
    if "images" not in folder.parts:
        raise YoloError(f"{folder} is not under a folder named images, so its labels cannot be found. Move it.")
    at = len(folder.parts) - 1 - folder.parts[::-1].index("images")
    labels = Path(*folder.parts[:at], "labels", *folder.parts[at + 1 :])
    samples = [
        read_sample(picture, labels / picture.relative_to(folder).with_suffix(".txt"), len(classes))
        for picture in sorted(folder.rglob("*"))
        if is_picture(picture) and not picture.name.startswith(".")
    ]
    if not any(len(sample.boxes) for sample in samples):
        raise YoloError(f"Found no labelled pictures. Put pictures in {folder} and their labels in {labels}.")
    return Dataset(classes, samples)
