"""The network that a new run starts from."""

from dataclasses import replace

import torch

from yolocli.errors import YoloError
from yolocli.models import catalog
from yolocli.models.layers import Conv, Grid
from yolocli.models.network import Network
from yolocli.models.weights import ModelInfo, load_network, read_info
from yolocli.sizes import check_imgsz
from yolocli.training.settings import Settings

IMGSZ = {"standard": 448, "fast": 352}


def with_classes(old: Network, old_classes: tuple[str, ...], classes: tuple[str, ...]) -> Network:
    """The same network with prediction layers for `classes`. What it knew of any of them is kept."""
    layers = list(old.architecture.layers)
    predictions = [row - 1 for row, layer in enumerate(layers) if isinstance(layer, Grid)]
    for row in predictions:
        conv = layers[row]
        assert isinstance(conv, Conv)
        layers[row] = replace(conv, filters=4 + len(classes))
    new = Network(replace(old.architecture, layers=tuple(layers)))
    known = [name for name in classes if name in old_classes]
    old_rows, new_rows = ([0, 1, 2, 3] + [4 + names.index(name) for name in known] for names in (old_classes, classes))
    state, fresh = old.state_dict(), new.state_dict()
    for key in (f"layers.{row}.conv.{part}" for row in predictions for part in ("weight", "bias")):
        fresh[key][new_rows] = state[key][old_rows]
        state[key] = fresh[key]
    new.load_state_dict(state)
    return new


def starting_point(settings: Settings, classes: tuple[str, ...]) -> tuple[Network, ModelInfo]:
    torch.manual_seed(settings.seed)
    if settings.backbone:
        if settings.model != "standard" or settings.scratch:
            raise YoloError("--backbone starts a new standard model. Leave out --fast, --model and --scratch.")
        network = Network(catalog.standard(len(classes), settings.backbone), pretrained=True)
        imgsz = IMGSZ["standard"]
    elif settings.scratch:
        if settings.model not in catalog.BUNDLED:
            raise YoloError("--scratch takes the name of a network, not a file. Use --fast or --model standard.")
        table = catalog.fast if settings.model == "fast" else catalog.standard
        network, imgsz = Network(table(len(classes))), IMGSZ[settings.model]
    else:
        path = catalog.locate(settings.model)
        info = read_info(path)
        network, imgsz = with_classes(load_network(path), info.classes, classes), info.imgsz
    return network, ModelInfo(network.architecture, classes, check_imgsz(settings.imgsz or imgsz))
