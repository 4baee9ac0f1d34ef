"""Carrying what a trained network knows over to other classes."""

from dataclasses import replace

import numpy as np
import torch

from yolocli.boxes import iou
from yolocli.class_names import find_class
from yolocli.data.dataset import Dataset
from yolocli.errors import YoloError
from yolocli.models import layers as L
from yolocli.models.model import ModelInfo
from yolocli.models.network import Network, to_input
from yolocli.pictures import read_picture
from yolocli.result import Candidates
from yolocli.video.frame import Frame

EXAMPLES = 12  # pictures of a new class that are shown to the old network
MAX_PICTURES = 200
MIN_LIKENESS = 0.15  # the mean score that an old class must give a new one's objects, to be its start


def with_classes(architecture: L.Architecture, classes: int) -> L.Architecture:
    layers = list(architecture.layers)
    for row, layer in enumerate(layers):
        if isinstance(layer, L.Head):
            head, before = replace(layer, classes=classes), layers[row - 1]
            if not isinstance(before, L.Conv | L.Connected) or before.norm:
                raise YoloError("This network has no plain prediction layer before its head, so it cannot be trained.")
            layers[row - 1 : row + 1] = replace(before, filters=head.outputs), head
    return replace(architecture, layers=tuple(layers))


@torch.no_grad()
def likeliest_classes(network: Network, info: ModelInfo, dataset: Dataset) -> dict[int, int]:
    """For each class of the data, the network's own of that name, or else the one that it takes the objects for."""
    named = {
        new: old for new, name in enumerate(dataset.classes) if (old := find_class(name, info.classes)) is not None
    }
    totals, shown = np.zeros((len(dataset.classes), len(info.classes))), np.zeros(len(dataset.classes))
    shown[list(named)] = EXAMPLES
    wanted = (sample for sample in dataset.samples if (shown[sample.class_ids] < EXAMPLES).any())
    for sample, _ in zip(wanted, range(MAX_PICTURES), strict=False):
        picture, placement = Frame(Frame.wrap(read_picture(sample.path))).as_input(info.framing)
        boxes, all_scores = network(to_input(torch.tensor(picture)[None]))
        found = Candidates(boxes[0].numpy(), all_scores[0].numpy(), placement)
        on_object = iou(sample.boxes[:, None], found.in_source(found.boxes, sample.size)[None]) > 0.5
        for class_id in set(sample.class_ids.tolist()):
            scores = [found.scores[rows].max(0, initial=0) for rows in on_object[sample.class_ids == class_id]]
            totals[class_id] += np.mean(scores, axis=0)
            shown[class_id] += 1
    likeness = totals / shown.clip(min=1)[:, None]
    return {new: int(row.argmax()) for new, row in enumerate(likeness) if row.max() > MIN_LIKENESS} | named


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
            old_rest, new_rest = (
                ~torch.isin(torch.arange(len(t)), s) for t, s in ((source, old_slots), (target, new_slots))
            )
            target[new_rest] = source[old_rest]
            target[new_slots[:, list(classes)]] = source[old_slots[:, list(classes.values())]]


@torch.no_grad()
def transfer_trunk(classifier: Network, detector: Network) -> None:
    """Copy the convolutions that were pretrained."""
    trained = classifier.blocks()[:-1]
    if [block.spec for block in trained] != [block.spec for block in detector.blocks()[: len(trained)]]:
        raise YoloError("The --trunk was pretrained for another network. Give the same --model as for --pretrain.")
    for source, target in zip(trained, detector.blocks(), strict=False):
        target.load_state_dict(source.state_dict())
