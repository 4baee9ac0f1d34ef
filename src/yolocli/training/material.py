"""The pictures of a run."""

from dataclasses import dataclass
from pathlib import Path

from yolocli.data.dataset import Dataset, all_classes, merge
from yolocli.data.layouts import Splits
from yolocli.errors import YoloError
from yolocli.training.settings import Settings


@dataclass(frozen=True)
class Material:
    train: Dataset
    val: Dataset
    extra: Dataset
    layouts: dict[str, str]  # by path

    @classmethod
    def read(cls, settings: Settings, classes: tuple[str, ...] | None = None) -> "Material":
        """The classes are those of all main data sets, unless a resumed run has its own."""
        main, extra = (
            [Splits(Path(path), settings.pretrain) for path in paths] for paths in (settings.data, settings.extra)
        )
        for splits in main:
            if len(splits.parts["train"]) == 1 and not splits.parts["val"]:
                raise YoloError(f"{splits.path} has one picture, and training needs another to hold out. Add more.")
        train = [splits.hold_out().read("train") for splits in main]
        classes = classes or all_classes(train)
        return cls(
            merge(train, classes),
            merge([splits.read("val") for splits in main], classes),
            merge([splits.read("train") for splits in extra], classes),
            {str(splits.path): splits.listing.layout for splits in main + extra},
        )
