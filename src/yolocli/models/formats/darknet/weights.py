"""A .weights file: a short header, then every layer's float32 numbers with nothing to say where one ends."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from yolocli.base.errors import YoloError
from yolocli.models import layers as L
from yolocli.models.model import Model, ModelInfo
from yolocli.models.shapes import Row, trace

if TYPE_CHECKING:
    from yolocli.models.network import Network


class Header(NamedTuple):
    length: int
    transposed: bool  # connected layers are stored as [inputs, outputs]


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        major, minor = struct.unpack("<2I", file.read(8).ljust(8, b"\0"))
    if max(major, minor) > 1000:  # 2015's files begin with floats
        return Header(16, transposed=True)
    return Header(20 if 10 * major + minor >= 2 else 16, transposed=False)


def stored(row: Row) -> Iterator[tuple[str, tuple[int, ...]]]:
    """A layer's tensors in the file's order, under our names for them."""
    layer, source, output = row
    if isinstance(layer, L.Local):
        yield "conv.bias", output
        yield "conv.weight", (output.height * output.width, layer.filters, source.channels * layer.size**2)
    elif isinstance(layer, L.Conv | L.Connected):
        norm = [(f"norm.{name}", (layer.filters,)) for name in ("weight", "running_mean", "running_var") if layer.norm]
        yield "norm.bias" if layer.norm else "conv.bias", (layer.filters,)
        if isinstance(layer, L.Conv):
            yield from norm
            yield "conv.weight", (layer.filters, source.channels // layer.groups, layer.size, layer.size)
        else:
            yield "conv.weight", (layer.filters, source.values)
            yield from norm


def count_floats(architecture: L.Architecture) -> int:
    return sum(math.prod(shape) for row in trace(architecture) for _, shape in stored(row))


def load(path: Path, architecture: L.Architecture) -> Network:
    import torch

    from yolocli.models.network import Network

    header, network = read_header(path), Network(architecture).eval()
    with path.open("rb") as file, torch.no_grad():
        file.seek(header.length)
        for row, module in zip(network.rows, network.layers, strict=True):
            state = module.state_dict()
            for name, shape in stored(row):
                values = torch.from_numpy(np.fromfile(file, "<f4", math.prod(shape)))
                if not values.isfinite().all():
                    raise YoloError(
                        f"{path} holds numbers that are not finite. Use weights from before training diverged."
                    )
                state[name].copy_(
                    values.view(shape[::-1]).T if header.transposed and len(shape) == 2 else values.view(shape)
                )
            if isinstance(norm := getattr(module, "norm", None), torch.nn.BatchNorm2d):
                # Darknet divides by sqrt(variance) + 1e-6, and torch by sqrt(variance + eps).
                variance = state["norm.running_var"]
                norm.weight.mul_((variance + norm.eps).sqrt() / (variance.sqrt() + 1e-6))
    return network


def darknet_model(name: str, info: ModelInfo, path: Path) -> Model:
    """Darknet itself loads a file of any length, and gives nonsense if it is wrong."""
    size, expected = path.stat().st_size, read_header(path).length + 4 * count_floats(info.architecture)
    if size != expected:
        raise YoloError(
            f"{path} is too {'short' if size < expected else 'long'} for its cfg: {size:,} bytes, not {expected:,}. "
            "Give the cfg that it was trained with as --cfg, or copy it again."
        )
    return Model(name, info, path, lambda: load(path, info.architecture))
