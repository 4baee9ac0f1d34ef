"""A model as an ONNX file, with its decoding inside and its description in the metadata."""

import json
import logging
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import torch

from yolocli.engines.onnxruntime import as_images, import_onnxruntime
from yolocli.geometry.framing import Framing
from yolocli.models.formats.hub.layouts import Scored
from yolocli.models.formats.onnx import OURS, OnnxModel
from yolocli.models.model import Model


def traced(model: Model, framing: Framing) -> onnx.ModelProto:
    network = model.network().fold_norms()
    width, height = framing.size
    free = None if framing.fixed else ({2: "height", 3: "width"},)
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        example = (torch.zeros(1, 3, height, width),)
        program = torch.onnx.export(
            network,
            example,
            input_names=["images"],
            output_names=["boxes", "scores"],
            dynamic_shapes=free,
            opset_version=18,
            verbose=False,
        )
    assert program
    graph = program.model_proto
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of this machine
    return graph


def to_onnx(model: Model, framing: Framing) -> onnx.ModelProto:
    """From `images` [1, 3, H, W] to `boxes` and `scores`. H and W are free unless the model needs one size."""
    from_hub = isinstance(model, OnnxModel) and isinstance(model.layout, Scored)
    graph = onnx.load(str(model.file)) if from_hub else traced(model, framing)
    description = {"classes": model.info.classes, "framing": asdict(framing), "conf": model.info.conf}
    onnx.helper.set_model_props(graph, {OURS: json.dumps(description)})
    return graph


def to_int8(graph: onnx.ModelProto, pictures: Sequence[np.ndarray]) -> onnx.ModelProto:
    """Quantise the table's full convolutions and connected layers, by their inputs' ranges on these pictures."""
    import_onnxruntime("onnx")
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    feeds = ({"images": as_images(picture)} for picture in pictures)

    class Reader(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    chosen = [
        node.name
        for node in graph.graph.node
        if node.op_type in ("Conv", "Gemm")
        and node.input[1].startswith("layers.")
        and not any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
    ]
    logging.disable(logging.WARNING)  # it advises on the root logger
    try:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "int8.onnx")
            # reduce_range keeps weights to 7 bits, which x86 without VNNI needs so that sums do not saturate.
            quantize_static(
                graph,
                output,
                Reader(),
                nodes_to_quantize=chosen,
                per_channel=True,
                reduce_range=True,
                activation_type=QuantType.QUInt8,
            )
            return onnx.load(output)
    finally:
        logging.disable(logging.NOTSET)
