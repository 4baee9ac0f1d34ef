"""From a model to the graph that is compiled: converted, quantised if it is to be, and taking bytes."""

from __future__ import annotations

import platform
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import safe_open

from yolocli.base.errors import YoloError
from yolocli.base.files import file_digest
from yolocli.engines.cache import cached
from yolocli.engines.openvino.core import CORE, ov
from yolocli.engines.openvino.int8 import quantise_channels, quantise_table
from yolocli.engines.openvino.outlines import FOLDER, from_bundled_outline, from_torch
from yolocli.engines.openvino.rewrites import convolve_before_upsampling, taking_bytes
from yolocli.models.formats.onnx import OnnxModel
from yolocli.models.formats.weights import read_arrays
from yolocli.models.model import Model

if TYPE_CHECKING:
    from torch import nn

STANDARD_RANGES = FOLDER / "standard.ranges.safetensors"


def convert(module: nn.Module) -> ov.Model:
    """Any module that takes [B, 3, H, W] RGB from 0 to 1, as a graph that takes [B, H, W, 3] bytes."""
    return taking_bytes(from_torch(module))


def is_standard(file: Path | None) -> bool:
    """Whether these are the very weights that the bundled ranges were measured with."""
    with safe_open(STANDARD_RANGES, "numpy") as ranges:
        measured = ranges.metadata()
    return bool(file and str(file.stat().st_size) == measured["size"] and file_digest(file) == measured["digest"])


def runs_in_int8(model: Model) -> bool:
    """By default. Only on x86 is `standard`'s mix of integer and float layers known to gain."""
    return bool(model.info.input_ranges) or (platform.machine() in ("x86_64", "AMD64") and is_standard(model.file))


def float_graph(model: Model) -> ov.Model:
    """From [B, 3, H, W] RGB from 0 to 1 to the model's outputs."""
    if isinstance(model, OnnxModel):
        try:
            return CORE.read_model(model.source)
        except (RuntimeError, ov.frontend.OpConversionFailure, ov.frontend.GeneralFailure) as error:
            raise YoloError(f"OpenVINO cannot read {model.name}. Try --engine onnxruntime.") from error
    fixed_size = model.info.framing.size if model.info.framing.fixed else None
    # Folding the norms in torch, in place, saves a copy of a large network's weights.
    graph = from_bundled_outline(model) or from_torch(model.network().fold_norms(), fixed_size)
    if not model.info.input_ranges:  # which are for the table's layers as they stand
        convolve_before_upsampling(graph)
    return graph


def prepare(model: Model, int8: bool) -> ov.Model:
    def made() -> ov.Model:
        graph = float_graph(model)
        if int8 and model.info.input_ranges:
            quantise_table(graph, model.info)
        elif int8:
            quantise_channels(graph, read_arrays(STANDARD_RANGES, "ranges"))
        return taking_bytes(graph)

    if model.file is None or isinstance(model, OnnxModel):
        return made()
    variant = f"{int8} {ov.__version__} {model.info.architecture}"  # a cfg is not part of its weights file
    with cached(model.file, variant, lambda folder: ov.save_model(made(), folder / "model.xml", False)) as folder:
        return CORE.read_model(folder / "model.xml")
