"""From a model to its graph: converted, and quantised if it is to be."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from yolocli.base.errors import YoloError
from yolocli.engines.cache import cached
from yolocli.engines.openvino.core import CORE, ov
from yolocli.engines.openvino.int8 import quantise_channels, quantise_table
from yolocli.engines.openvino.outlines import from_bundled_outline, from_torch
from yolocli.engines.openvino.ranges import STANDARD_INT8, calibrated_ranges, is_standard
from yolocli.engines.openvino.rewrites import convolve_before_upsampling, taking_bytes, with_best_scores
from yolocli.geometry.framing import Framing
from yolocli.models.formats.onnx import OnnxModel
from yolocli.models.formats.weights import read_arrays
from yolocli.models.model import Model

if TYPE_CHECKING:
    from torch import nn


def convert(module: nn.Module) -> ov.Model:
    """Any module that takes [B, 3, H, W] RGB from 0 to 1, as a graph that takes [B, H, W, 3] bytes."""
    return taking_bytes(from_torch(module))


def table_graph(model: Model) -> ov.Model:
    fixed_size = model.info.framing.size if model.info.framing.fixed else None
    # Folding the norms in torch, in place, saves a copy of a large network's weights.
    graph = from_bundled_outline(model) or from_torch(model.network().fold_norms(), fixed_size)
    if not model.info.input_ranges:  # `fast` runs as exactly nine convolutions, each rounded as in training
        convolve_before_upsampling(graph)
    return with_best_scores(graph)


def kept(model: Model, kind: str, make: Callable[[], ov.Model]) -> ov.Model:
    """From the cache, if an earlier run has made it."""
    if model.file is None:
        return make()
    variant = f"{kind} {ov.__version__} {model.info.architecture}"  # a cfg is not part of its weights file
    with cached(model.file, variant, lambda folder: ov.save_model(make(), folder / "model.xml", False)) as folder:
        return CORE.read_model(folder / "model.xml")


def float_graph(model: Model) -> ov.Model:
    """From [B, 3, H, W] RGB from 0 to 1 to the model's outputs."""
    if not isinstance(model, OnnxModel):
        return kept(model, "float", lambda: table_graph(model))
    try:
        return CORE.read_model(model.source)
    except (RuntimeError, ov.frontend.OpConversionFailure, ov.frontend.GeneralFailure) as error:
        raise YoloError(f"OpenVINO cannot read {model.name}. Try --engine onnxruntime.") from error


def int8_graph(model: Model, framing: Framing, calibration: Sequence[Path]) -> ov.Model:
    """The same, by the model's own ranges if it has any, and otherwise by those of the `calibration` files."""
    if model.info.input_ranges:
        return kept(model, "int8", lambda: quantise_table(table_graph(model), model.info))
    if is_standard(model.file):
        return kept(model, "int8", lambda: quantise_channels(table_graph(model), read_arrays(STANDARD_INT8, "ranges")))
    graph = float_graph(model)
    return quantise_channels(graph, calibrated_ranges(model, graph, framing, calibration))
