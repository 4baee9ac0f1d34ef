"""The network that a new run starts from."""

import logging
from dataclasses import replace

import torch

from yolocli.data.dataset import Dataset
from yolocli.errors import YoloError
from yolocli.models import bundled, papers
from yolocli.models.catalog import CATALOG
from yolocli.models.layers import Architecture, YoloV1
from yolocli.models.loading import open_model
from yolocli.models.model import ModelInfo
from yolocli.models.network import Network
from yolocli.sizes import Framing
from yolocli.training.anchors import with_clustered_anchors
from yolocli.training.settings import Settings
from yolocli.training.transfer import likeliest_classes, transfer, transfer_trunk, with_classes

log = logging.getLogger("yolocli")


def new_table(settings: Settings, classes: int) -> Architecture:
    if settings.model not in CATALOG:
        raise YoloError("A network that starts anew needs a name from `yolo models` as --model, not a file.")
    if settings.backbone:
        if settings.model != "standard":
            raise YoloError("--backbone starts a new standard model. Leave out --fast and --model.")
        return bundled.standard(classes, settings.backbone)
    table = CATALOG[settings.model].table
    shape = {name: value for name, value in (("side", settings.side), ("boxes", settings.boxes)) if value}
    if (shape or settings.pretrain or settings.trunk) and not isinstance(table(classes).heads[0], YoloV1):
        raise YoloError("--side, --boxes, --pretrain and --trunk are for YOLOv1. Add --model yolov1-paper.")
    return papers.classifier(table(classes), classes) if settings.pretrain else table(classes, **shape)


def starting_point(settings: Settings, dataset: Dataset) -> tuple[Network, ModelInfo]:
    torch.manual_seed(settings.seed)
    if settings.fine_tunes:
        model = open_model(settings.model, settings.cfg, settings.names)
        old = model.network()
        info = replace(
            model.info,
            architecture=with_classes(old.architecture, len(dataset.classes)),
            classes=dataset.classes,
            input_ranges=(),
        )
    else:
        table = new_table(settings, len(dataset.classes))
        info = CATALOG[settings.model].describe(table, dataset.classes)
        if settings.pretrain:
            info = replace(info, framing=Framing(table.size, "stretch", fixed=True))
    info = replace(info, framing=info.framing.resized(settings.imgsz))
    if not settings.fine_tunes or model.info.classes != dataset.classes:
        info = replace(info, architecture=with_clustered_anchors(info.architecture, dataset, info.framing))

    network = Network(info.architecture, pretrained=settings.backbone is not None and not settings.scratch)
    if settings.fine_tunes:
        transfer(old, network, likeliest_classes(old, model.info, dataset))
    elif settings.trunk:
        transfer_trunk(open_model(settings.trunk).network(), network)
    elif not settings.backbone:
        log.info("Starting %s from random weights.", settings.model)
    return network, info
