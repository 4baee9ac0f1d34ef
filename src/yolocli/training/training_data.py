"""The pictures of a run."""

import math
from dataclasses import dataclass
from pathlib import Path

from yolocli.base.errors import YoloError
from yolocli.data.dataset import Dataset, all_classes, merge
from yolocli.data.splits import Splits
from yolocli.training.settings import Settings

MAX_VALIDATED = 500  # pictures of each data set, so that validation takes little of the run's time


def evenly_spread[T](items: list[T], limit: int) -> list[T]:
    """Every nth item, for the smallest n that leaves no more than `limit`."""
    return items if len(items) <= limit else items[:: math.ceil(len(items) / limit)]


def separate_splits(main: list[Splits], extra: list[Splits]) -> None:
    """Data sets may overlap. A picture that any of them tests or validates on is trained on by none."""
    datasets = main + extra
    test_pictures = {picture for splits in datasets for picture in splits.pictures("test")}
    for splits in datasets:
        splits.leave_out("train", test_pictures)
        splits.leave_out("val", test_pictures)
    for splits in main:
        if len(splits.parts["train"]) == 1 and not splits.parts["val"]:
            raise YoloError(f"{splits.path} has one picture, and training needs another to hold out. Add more.")
        splits.hold_out()
    val_pictures = {picture for splits in datasets for picture in splits.pictures("val")}
    for splits in datasets:
        splits.leave_out("train", val_pictures)


@dataclass(frozen=True)
class TrainingData:
    train: Dataset
    val: Dataset
    extra: Dataset
    test_count: int  # pictures that are left for testing
    layouts: dict[str, str]  # by path

    @classmethod
    def read(cls, settings: Settings, classes: tuple[str, ...] | None = None) -> TrainingData:
        """The classes are those of all main data sets, unless a resumed run has its own."""
        main = [Splits(Path(path), settings.pretrain) for path in settings.data]
        extra = [Splits(Path(path), settings.pretrain) for path in settings.extra]
        separate_splits(main, extra)
        for splits in main:
            splits.parts["val"] = evenly_spread(splits.parts["val"], MAX_VALIDATED)

        train = [splits.read("train") for splits in main]
        val = [splits.read("val") for splits in main]
        if classes and not merge(train, classes).counts():
            raise YoloError("The data has none of this run's classes. Leave out --resume to start a new run.")
        classes = classes or all_classes(train + val)
        return cls(
            train=merge(train, classes),
            val=merge(val, classes),
            extra=merge([splits.read("train") for splits in extra], classes),
            test_count=sum(len(splits.parts["test"]) for splits in main),
            layouts={str(splits.path): splits.listing.layout for splits in main + extra},
        )
