"""What `yolo eval` does: choose the pictures, match their classes to the model's, and score its detections."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from yolocli.base.errors import YoloError
from yolocli.data.dataset import Dataset
from yolocli.data.layouts import Tree
from yolocli.data.model_labelled import merged_classes
from yolocli.data.splits import Splits
from yolocli.detector import Detector
from yolocli.evaluation.error_types import error_types
from yolocli.evaluation.run import Accuracy, detect_all
from yolocli.evaluation.voc import objects_to_find, voc_ap
from yolocli.geometry.class_names import find_class
from yolocli.geometry.detections import Detections


@dataclass(frozen=True)
class ChosenSplit:
    name: str
    dataset: Dataset
    layout: str
    held_out: bool  # the data has no such split, and these are the pictures that training holds out


@dataclass(frozen=True)
class Scores:
    accuracy: Accuracy
    errors: dict[str, float]  # percent, by kind
    unknown: list[str]  # classes of the data that the model lacks
    dataset: Dataset  # in the model's numbering
    results: list[Detections]  # of the classes that the data has labels for


def choose_split(data: Path, split: str | None) -> ChosenSplit:
    splits = Splits(data)
    split, held_out = splits.for_evaluation(split)
    dataset = splits.read(split)
    if split == "test" and (unlabelled := merged_classes(Tree(data).root) - dataset.counts().keys()):
        dataset = dataset.with_classes([name for name in dataset.classes if name not in unlabelled])
    return ChosenSplit(split, dataset, splits.listing.layout, held_out)


def check_objects(split: ChosenSplit, data: Path) -> None:
    if not objects_to_find(split.dataset).any():
        raise YoloError(
            f"The {split.name} pictures of {data} have no objects to find; difficult ones and crowds do not count. "
            "Choose another --split, or label some."
        )


def score(detector: Detector, labelled: Dataset, rule: str, progress: Callable[[], object] | None = None) -> Scores:
    places = {name: find_class(name, detector.classes) for name in labelled.counts()}
    unknown = [name for name, place in places.items() if place is None]
    if len(unknown) == len(places):
        raise YoloError(
            f"The model knows none of the objects in these pictures ({', '.join(unknown)}). "
            "Give a --model that was trained on them."
        )
    # The model's numbering, under the data's spellings. A class that the model lacks scores 0.
    spelling = {place: name for name, place in places.items()}
    classes = [spelling.get(number, name) for number, name in enumerate(detector.classes)]
    dataset = labelled.with_classes(classes + unknown)
    # Nobody has labelled the model's other classes, so their boxes are neither true nor false.
    judged = np.array([find_class(name, labelled.classes) is not None for name in classes])
    results = [found[judged[found.class_ids]] for found in detect_all(detector, dataset, progress)]
    if rule == "coco":
        from yolocli.evaluation.coco import coco_ap

        accuracy = coco_ap(dataset, results)
    else:
        accuracy = voc_ap(dataset, results, eleven_points=rule == "voc07")
    return Scores(accuracy, error_types(dataset, results), unknown, dataset, results)
