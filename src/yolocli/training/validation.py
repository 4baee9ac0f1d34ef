"""Scoring a network during training as it will run for users, most of whom have a CPU."""

import copy
from typing import NamedTuple

import torch

from yolocli.data.dataset import Dataset
from yolocli.detector import Detector
from yolocli.evaluation.run import EVAL_CONF, detect_all, top_1_accuracy
from yolocli.evaluation.threshold import best_conf
from yolocli.evaluation.voc import voc_ap
from yolocli.models.formats import weights
from yolocli.models.model import Model, ModelInfo
from yolocli.models.network import Network


class Validation(NamedTuple):
    score: float  # mAP, or a classifier's top-1 accuracy
    conf: float  # the threshold that suits the network best


def as_released(network: Network, info: ModelInfo, device: torch.device) -> Detector:
    """With the float16 kernels of a saved model, and in the precision that OpenVINO would run it in.

    torch stands in for OpenVINO, which would take seconds to convert each new set of weights.
    """
    rounded = copy.deepcopy(network).cpu().eval()
    rounded.load_state_dict(weights.compact(network))
    model = Model("the model in training", info, None, lambda: rounded)
    precision = "int8" if info.input_ranges else "float32"
    return Detector(model, conf=EVAL_CONF, device=str(device), engine="torch", precision=precision)


def validate(detector: Detector, dataset: Dataset, is_classifier: bool) -> Validation:
    found = detect_all(detector, dataset)
    score = top_1_accuracy(dataset, found) if is_classifier else voc_ap(dataset, found).map
    return Validation(score, best_conf(dataset, found))
