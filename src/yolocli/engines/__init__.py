"""Engines run a network. They know nothing of heads, and the rest of the program knows nothing of them."""

import logging
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from yolocli.base.errors import YoloError, install_advice
from yolocli.base.machine import has_nvidia_driver
from yolocli.engines.base import Engine
from yolocli.geometry.framing import Framing
from yolocli.models.formats.onnx import OnnxModel
from yolocli.models.model import Model

ENGINES = ("auto", "openvino", "torch", "onnxruntime")
PRECISIONS = ("auto", "float32", "int8")

log = logging.getLogger("yolocli")


def gpu_fault(device: str) -> str | None:
    """Why a GPU cannot be used, if so. torch also counts those that its kernels or the driver are not made for."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # they say at length what the error says
            ones = torch.ones(1, 1, 3, 3, device=device)
            torch.conv2d(ones, ones).item()  # cuDNN has its own list of GPUs
    except Exception as error:  # torch's start-up errors share no base class
        return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
    return None


def choose_device(device: str) -> str:
    """`cpu` or `cuda:N`, checked to work."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise YoloError(f"Unknown device '{device}'. Use auto, cpu, cuda or cuda:N.")
    if device == "cpu":
        return device
    gpus, reason = 0, "no NVIDIA driver is installed"
    if has_nvidia_driver():
        import torch

        gpus = torch.cuda.device_count()
        reason = f"torch sees {gpus} GPUs" if torch.version.cuda else "this build of torch has no CUDA"
    own = int(os.environ.get("LOCAL_RANK", 0)) % max(gpus, 1)  # torchrun numbers processes
    number = int(device.partition(":")[2] or own)
    if number < gpus:
        if not (fault := gpu_fault(f"cuda:{number}")):
            return f"cuda:{number}"
        reason = f"{fault}. A newer driver, or a build of torch for this GPU, may help"
        if device == "auto":
            log.warning("Using the CPU, as torch cannot use the GPU: %s.", reason)
    if device == "auto":
        return "cpu"
    raise YoloError(f"Device '{device}' is not available: {reason}. Use --device cpu.")


def is_installed(package: str) -> bool:
    from importlib.metadata import distributions

    return any(distributions(name=package))


def open_engine(
    model: Model, device: str, engine: str, precision: str, framing: Framing, calibration: Sequence[Path] = ()
) -> Engine:
    """`calibration` are the files that a model without ranges of its own is calibrated on, for int8."""
    for kind, value, choices in (("engine", engine, ENGINES), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise YoloError(f"Unknown {kind} '{value}'. Use {', '.join(choices)}.")
    is_onnx, exact = isinstance(model, OnnxModel), precision == "float32"
    simulates_int8 = engine == "torch" and precision == "int8"
    cpu_only = (
        engine == "openvino"
        or precision == "int8"
        or (is_onnx and engine == "auto" and not is_installed("onnxruntime-gpu"))
    )
    any_device = device == "auto"
    device = choose_device("cpu" if cpu_only and device == "auto" else device)
    if engine == "auto":
        engine = "openvino" if device == "cpu" else "onnxruntime" if is_onnx else "torch"
    if precision == "int8" and engine != "openvino" and not simulates_int8:
        raise YoloError("Only OpenVINO, on the CPU, runs int8. Leave out --precision, or --engine and --device.")
    if simulates_int8 and not model.info.input_ranges:
        raise YoloError(f"torch simulates int8 only for models like `fast`, and not {model.name}. Leave out --engine.")

    if engine == "openvino":
        if device != "cpu":
            raise YoloError(f"OpenVINO does not run on '{device}'. Leave out --engine, or use --device cpu.")
        from yolocli.engines.openvino import open_openvino

        return open_openvino(model, framing, precision, calibration)
    if engine == "onnxruntime":
        if not isinstance(model, OnnxModel):
            raise YoloError("ONNX Runtime runs only .onnx files. Make one with `yolo export`, or leave out --engine.")
        from yolocli.engines.onnxruntime import NoCudaError, OnnxRuntimeEngine

        try:
            return OnnxRuntimeEngine(model, framing, device)
        except NoCudaError:
            if not any_device:
                raise
        log.warning("Using the CPU, as ONNX Runtime cannot use CUDA here. %s.", install_advice("onnx-cuda"))
        return OnnxRuntimeEngine(model, framing, "cpu")
    if device == "cpu" or simulates_int8:
        from yolocli.engines.torch import TorchEngine

        return TorchEngine(model, framing, device, int8=simulates_int8)
    from yolocli.engines.cuda import open_cuda

    return open_cuda(model, framing, device, exact)
