"""OpenVINO on the CPU. A model is prepared once and cached, so later runs never import torch."""

import platform
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from yolocli.base.errors import YoloError
from yolocli.base.machine import allowed_cores, processor_fact, processor_name
from yolocli.engines.base import Engine, Runner, blank_input
from yolocli.engines.openvino.core import compile_model, has_bfloat16, ov
from yolocli.engines.openvino.int8 import with_float_weights
from yolocli.engines.openvino.preparation import convert, float_graph, int8_graph
from yolocli.engines.openvino.ranges import STANDARD_INT8, is_standard
from yolocli.engines.openvino.rewrites import taking_bytes
from yolocli.engines.openvino.runner import OpenVinoRunner, explaining_errors
from yolocli.engines.precision import Answer, answer_of, note_step_down, works_here
from yolocli.geometry.framing import Framing
from yolocli.models.bundled import BACKBONE
from yolocli.models.formats.onnx import OnnxModel
from yolocli.models.formats.weights import read_arrays
from yolocli.models.model import Model

__all__ = ["OpenVinoEngine", "compile_model", "convert", "has_bfloat16", "open_openvino"]

BFLOAT16, AS_EXPORTED = "with floats in bfloat16", "as exported"
FIRST_USE = threading.Lock()
MAX_BATCH, MAX_FRAMES = 4, 8  # in one lane, and in all: each holds a whole decoded frame


class OpenVinoEngine(Engine):
    name = "OpenVINO"
    batch_pixels = 1920 * 1080  # beside the work on so many, handing them over costs nothing

    def __init__(self, model: Model, framing: Framing, graph: ov.Model, precision: str) -> None:
        """`graph` takes bytes."""
        super().__init__(framing)
        self.onnx = model if isinstance(model, OnnxModel) else None
        self.graph, self.precision = graph, precision
        wholly_int8 = precision == "int8" and bool(model.info.input_ranges)
        self.bfloat16 = precision in (BFLOAT16, "int8") and not wholly_int8 and has_bfloat16()
        self.dequantise = precision == "float32" and is_quantised(model)
        self.lanes = allowed_cores()
        if wholly_int8:  # so quick that handing single frames between threads would cost a twentieth
            self.batch = min(max(MAX_FRAMES // self.lanes, 1), MAX_BATCH)
        self.device = f"CPU ({self.lanes} core{'s' * (self.lanes > 1)})"

    def make_runner(self, shape: tuple[int, int] | None, parallel: bool) -> Runner:
        width, height = shape or (-1, -1)
        streams = self.lanes if parallel else 1
        with explaining_errors(self.onnx):
            compiled = compile_model(self.graph, [1, height, width, 3], streams, self.bfloat16, self.dequantise)
        runner, picture = OpenVinoRunner(compiled, self.framing, self.onnx), blank_input(self.framing, shape)
        # OpenVINO's bindings set up their statics on first use, and deadlock on the GIL if two threads do at once.
        with FIRST_USE:
            outputs = runner.outputs(picture)
        if self.onnx:
            self.onnx.check(outputs, (picture.shape[1], picture.shape[0]))
        return runner


def is_quantised(model: Model) -> bool:
    return isinstance(model, OnnxModel) and model.quantised


def fastest_precision(model: Model) -> str:
    """Of those that are known to keep the accuracy of a model of its kind."""
    if isinstance(model, OnnxModel):
        return BFLOAT16 if not model.ours and has_bfloat16() else AS_EXPORTED  # as in Ultralytics itself
    on_x86 = platform.machine() in ("x86_64", "AMD64")  # elsewhere, mixing integer and float layers is untimed
    if model.info.input_ranges or (on_x86 and is_standard(model.file)):
        return "int8"
    return BFLOAT16 if model.info.architecture.backbone == BACKBONE and has_bfloat16() else "float32"


def answer_in_floats(model: Model, framing: Framing, graph: ov.Model) -> Answer:
    """It rounds as the graph does, so that only the machine's faults count, and not what a model loses to rounding."""
    return answer_of(OpenVinoEngine(model, framing, with_float_weights(graph), "float32"))


def open_openvino(model: Model, framing: Framing, precision: str, calibration: Sequence[Path] = ()) -> OpenVinoEngine:
    """In the fastest precision that works here. int8 has given random results on Apple silicon."""
    chosen = fastest_precision(model) if precision == "auto" else precision
    rounds = chosen == "int8" and not is_quantised(model)
    graph = taking_bytes(int8_graph(model, framing, calibration) if rounds else float_graph(model))
    engine = OpenVinoEngine(model, framing, graph, chosen)
    if chosen == "float32" or (chosen == AS_EXPORTED and not is_quantised(model)):
        return engine

    def expected() -> Answer:
        if chosen == "int8" and framing == model.info.framing and is_standard(model.file):
            return Answer(**read_arrays(STANDARD_INT8, "answer"))  # which spares a first run half a second
        return answer_in_floats(model, framing, graph)

    with suppress(RuntimeError):  # a CPU may lack a kernel. Any other cause will show again in float32.
        if works_here(engine, model, f"{processor_name()} {processor_fact('flags')} {ov.__version__}", expected):
            return engine
    if precision == "int8":
        raise YoloError(f"{engine} gives wrong results for {model.name} on this machine. Leave out --precision.")
    note_step_down(engine, model)
    return open_openvino(model, framing, "float32")
