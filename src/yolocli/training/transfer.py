"""Carrying what a trained network knows over to other classes."""

import copy
from dataclasses import replace

import numpy as np
import torch

from yolocli.base.errors import YoloError
from yolocli.data.dataset import Dataset, Sample
from yolocli.detector import Detector
from yolocli.evaluation.run import EVAL_CONF, detect_all
from yolocli.evaluation.voc import voc_ap
from yolocli.geometry.boxes import iou
from yolocli.geometry.class_names import find_class
from yolocli.media.sources.images import as_frame
from yolocli.models import layers as L
from yolocli.models.model import Model, ModelInfo
from yolocli.models.network import Network

EXAMPLES = 12  # pictures of a new class that are shown to the old network
MAX_PICTURES = 200
MIN_LIKENESS = 0.15  # the mean score that an old class must give a new one's objects, to be its start
NEW, NAMED_BUT_NEW = 0.25, 0.65  # of full AP: a class that lacks more is new


def with_classes(architecture: L.Architecture, classes: int) -> L.Architecture:
    layers = list(architecture.layers)
    for row, layer in enumerate(layers):
        if isinstance(layer, L.Head):
            head, before = replace(layer, classes=classes), layers[row - 1]
            if not isinstance(before, L.Conv | L.Connected) or before.norm:
                raise YoloError("This network has no plain prediction layer before its head, so it cannot be trained.")
            layers[row - 1 : row + 1] = replace(before, filters=head.outputs), head
    return replace(architecture, layers=tuple(layers))


def detector_for(network: Network, info: ModelInfo) -> Detector:
    """On a copy, since an engine folds the batch norms of the network that it is given."""
    model = Model("the starting model", info, None, lambda: copy.deepcopy(network).eval())
    return Detector(model, conf=EVAL_CONF, device="cpu", engine="torch", precision="float32")


def examples(dataset: Dataset, class_ids: list[int], each: int = EXAMPLES, limit: int = MAX_PICTURES) -> list[Sample]:
    """The first few pictures of each of these classes."""
    missing = np.zeros(len(dataset.classes), int)
    missing[class_ids] = each
    samples = []
    for sample in dataset.samples:
        if (missing[sample.class_ids] > 0).any():
            missing[sample.class_ids] -= 1
            samples.append(sample)
            if len(samples) == limit:
                break
    return samples


def left_to_learn(network: Network, info: ModelInfo, dataset: Dataset) -> dict[int, float]:
    """From 0 to 1 for each class that has objects: what the network lacks of full AP, on a few pictures of each."""
    few = replace(dataset, samples=examples(dataset, list(range(len(dataset.classes)))))
    accuracy = voc_ap(few, detect_all(detector_for(network, info), few))
    return {dataset.classes.index(name): 1 - ap / 100 for name, ap in accuracy.ap.items()}


def new_classes(lacking: dict[int, float], dataset: Dataset, known: tuple[str, ...]) -> list[int]:
    """Those that a network has yet to learn. One that it knows by name must be much worse to count."""
    named = [find_class(name, known) is not None for name in dataset.classes]
    present = [dataset.classes.index(name) for name in dataset.counts()]
    lacks = {class_id: lacking.get(class_id, not named[class_id]) for class_id in sorted(present)}  # some go unscored
    return [class_id for class_id, lack in lacks.items() if lack > (NAMED_BUT_NEW if named[class_id] else NEW)]


def likeliest_classes(network: Network, info: ModelInfo, dataset: Dataset) -> dict[int, int]:
    """For each class of the data, the network's own of that name, or else the one that it takes the objects for."""
    named = {
        new: old for new, name in enumerate(dataset.classes) if (old := find_class(name, info.classes)) is not None
    }
    samples = examples(dataset, [new for new in range(len(dataset.classes)) if new not in named])
    if not samples:
        return named
    detector = detector_for(network, info)
    runner = detector.engine.open(None, parallel=False)
    totals = np.zeros((len(dataset.classes), len(info.classes)))  # of the old classes' scores, for each new class
    pictures = np.zeros(len(dataset.classes))
    for sample in samples:
        (candidates,) = runner.infer([runner.prepare(as_frame(sample.path))])
        boxes = candidates.in_source(candidates.boxes, sample.size)
        on_object = iou(sample.boxes[:, None], boxes[None]) > 0.5  # [objects, candidates]
        for class_id in set(sample.class_ids.tolist()):
            scores = [candidates.scores[rows].max(0, initial=0) for rows in on_object[sample.class_ids == class_id]]
            totals[class_id] += np.mean(scores, axis=0)
            pictures[class_id] += 1
    likeness = totals / pictures.clip(min=1)[:, None]
    alike = {new: int(row.argmax()) for new, row in enumerate(likeness) if row.max() > MIN_LIKENESS}
    return alike | named


@torch.no_grad()
def transfer(old: Network, new: Network, classes: dict[int, int]) -> None:
    """Copy all weights, and of the prediction layers the box outputs and these classes, given as new: old."""
    fresh = {
        row: {name: value.clone() for name, value in block.conv.state_dict().items()}
        for row, block in new.predictors.items()
    }
    state = new.state_dict()
    for name, value in old.state_dict().items():
        if value.shape == state[name].shape:
            state[name].copy_(value)
    for row, block in new.predictors.items():
        old_slots, new_slots = old.heads[row].class_slots(), new.heads[row].class_slots()
        for name, target in block.conv.state_dict().items():
            source = old.predictors[row].conv.state_dict()[name]
            target.copy_(fresh[row][name])
            old_box_outputs = ~torch.isin(torch.arange(len(source)), old_slots)
            new_box_outputs = ~torch.isin(torch.arange(len(target)), new_slots)
            target[new_box_outputs] = source[old_box_outputs]
            target[new_slots[:, list(classes)]] = source[old_slots[:, list(classes.values())]]


@torch.no_grad()
def transfer_trunk(classifier: Network, detector: Network) -> None:
    """Copy the convolutions that were pretrained."""
    trained = classifier.blocks()[:-1]
    if [block.spec for block in trained] != [block.spec for block in detector.blocks()[: len(trained)]]:
        raise YoloError("The --trunk was pretrained for another network. Give the same --model as for --pretrain.")
    for source, target in zip(trained, detector.blocks(), strict=False):
        target.load_state_dict(source.state_dict())
