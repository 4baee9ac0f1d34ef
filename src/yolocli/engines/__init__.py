"""Engines run a network. They know nothing of heads, and the rest of the program knows nothing of them."""

import os
import re
from collections.abc import Callable
from typing import Protocol

import numpy as np

from yolocli.errors import YoloError
from yolocli.machine import has_nvidia_driver
from yolocli.models.model import Model
from yolocli.models.onnx import OnnxModel

# From [H, W, 3] RGB bytes to boxes [N, 4] in input pixels and scores [N, classes]. Any thread may call it.
Runner = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

ENGINES = ("auto", "openvino", "torch", "onnxruntime")
PRECISIONS = ("auto", "float32")


class Engine(Protocol):
    name: str  # such as "OpenVINO int8"
    device: str  # such as "CPU"
    lanes: int  # how many pictures are best in flight at once

    def runner(self, size: tuple[int, int] | None, parallel: bool) -> Runner:
        """For pictures of one size, or of any: `lanes` at a time if `parallel`, else each as soon as can be."""


def choose_device(device: str) -> str:
    """`cpu` or `cuda:N`, checked to exist."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise YoloError(f"Unknown device '{device}'. Use auto, cpu, cuda or cuda:N.")
    if device == "cpu":
        return device
    gpus, reason = 0, "no NVIDIA driver is installed"
    if has_nvidia_driver():
        import torch

        gpus = torch.cuda.device_count()
        reason = f"torch sees {gpus} GPUs" if torch.version.cuda else "this build of torch has no CUDA"
    if device == "auto":
        return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % gpus}" if gpus else "cpu"  # torchrun numbers processes
    if int(device.partition(":")[2] or 0) >= gpus:
        raise YoloError(f"Device '{device}' is not available: {reason}. Use --device cpu.")
    return device if ":" in device else choose_device("auto")


def is_installed(package: str) -> bool:
    from importlib.metadata import distributions

    return any(distributions(name=package))


def open_engine(model: Model, device: str, engine: str, precision: str) -> Engine:
    for kind, value, choices in (("engine", engine, ENGINES), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise YoloError(f"Unknown {kind} '{value}'. Use {', '.join(choices)}.")
    is_onnx, exact = isinstance(model, OnnxModel), precision == "float32"
    cpu_only = engine == "openvino" or (is_onnx and engine == "auto" and not is_installed("onnxruntime-gpu"))
    device = choose_device("cpu" if cpu_only and device == "auto" else device)
    if engine == "auto":
        engine = "openvino" if device == "cpu" else "onnxruntime" if is_onnx else "torch"

    if engine == "openvino":
        if device != "cpu":
            raise YoloError(f"OpenVINO does not run on '{device}'. Leave out --engine, or use --device cpu.")
        from yolocli.engines.openvino import OpenVinoEngine

        return OpenVinoEngine(model, exact)
    if engine == "onnxruntime":
        if not isinstance(model, OnnxModel):
            raise YoloError("ONNX Runtime runs only .onnx files. Make one with `yolo export`, or leave out --engine.")
        from yolocli.engines.onnxruntime import OnnxRuntimeEngine

        return OnnxRuntimeEngine(model, device)
    if device == "cpu":
        from yolocli.engines.torch import TorchEngine

        return TorchEngine(model)
    from yolocli.engines.cuda import CudaEngine

    return CudaEngine(model, device, exact)
