"""OpenVINO on the CPU. A model is prepared once and cached, so later runs never import torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from yolocli.base.errors import YoloError
from yolocli.base.machine import allowed_cores, processor_fact, processor_name
from yolocli.engines.base import Engine, HostRunner, Runner, blank_input
from yolocli.engines.openvino.core import compile_model, has_bfloat16, ov
from yolocli.engines.openvino.int8 import with_float_weights
from yolocli.engines.openvino.preparation import convert, prepare, runs_in_int8
from yolocli.engines.precision import note_step_down, works_here
from yolocli.geometry.framing import Framing
from yolocli.models.formats.onnx import OnnxModel
from yolocli.models.model import Model

__all__ = ["OpenVinoEngine", "compile_model", "convert", "has_bfloat16", "open_openvino"]

BFLOAT16 = "with floats in bfloat16"
FIRST_USE = threading.Lock()
MAX_BATCH, MAX_FRAMES = 4, 8  # in one lane, and in all: each holds a whole decoded frame


class OpenVinoEngine(Engine):
    name = "OpenVINO"
    batch_pixels = 1920 * 1080  # beside the work on so many, handing them over costs nothing

    def __init__(self, model: Model, framing: Framing, graph: ov.Model, precision: str) -> None:
        super().__init__(framing)
        self.onnx = model if isinstance(model, OnnxModel) else None
        self.graph, self.precision = graph, precision
        self.bfloat16 = precision == BFLOAT16
        self.dequantise = precision == "float32" and bool(self.onnx and self.onnx.quantised)
        self.lanes = allowed_cores()
        if precision == "int8" and model.info.input_ranges:
            # So quick that handing single frames between threads would cost a twentieth.
            self.batch = min(max(MAX_FRAMES // self.lanes, 1), MAX_BATCH)
        self.device = f"CPU ({self.lanes} core{'s' * (self.lanes > 1)})"

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Another's graph may fail at a size that it claims to take."""
        try:
            yield
        except RuntimeError as error:
            if self.onnx:
                raise self.onnx.cannot_run(self.name, error) from error
            raise

    def make_runner(self, shape: tuple[int, int] | None, parallel: bool) -> Runner:
        width, height = shape or (-1, -1)
        streams = self.lanes if parallel else 1
        with self.explaining_errors():
            compiled = compile_model(self.graph, [1, height, width, 3], streams, self.bfloat16, self.dequantise)
        mine = threading.local()

        def infer(picture: np.ndarray) -> tuple[np.ndarray, ...]:
            if not hasattr(mine, "request"):
                mine.request = compiled.create_infer_request()
            with self.explaining_errors():
                return tuple(mine.request.infer(picture[None], share_inputs=True).to_tuple())

        def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            outputs = infer(picture)
            if self.onnx:
                return self.onnx.decode(outputs, (picture.shape[1], picture.shape[0]))
            return outputs[0][0], outputs[1][0]

        # OpenVINO's bindings set up their statics on first use, and deadlock on the GIL if two threads do at once.
        with FIRST_USE:
            picture = blank_input(self.framing, shape)
            outputs = infer(picture)
        if self.onnx:
            self.onnx.check(outputs, (picture.shape[1], picture.shape[0]))
        return HostRunner(self.framing, run)


def fastest_precision(model: Model) -> str:
    if not isinstance(model, OnnxModel):
        return "int8" if runs_in_int8(model) else "float32"
    return BFLOAT16 if not model.ours and has_bfloat16() else "as exported"  # as in Ultralytics itself


def open_openvino(model: Model, framing: Framing, precision: str) -> OpenVinoEngine:
    """In the fastest precision that works here. int8 has given random results on Apple silicon."""
    chosen = fastest_precision(model) if precision == "auto" else precision
    engine = OpenVinoEngine(model, framing, prepare(model, int8=chosen == "int8"), chosen)
    if chosen == "float32" or (chosen == "as exported" and not (engine.onnx and engine.onnx.quantised)):
        return engine

    def reference() -> Engine:
        # It rounds as int8 does, so that only the machine's faults count, and not what the model loses to rounding.
        return OpenVinoEngine(model, framing, with_float_weights(engine.graph), "float32")

    if works_here(engine, model, f"{processor_name()} {processor_fact('flags')} {ov.__version__}", reference):
        return engine
    if precision == "int8":
        raise YoloError(f"{engine} gives wrong results for {model.name} on this machine. Leave out --precision.")
    note_step_down(engine, model)
    return open_openvino(model, framing, "float32")
