"""OpenVINO on the CPU. A model is converted once and cached, so later runs never import torch."""

from __future__ import annotations

import sys
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from yolocli.engines import Runner
from yolocli.engines.cache import cached
from yolocli.machine import allowed_cores
from yolocli.models.weights import load_network, read_info

# Importing OpenVINO reports to Intel, unless this module is missing: then it uses a stub that does nothing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402

if TYPE_CHECKING:
    from torch import nn


def convert(module: nn.Module, example_size: tuple[int, int]) -> ov.Model:
    """A module that takes RGB from 0 to 1 becomes a graph that takes [B, H, W, 3] bytes of any size."""
    import torch

    with (
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
    ):  # the tracer warns of shapes that we keep free
        example = torch.zeros(1, 3, example_size[1], example_size[0])
        model = ov.convert_model(module.eval(), example_input=example, input=[-1, 3, -1, -1])
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255)
    return steps.build()


def compile_model(model: ov.Model, shape: list[int], streams: int) -> ov.CompiledModel:
    """For inputs of `shape`, in which -1 is any length. The cores are shared out among `streams` requests."""
    model = model.clone()
    model.reshape(shape)
    settings = {
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": allowed_cores(),
        "ENABLE_HYPER_THREADING": streams > 1,
        "ENABLE_CPU_PINNING": False,  # the decoder and the encoder need the same cores
        "INFERENCE_PRECISION_HINT": "f32",  # some CPUs default to 16 bits, too coarse for box coordinates
    }
    return ov.Core().compile_model(model, "CPU", settings)


class OpenVinoEngine:
    def __init__(self, weights: Path, exact: bool) -> None:
        info = read_info(weights)
        precision = "int8" if info.input_ranges and not exact else "float32"

        def build(folder: Path) -> None:
            from yolocli.models.quantise import quantise

            network = load_network(weights)
            if precision == "int8":
                quantise(network, info.input_ranges)
            ov.save_model(convert(network, (64, 64)), folder / "model.xml", compress_to_fp16=False)

        with cached(weights, f"{precision} {ov.__version__}", build) as folder:
            self.model = ov.Core().read_model((folder / "model.xml").read_bytes(), (folder / "model.bin").read_bytes())
        self.lanes = allowed_cores()
        self.name = f"OpenVINO {precision}"
        self.device = f"CPU ({self.lanes} core{'s' * (self.lanes > 1)})"

    def runner(self, size: tuple[int, int] | None, parallel: bool) -> Runner:
        width, height = size or (-1, -1)
        compiled = compile_model(self.model, [1, height, width, 3], self.lanes if parallel else 1)
        mine = threading.local()

        def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if not hasattr(mine, "request"):
                mine.request = compiled.create_infer_request()
            boxes, scores = mine.request.infer(picture[None], share_inputs=True).to_tuple()
            return boxes[0], scores[0]

        return run
