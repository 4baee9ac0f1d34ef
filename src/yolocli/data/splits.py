"""A data set's training, validation and test pictures."""

import os
from pathlib import Path

from yolocli.base.errors import YoloError
from yolocli.data.checks import UNREADABLE_LABELS, load
from yolocli.data.dataset import Dataset, Problem
from yolocli.data.formats.listing import Entry
from yolocli.data.formats.paths import UNNAMED, split_called
from yolocli.data.hold_out import split_off
from yolocli.data.layouts import recognise
from yolocli.data.model_labelled import model_notices


def real_path(entry: Entry) -> Path:
    return Path(os.path.realpath(entry.picture))  # `Path.resolve` raises for a link to itself


def without(entries: dict[Path, Entry], others: dict[Path, Entry]) -> dict[Path, Entry]:
    return {picture: entry for picture, entry in entries.items() if picture not in others}


class Splits:
    """The parts of one data set, with no picture in two. Labels are read when a part is asked for."""

    def __init__(self, path: Path, classify: bool = False) -> None:
        self.path, self.listing = path, recognise(path, classify)
        unnamed = self.listing.splits.pop(UNNAMED, [])
        # If nothing within names a split, one split's folder may have been given.
        self.own = (
            None if self.listing.splits else split_called((path if path.is_dir() else path.parent).resolve().name)
        )
        self.listing.add(self.own or "train", unnamed)
        # Files often give one set of pictures twice, and a test picture must never teach or choose anything.
        test, train, val = (
            {real_path(entry): entry for entry in self.listing.splits.get(split, [])}
            for split in ("test", "train", "val")
        )
        train, val = without(train, test), without(val, test)
        train = without(train, val) or train  # a val that holds all of train only fills in a required key
        self.parts = {"test": [*test.values()], "train": [*train.values()], "val": [*without(val, train).values()]}

    def hold_out(self) -> Splits:
        """Without a validation split, make one from the training pictures."""
        if not self.parts["val"]:
            self.parts["train"], self.parts["val"] = split_off(self.parts["train"])
        return self

    def for_evaluation(self, split: str | None) -> tuple[str, bool]:
        """The split to score, by default test or else val, and whether it is the part that training holds out."""
        has_val = bool(self.parts["val"])
        self.hold_out()
        split = split or ("test" if self.parts["test"] else "val")
        return split, split == "val" and not has_val

    def pictures(self, split: str) -> set[Path]:
        return {real_path(entry) for entry in self.parts[split]}

    def leave_out(self, split: str, pictures: set[Path]) -> None:
        self.parts[split] = [entry for entry in self.parts[split] if real_path(entry) not in pictures]

    def read(self, split: str) -> Dataset:
        entries = [entry for name, part in self.parts.items() if split in (name, "all") for entry in part]
        if not entries:
            others = ", ".join(f"{len(part)} {name}" for name, part in self.parts.items() if part) or "none"
            remedy = "The folder's name decides that: rename it" if self.own else "Add some"
            raise YoloError(f"{self.path} has no {split} pictures (it has {others}). {remedy}, or give another folder.")
        dataset = load(entries, self.listing.classes)
        dataset.problems.extend(self.listing.problems)
        unreadable = [problem for problem in dataset.problems if problem.cause == UNREADABLE_LABELS]
        if not dataset.samples or ((split == "train" or unreadable) and not dataset.counts()):
            raise self.unusable(split, entries[0], unreadable or dataset.problems)
        dataset.problems.extend(model_notices(sample.path for sample in dataset.samples))
        return dataset

    def unusable(self, split: str, first: Entry, problems: list[Problem]) -> YoloError:
        which = "pictures" if split == "all" else f"{split} pictures"
        reason = ": ".join(problems[0]) if problems else f"{first.file} lists no object"
        return YoloError(
            f"Found no usable labels for the {which} of {self.path}, read as {self.listing.layout}. For one, {reason}."
        )
