"""Weights files: safetensors whose metadata describes the model. Opening one never runs its code."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open

from yolocli.base.errors import YoloError, writing
from yolocli.base.files import write_atomically
from yolocli.geometry.framing import Framing
from yolocli.models.layers import Architecture, Weighted
from yolocli.models.limits import MAX_LAYERS, OverLimitError, check_last_row, count_weights
from yolocli.models.model import Model, ModelInfo
from yolocli.models.shapes import require, trace

if TYPE_CHECKING:
    from torch import Tensor

    from yolocli.models.network import Network

FORMAT_VERSION = 1
MAX_DESCRIPTION = 2_000_000  # characters
SPARE_WEIGHTS = 60_000_000  # timm builds a backbone's classifier before it drops it


def read_metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise YoloError(f"{path} is not a weights file ({error}). Use one written by `yolo train`.") from error
    version = metadata.get("yolocli_format")
    if version is None:
        raise YoloError(f"{path} does not describe a yolocli model. Use a file written by `yolo train`.")
    if version != str(FORMAT_VERSION):
        raise YoloError(f"{path} has format {version}, and this release reads {FORMAT_VERSION}. Upgrade yolocli.")
    return metadata


def misfit(path: Path) -> YoloError:
    return YoloError(f"The weights in {path} do not fit its description. Copy the file again.")


def check_info(info: ModelInfo, path: Path) -> None:
    """Raises ValueError if the description makes no sense, and OverLimitError if the network is too large."""
    architecture, framing = info.architecture, info.framing
    framing.check(path)
    replace(framing, size=architecture.size).check(path)
    if len(architecture.layers) > MAX_LAYERS:
        raise OverLimitError(f"{len(architecture.layers):,} layers, over the limit of {MAX_LAYERS:,}")
    for layer in architecture.layers:
        sizes = [getattr(layer, name, 1) for name in ("filters", "size", "stride", "groups", "scale", "classes")]
        require(all(type(number) is int and number > 0 for number in sizes), "a layer's size is impossible")
    require(all(isinstance(name, str) for name in info.classes), "a class has no name")
    require(all(head.classes == len(info.classes) for head in architecture.heads), "its classes are miscounted")
    weighted = sum(isinstance(layer, Weighted) for layer in architecture.layers)
    require(len(info.input_ranges) in (0, weighted), "its ranges are miscounted")
    for size in (framing.place(framing.size).size, architecture.size):
        rows = trace(replace(architecture, size=size))
        for count in range(1, len(rows) + 1):
            check_last_row(rows[:count], size)
    if sum(map(count_weights, rows)) > path.stat().st_size:  # each takes at least a byte
        raise misfit(path)


def read_info(path: Path) -> ModelInfo:
    """The description alone. This does not import torch."""
    metadata = read_metadata(path)
    if len(metadata.get("model", "")) > MAX_DESCRIPTION:
        raise YoloError(f"{path} has a description of over 2 MB, the limit. Use a file written by `yolo train`.")
    try:
        saved = json.loads(metadata["model"])
        info = ModelInfo(
            Architecture.from_dict(saved["architecture"]),
            tuple(saved["classes"]),
            Framing.from_dict(saved["framing"]),
            float(saved["conf"]),
            tuple((float(low), float(high)) for low, high in saved["input_ranges"]),
        )
        check_info(info, path)
    except OverLimitError as error:
        raise YoloError(f"{path} describes {error}. Use a smaller model.") from None
    except RecursionError:
        raise YoloError(f"{path} has a damaged description, nested too deeply. Copy the file again.") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise YoloError(f"{path} has a damaged description ({error!r:.80}). Copy the file again.") from error
    return info


def read_group(path: Path, group: str, framework: str) -> dict[str, Any]:
    """The tensors saved as `group/name`, by name."""
    with safe_open(path, framework) as file:
        keys = [key for key in file.offset_keys() if key.startswith(f"{group}/")]
        return {key.removeprefix(f"{group}/"): file.get_tensor(key) for key in keys}


def read_tensors(path: Path, group: str) -> dict[str, Tensor]:
    return read_group(path, group, "pt")


def read_arrays(path: Path, group: str) -> dict[str, np.ndarray]:
    """This does not import torch."""
    return read_group(path, group, "numpy")


@contextmanager
def no_more_weights_than(path: Path) -> Iterator[None]:
    """Stops this thread from building a network far larger than the file. Only timm knows a backbone's size."""
    from torch.nn.modules.module import register_module_parameter_registration_hook

    left, thread = path.stat().st_size + SPARE_WEIGHTS, threading.current_thread()

    def count(module: object, name: str, parameter: Tensor) -> None:
        nonlocal left
        if threading.current_thread() is thread:
            left -= parameter.numel()
            if left < 0:
                raise misfit(path)

    with register_module_parameter_registration_hook(count):
        yield


def load_network(path: Path) -> Network:
    from yolocli.models.network import Network

    try:
        with no_more_weights_than(path):
            network = Network(read_info(path).architecture)
        network.load_state_dict(read_tensors(path, "model"))
    except (RuntimeError, LookupError, TypeError, ValueError) as error:
        raise misfit(path) from error
    return network.eval()


def open_weights(path: Path, name: str) -> Model:
    return Model(name, read_info(path), path, lambda: load_network(path))


def check_finite(tensors: dict[str, Tensor], path: Path) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise YoloError(f"The weights are no longer finite, so {path} is left as it was. Train with a lower --lr.")


def save(path: Path, info: ModelInfo, groups: dict[str, dict[str, Tensor]], **notes: str) -> None:
    """Write the `model` group of tensors, and any others that a checkpoint needs."""
    import safetensors.torch

    tensors = {
        f"{group}/{name}": tensor.detach().cpu().contiguous()
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    check_finite(tensors, path)
    description = json.dumps(asdict(info) | {"architecture": info.architecture.to_dict()})
    metadata = {"yolocli_format": str(FORMAT_VERSION), "model": description, **notes}
    with writing(path):
        write_atomically(path, safetensors.torch.save(tensors, metadata))


def compact(network: Network) -> dict[str, Tensor]:
    """The state with kernels in half precision. Batch norm keeps 32 bits: its variances can be tiny."""
    return {
        name: value.half() if value.ndim > 1 and name.endswith("weight") else value
        for name, value in network.state_dict().items()
    }
