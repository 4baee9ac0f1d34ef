"""Bringing each class's scores to the model's threshold.

How high a class scores depends on how long it was trained and on how many pictures, so no threshold suits all. The
cure is a shift of the class's logit, which goes into the bias of the prediction layers: it changes no ranking within
the class, and nothing that runs the model knows of it.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from yolocli.data.dataset import Dataset
from yolocli.evaluation.run import EVAL_CONF
from yolocli.evaluation.voc import ranked
from yolocli.geometry.detections import Detections
from yolocli.geometry.scores import sigmoid
from yolocli.models.network import Network

FALSE_BOX = 0.6  # what one costs, where a found object gains 1
BLUR = 0.3  # in logits: on other pictures, such boxes would score a little more or less
STEP = 0.05  # in logits


def logit(scores: ArrayLike) -> np.ndarray:
    clipped = np.clip(np.asarray(scores, float), 1e-9, 1 - 1e-9)
    return np.log(clipped / (1 - clipped))


def best_thresholds(
    dataset: Dataset, results: Sequence[Detections], expected: np.ndarray, highest: np.ndarray, doubt: float
) -> np.ndarray:
    """For each class, the threshold up to `highest` that gains most on these pictures.

    It leaves the `expected` one only to gain more than `doubt` objects for each logit, so one or two odd boxes
    do not move it far, and a class without detections stays there.
    """
    scores, class_ids, hits = ranked(dataset, results)
    logits, gains = logit(scores), np.where(hits, 1, -FALSE_BOX)
    thresholds = []
    for class_id, (centre, top) in enumerate(zip(logit(expected), logit(highest), strict=True)):
        choices = np.append(centre, np.arange(float(logit(EVAL_CONF)), top, STEP))
        own = class_ids == class_id
        gain = sigmoid((logits[own] - choices[:, None]) / BLUR) @ gains[own]
        thresholds.append(choices[np.argmax(gain - doubt * abs(choices - centre))])
    return sigmoid(thresholds)


def shifted_detections(found: Detections, shifts: np.ndarray) -> Detections:
    """What the network would have found with these shifts."""
    scores = sigmoid(logit(found.scores) + shifts[found.class_ids])
    return replace(found, scores=scores)[np.argsort(-scores, kind="stable")]


@torch.no_grad()
def shift_scores(network: Network, shifts: Sequence[float]) -> None:
    """Add to each class's logit, in a network with grid heads."""
    for row, block in network.predictors.items():
        if shifts and (bias := block.conv.bias) is not None:
            bias[network.heads[row].class_slots()[0]] += bias.new_tensor(shifts)


def shifted_network(network: Network, shifts: Sequence[float]) -> Network:
    if any(shifts):
        network = copy.deepcopy(network)
        shift_scores(network, shifts)
    return network
