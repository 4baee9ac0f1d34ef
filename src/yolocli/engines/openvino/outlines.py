"""A network's outline is its graph with an input in place of each tensor of weights.

Making one takes torch and several seconds. The bundled networks' outlines come with the package, so their files,
and those trained from them, run without either.
"""

import json
import tempfile
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from yolocli.base.errors import YoloError
from yolocli.engines.openvino.core import CORE, ops, ov
from yolocli.engines.openvino.rewrites import CONVOLUTIONS, fold_constants, fold_norms, nodes
from yolocli.models.catalog import BUNDLED
from yolocli.models.formats.weights import read_arrays
from yolocli.models.layers import Architecture
from yolocli.models.model import Model

if TYPE_CHECKING:
    from torch import Tensor, nn

FOLDER = Path(__file__).with_name("bundled")  # filled by tools/prepare_bundled.py
XML, CONSTANTS, TABLE = "outline.xml", "outline.bin", "table.json"  # in an outline's archive


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in module.state_dict().items() if tensor.is_floating_point()}


def trace(module: nn.Module, fixed_size: tuple[int, int] | None = None, any_length: tuple[str, ...] = ()) -> ov.Model:
    """The outline. Its first input is the images, and each other is named as in the module's state.

    Tensors whose names start with one of `any_length` may have any number of filters.
    """
    import torch

    state = weights_of(module.eval())

    class WeightsAsInputs(torch.nn.Module):
        def forward(self, images: torch.Tensor, *weights: torch.Tensor) -> object:
            return torch.func.functional_call(module, dict(zip(state, weights, strict=True)), (images,))

    width, height = fixed_size or (256, 192)  # torch would fix a side of 1 in any map, as it would a batch of 1
    examples = (torch.zeros(1 if fixed_size else 2, 3, height, width), *state.values())
    free_axes = [() if fixed_size else (0, 2, 3), *((0,) * name.startswith(any_length) for name in state)]
    free, shapes = torch.export.ShapesCollection(), []
    for example, axes in zip(examples, free_axes, strict=True):
        free[example] = dict.fromkeys(axes, torch.export.Dim.AUTO)
        shapes.append(ov.PartialShape([-1 if axis in axes else length for axis, length in enumerate(example.shape)]))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.export.export(WeightsAsInputs(), examples, dynamic_shapes=free)
        try:
            outline = ov.convert_model(program, input=shapes)
        except ov.frontend.OpConversionFailure as error:
            raise YoloError(
                "OpenVINO lacks an operation of this network. Run it with --engine torch, or train another --backbone."
            ) from error
    for port, name in zip(outline.get_parameters()[1:], state, strict=True):
        port.set_friendly_name(name)
    name_layers(outline)
    return outline


def name_layers(outline: ov.Model) -> None:
    """Each convolution and product is named after its weights, by which the ranges for int8 are looked up."""
    for layer in nodes(outline, *CONVOLUTIONS, "MatMul"):
        source = layer.input_value(1).get_node()
        while source.get_type_name() in ("Convert", "Reshape", "Transpose"):
            source = source.input_value(0).get_node()
        if source.get_type_name() == "Parameter":
            layer.set_friendly_name(source.get_friendly_name().removesuffix(".weight"))


def filled(outline: ov.Model, weights: Mapping[str, np.ndarray]) -> ov.Model:
    """The graph, from images alone. Raises KeyError or ValueError if the weights do not fit."""
    images, *ports = outline.get_parameters()
    for port in ports:
        values = np.ascontiguousarray(weights[port.get_friendly_name()], np.float32)
        if not port.get_partial_shape().compatible(ov.PartialShape(list(values.shape))):
            raise ValueError(port.get_friendly_name())
        port.output(0).replace(ops.constant(values, shared_memory=True).output(0))
    graph = ov.Model(outline.get_results(), [images])
    fold_constants(graph)
    fold_norms(graph)
    return graph


def from_torch(module: nn.Module, fixed_size: tuple[int, int] | None = None) -> ov.Model:
    return filled(trace(module, fixed_size), {name: tensor.numpy() for name, tensor in weights_of(module).items()})


def table_for_any_classes(architecture: Architecture) -> bytes:
    """The same for two networks that differ only in their number of classes."""
    table = architecture.to_dict()
    for before, layer in zip(table["layers"], table["layers"][1:], strict=False):
        if "classes" in layer:
            layer["classes"] = before["filters"] = None
    return json.dumps([table["backbone"], table["layers"]]).encode()


def outline_file(name: str) -> Path:
    return FOLDER / f"{name}.outline.zip"


def save_outline(model: Model, path: Path) -> None:
    network = model.network()
    predictors = tuple(f"{name}." for name, part in network.named_modules() if part in network.predictors.values())
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        ov.save_model(trace(network, any_length=predictors), Path(folder, XML), compress_to_fp16=False)
        for name in (XML, CONSTANTS):
            archive.write(Path(folder, name), name)
        archive.writestr(TABLE, table_for_any_classes(model.info.architecture))


def from_bundled_outline(model: Model) -> ov.Model | None:
    """None for another network. Also for weights that do not fit, of which torch will say what is wrong."""
    for name in BUNDLED:
        with zipfile.ZipFile(outline_file(name)) as archive:
            if model.file and archive.read(TABLE) == table_for_any_classes(model.info.architecture):
                outline = CORE.read_model(archive.read(XML), archive.read(CONSTANTS))
                try:
                    graph = filled(outline, read_arrays(model.file, "model"))
                except KeyError, RuntimeError, TypeError, ValueError:
                    return None
                return graph if graph.output(1).get_partial_shape()[2] == len(model.info.classes) else None
    return None
