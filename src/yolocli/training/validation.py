"""Scoring a network during training as it will run for users, most of whom have a CPU."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from yolocli.detector import Detector
from yolocli.evaluation.run import EVAL_CONF, detect_all, top_1_accuracy
from yolocli.evaluation.threshold import CONFS, Counts, at_threshold, best_conf
from yolocli.evaluation.voc import objects_to_find, voc_ap
from yolocli.geometry.detections import Detections
from yolocli.models.formats import weights
from yolocli.models.layers import Grid
from yolocli.models.model import Model, ModelInfo
from yolocli.models.network import Network
from yolocli.training.calibration import best_thresholds, logit, shifted_detections
from yolocli.training.training_data import TrainingData
from yolocli.training.transfer import examples

ENOUGH_FOR_CONF = 100  # objects; with fewer, the threshold is the lowest of `CONFS`
ENOUGH_FOR_CLASS = 20  # objects; with fewer, training pictures help to calibrate the class
EXAMPLES, MAX_EXAMPLES = 6, 48  # training pictures of such a class, and of all
NEW_CLASS_THRESHOLD = 0.14  # a class learnt from few pictures scores low on others, and does best about here
TRAINING_DOUBT, VALIDATION_DOUBT = 0.3, 1.0
NOISE_OBJECTS, MAX_NOISE = 2, 20.0


class Validation(NamedTuple):
    score: float  # mAP, or a classifier's top-1 accuracy
    noise: float  # the points of it that a couple of objects make
    conf: float  # the threshold to save
    shifts: list[float]  # of each class's logit, to save with it
    ap: dict[str, float]
    counts: dict[str, Counts]  # with those shifts, at that threshold


def as_released(network: Network, info: ModelInfo, device: torch.device) -> Detector:
    """With the float16 kernels of a saved model, and in the precision that OpenVINO would run it in.

    torch stands in for OpenVINO, which would take seconds to convert each new set of weights.
    """
    rounded = copy.deepcopy(network).cpu().eval()
    rounded.load_state_dict(weights.compact(network))
    model = Model("the model in training", info, None, lambda: rounded)
    precision = "int8" if info.input_ranges else "float32"
    return Detector(model, conf=EVAL_CONF, device=str(device), engine="torch", precision=precision)


def class_thresholds(
    detector: Detector, data: TrainingData, found: list[Detections], conf: float, new_classes: list[int]
) -> np.ndarray:
    """Where each class's raw scores part objects from the rest. Only a new class may need more than `conf`."""
    is_new = np.isin(np.arange(len(data.val.classes)), new_classes)
    expected = np.where(is_new, NEW_CLASS_THRESHOLD, conf)
    # Training pictures flatter a model, so they can only show that a class's scores are too low.
    scarce = np.flatnonzero(objects_to_find(data.val) < ENOUGH_FOR_CLASS).tolist()
    seen = replace(data.train, samples=examples(data.train, scarce, EXAMPLES, MAX_EXAMPLES))
    if seen.samples:
        expected = best_thresholds(seen, detect_all(detector, seen), expected, expected, TRAINING_DOUBT)
    return best_thresholds(data.val, found, expected, np.where(is_new, CONFS[-1], conf), VALIDATION_DOUBT)


def validate(detector: Detector, data: TrainingData, new_classes: list[int], is_classifier: bool) -> Validation:
    val, found = data.val, detect_all(detector, data.val)
    objects = int(objects_to_find(val).sum())
    noise = min(100 * NOISE_OBJECTS / max(objects, 1), MAX_NOISE)
    conf = best_conf(val, found) if objects >= ENOUGH_FOR_CONF else CONFS[0]
    if is_classifier:
        return Validation(top_1_accuracy(val, found), noise, conf, [], {}, {})

    accuracy, shifts = voc_ap(val, found), []
    thresholds = class_thresholds(detector, data, found, conf, new_classes)
    if isinstance(detector.model.info.architecture.heads[0], Grid):
        shifts = (logit(conf) - logit(thresholds)).round(3).tolist()
        found = [shifted_detections(detections, np.array(shifts)) for detections in found]
    else:  # the papers' scores are products, which no bias shifts, so the threshold comes to them
        conf = float(f"{np.median(thresholds[np.isin(val.classes, list(data.train.counts()))]):.2g}")
    return Validation(accuracy.map, noise, conf, shifts, accuracy.ap, at_threshold(val, found, conf))
