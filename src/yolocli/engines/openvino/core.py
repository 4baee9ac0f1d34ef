"""OpenVINO itself, imported without its telemetry, and the settings that graphs are compiled with."""

import sys

from yolocli.base.machine import allowed_cores

# Importing OpenVINO reports to Intel, unless this module is missing: then it uses a stub that does nothing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
from openvino import opset13 as ops  # noqa: E402
from openvino import passes  # noqa: E402

__all__ = ["CORE", "compile_model", "has_bfloat16", "ops", "ov", "passes"]

# Each core installs a stack for signal handlers. Two that end out of order leave a freed one, and Ctrl-C crashes.
CORE = ov.Core()


def has_bfloat16() -> bool:
    return bool(CORE.get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16)


def compile_model(
    model: ov.Model, shape: list[int], streams: int, bfloat16: bool, dequantise: bool = False
) -> ov.CompiledModel:
    """For inputs of `shape`, in which -1 is any length. The cores are shared out among `streams` requests.

    With `dequantise`, a quantised graph is computed in floats.
    """
    model = model.clone()
    model.reshape(shape)
    settings = {
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": allowed_cores(),
        "ENABLE_HYPER_THREADING": streams > 1,
        "ENABLE_CPU_PINNING": False,  # the decoder and the encoder need the same cores
        "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",  # what follows the last convolutions stays in f32
    }
    if dequantise:
        settings["LP_TRANSFORMS_MODE"] = False
    return CORE.compile_model(model, "CPU", settings)
