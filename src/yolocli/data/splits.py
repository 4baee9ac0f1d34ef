"""From a path to its training, held-out and test pictures."""

import hashlib
from pathlib import Path

from yolocli.data.dataset import Dataset
from yolocli.data.voc import find_voc, read_voc
from yolocli.data.yolo_txt import read_yolo_txt
from yolocli.errors import YoloError


def read_dataset(path: Path, split: str) -> Dataset:
    """The `train` or `test` pictures of a VOC folder, or of a data.yaml or its folder."""
    config = path if path.is_file() else path / "data.yaml"
    if config.is_file():
        return read_yolo_txt(config, split)
    if years := find_voc(path):
        return read_voc(years, split)
    raise YoloError(
        f"No data set at {path}. Give a PASCAL VOC folder (Annotations, JPEGImages, ImageSets) or a data.yaml."
    )


def hold_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """Split training pictures into those to learn from and those to choose checkpoints by.

    A tenth is held out, 250 at most. The choice depends on file names alone, so a model and its teacher,
    or a run and its continuation, hold out the same pictures.
    """
    if len(dataset.samples) < 2:
        raise YoloError("Training needs at least two pictures, one of them to hold out. Add more.")
    ranked = sorted(dataset.samples, key=lambda sample: hashlib.sha256(sample.path.stem.encode()).digest())
    count = min(max(len(ranked) // 10, 1), 250)
    return Dataset(dataset.classes, ranked[count:]), Dataset(dataset.classes, ranked[:count])
