"""What `yolo label --merge` does: copy a data set, and label in it the classes that it lacks."""

import hashlib
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from yolocli.base.errors import YoloError
from yolocli.data.dataset import Sample
from yolocli.data.formats.listing import Label
from yolocli.data.frame_names import NUMBERED
from yolocli.data.layouts import Tree
from yolocli.data.model_labelled import Facts, Line, history, labelling_models, read_record
from yolocli.data.splits import Splits
from yolocli.detector import Detector
from yolocli.geometry.class_names import find_class
from yolocli.geometry.class_words import meant_by
from yolocli.jobs.footage import DIGEST_LENGTH, picture_digest
from yolocli.jobs.label import LabellingJob, check_names, offered_classes, some
from yolocli.media.sources.images import Picture
from yolocli.outputs.label_sinks import MAX_STEM, PictureLabels, add_picture, unique_stem
from yolocli.outputs.tally import SourceTally
from yolocli.runtime.labelling import OneNameEach
from yolocli.runtime.pipeline import Route


class Original:
    """The data set that is copied. It is only read."""

    def __init__(self, path: Path, output: Path | None, layout: str | None) -> None:
        self.path, splits = path, Splits(path)
        root = Tree(path).root.resolve()
        if output and (output.resolve().is_relative_to(root) or root.is_relative_to(output.resolve())):
            raise YoloError(f"--merge leaves {path} as it is, and saves a copy. Give -o a folder apart from {root}.")
        self.dataset, self.record = splits.read("all"), read_record(root)
        self.split_of = {entry.picture: split for split, part in splits.parts.items() for entry in part}
        self.has_marks = any(sample.difficult.any() for sample in self.dataset.samples)
        self.check_layout(layout)

    def check_layout(self, layout: str | None) -> None:
        if self.has_marks and layout == "yolo":
            raise YoloError(
                f"{self.path} has difficult objects or crowds, which YOLO's format cannot mark. "
                "Use --format coco or voc, in a new folder."
            )

    def labels(self, sample: Sample) -> list[Label]:
        names = (self.dataset.classes[number] for number in sample.class_ids.tolist())
        return list(
            map(Label, names, sample.boxes.tolist(), sample.difficult.tolist(), sample.crowd.tolist(), strict=True)
        )


class Copy(NamedTuple):
    sample: Sample
    stem: str
    facts: Facts
    split: str


def is_portable(stem: str) -> bool:
    """A numbered frame needs its video in its name, since it leaves its folder."""
    is_plain = stem.isprintable() and stem == stem.strip(" .") and "\\" not in stem
    return is_plain and len(stem.encode()) <= MAX_STEM and not NUMBERED.fullmatch(stem)


class MergeJob(LabellingJob):
    """Test pictures keep their own labels alone, so that their score stays a measure of the truth."""

    def __init__(self, detector: Detector, original: Original, folder: Path, layout: str | None) -> None:
        super().__init__(detector, folder, layout, "coco" if original.has_marks else "yolo")
        self.original, own = original, original.dataset.classes
        # Any word for a class that has boxes counts, or each of its objects would get a second.
        had = {number for name in original.dataset.counts() for number in meant_by(name, detector.classes)}
        for number, name in offered_classes(detector).items():
            if number not in had:
                self.names[number] = name if (place := find_class(name, own)) is None else own[place]
        if not self.names:
            raise YoloError(
                f"{original.path} has every class of this model already. Choose another --model, or --find new ones."
            )
        self.classes = list(dict.fromkeys((*own, *self.names.values())))
        check_names(self.classes)

    def label(self, stack: ExitStack) -> None:
        self.original.check_layout(self.folder.layout)
        if self.folder.record and (differing := sorted({*self.folder.classes} ^ {*self.classes})):
            raise YoloError(f"{self.path} was labelled for other classes ({some(differing)}). Choose another folder.")
        self.folder.classes, copies = self.classes, []
        self.copy_history()
        for copy in itertools.takewhile(lambda _: self.may_go_on(), self.copies()):
            sample, stem, facts, split = copy
            if split == "test":
                add_picture(self.folder, sample.path, stem, sample.size, self.original.labels(sample), facts, split)
            else:
                copies.append(copy)
        self.begin([str(copy.sample.path) for copy in copies], stack)
        self.detect(self.route(number, copy) for number, copy in enumerate(copies))

    def copy_history(self) -> None:
        """So that labelling the same footage into the copy adds no frame twice, and none that was deleted."""
        noted = {json.dumps(line, sort_keys=True) for line in self.folder.record}
        for line in (*history(self.original.record), Line(merged=[*self.names.values()])):
            if json.dumps(line, sort_keys=True) not in noted:
                self.folder.note(line)

    def copies(self) -> Iterator[Copy]:
        """Of the pictures that the folder lacks. They keep their names if they can, since names choose a hold-out."""
        samples, record = self.original.dataset.samples, self.folder.record
        done = {line["copy"] for line in record if "copy" in line}
        stems = Counter(sample.path.stem.casefold() for sample in samples)
        stems.update(Path(line["picture"]).stem.casefold() for line in record if "picture" in line)
        earlier_models, twins = labelling_models(sample.path for sample in samples), Counter[str]()
        for sample in samples:
            path, split = sample.path, self.original.split_of[sample.path]
            identity = f"{(digest := picture_digest(path))} {path.name}"
            twins[identity] += 1  # one file in two folders may have other labels in each
            key = hashlib.sha256(os.fsencode(f"{identity} {twins[identity]}")).hexdigest()[:DIGEST_LENGTH]
            if key not in done:
                keeps_name = stems[path.stem.casefold()] == 1 and is_portable(path.stem)
                models = [*earlier_models.get(path, "").split(" and "), "" if split == "test" else self.model]
                model = " and ".join(dict.fromkeys(filter(None, models)))
                facts = Facts(model=model, copy=key, digest=digest)
                yield Copy(sample, path.stem if keeps_name else unique_stem(path, key), facts, split)

    def route(self, number: int, copy: Copy) -> Route:
        sample, stem, facts, split = copy
        labels = PictureLabels(self.folder, self.names, sample.path, stem, self.original.labels(sample), facts, split)
        sinks = [labels, SourceTally(self.tally, number, str(sample.path))]
        return Route(partial(Picture, sample.path), [OneNameEach(sample.boxes)], sinks)
