"""From a name or a path to a model."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from yolocli.base.downloads import fetch_any
from yolocli.base.errors import YoloError
from yolocli.geometry.class_names import COCO, read_names
from yolocli.models.catalog import ALIASES, BUNDLED, CATALOG, bundled_file, is_name, onnx_release
from yolocli.models.formats.darknet.files import open_darknet
from yolocli.models.formats.darknet.weights import darknet_model
from yolocli.models.formats.hub import NoClassesError, is_hub, no_hub_network, open_hub
from yolocli.models.formats.onnx import no_network, open_onnx
from yolocli.models.formats.weights import open_weights
from yolocli.models.layers import Weighted
from yolocli.models.model import Model

if TYPE_CHECKING:
    from yolocli.models.network import Network


def is_untrained(name: str) -> bool:
    return name in CATALOG and name not in BUNDLED and not CATALOG[name].releases


def random_model(name: str, int8: bool = False) -> Model:
    """Only for timing, on which neither the weights nor the ranges of int8 have an effect."""
    entry = CATALOG[name]
    described = entry.describe(entry.table(len(entry.classes)), entry.classes)
    if int8:
        layers = described.architecture.layers
        described = replace(described, input_ranges=tuple((-1, 4) for layer in layers if isinstance(layer, Weighted)))

    def network() -> Network:
        from yolocli.models.network import Network

        return Network(described.architecture).eval()

    return Model(name, described, None, network)


def require_network(model: str) -> None:
    """So that a model which cannot be trained is not downloaded first."""
    if onnx_release(model):
        raise no_network(model)
    if not is_name(model) and is_hub(model):
        raise no_hub_network(model)


def named_model(name: str) -> Model:
    if published := onnx_release(name):
        fetch_any([published.download], published.path)
        return open_onnx(published.path, COCO, ALIASES.get(name, name))
    entry = CATALOG[name]
    if name in BUNDLED:
        return open_weights(bundled_file(name), name)
    if not entry.releases:
        raise YoloError(
            f"{name} has no published weights. Train it with `yolo train DATA --model {name}`, or use "
            f"--model {'yolov1-tiny' if 'fast' in name else 'yolov1'} for the authors' later ones."
        )
    found = entry.releases[fetch_any([release.download for release in entry.releases], entry.releases[0].path)]
    return darknet_model(name, entry.describe(found.architecture, entry.classes), found.path)


def refuse_pickle(path: Path) -> YoloError:
    """Ultralytics' own `yolo export` is not suggested, as that command may be ours."""
    script = "import sys, ultralytics; ultralytics.YOLO(sys.argv[1]).export(format='onnx', dynamic=True)"
    return YoloError(
        f"{path} is a pickle, which runs code when it is opened. If it is an Ultralytics model that you trust, run "
        f'`python -c "{script}" {shlex.quote(str(path))}` where Ultralytics is installed, '
        f"and give --model {shlex.quote(str(path.with_suffix('.onnx')))}."
    )


def unknown_model(model: str) -> YoloError:
    remedy = "Use a name from `yolo models`, hf:OWNER/NAME, or a .safetensors, .weights or .onnx file."
    if model.lower().endswith(".pt"):
        remedy = "Ultralytics' models run once they are exported to ONNX. For 80 classes, use --model coco."
    elif re.fullmatch(r"[\w-]+/[\w-]+", model):
        remedy = f"If it is on the Hugging Face hub, write hf:{model}."
    return YoloError(f"Unknown model '{model}': there is no such name or file. {remedy}")


def open_model(
    model: str | Path,
    cfg: str | Path | None = None,
    names: str | Path | None = None,
    find: Sequence[str] | None = None,
) -> Model:
    """`find` become the classes of an open-vocabulary detector. Other models keep their own."""
    path = Path(model)
    kind = "name" if is_name(model) else "hub" if is_hub(model) else path.suffix.lower()
    if kind not in ("name", "hub") and path.is_dir():
        raise YoloError(
            f"The model '{model}' is a folder without Transformers' config.json. "
            "Give a file, such as a run's best.safetensors."
        )
    if kind not in ("name", "hub") and not path.is_file():
        raise unknown_model(str(model))
    if (cfg and kind not in (".weights", ".backup")) or (names and kind not in (".weights", ".backup", ".onnx")):
        raise YoloError(f"{model} describes itself. Leave out --cfg and --names, which are for Darknet's files.")
    if names and not Path(names).is_file():
        raise YoloError(f"There is no names file at {names}. Check the path.")
    classes = read_names(Path(names)) if names else None
    match kind:
        case "name":
            return named_model(str(model))
        case "hub":
            return open_hub(str(model), find)
        case ".weights" | ".backup":
            return open_darknet(path, cfg, classes)
        case ".onnx":
            return open_onnx(path, classes)
        case ".pt" | ".pth":
            raise refuse_pickle(path)
        case ".cfg":
            raise YoloError(f"{path} holds no weights. Give the .weights file as --model, and this as --cfg.")
    return open_weights(path, str(model))


def open_for_export(model: str, cfg: str | Path | None, names: str | Path | None, int8: bool) -> Model:
    """A hub model is exported as it was converted."""
    if int8 or is_name(model) or not is_hub(model):
        require_network(model)
    try:
        return open_model(model, cfg, names)
    except NoClassesError:
        raise YoloError(
            f"{model} finds things by name, which an ONNX file cannot do alone. "
            "Run `yolo label --find` and `yolo train`, and export the model that they make."
        ) from None
