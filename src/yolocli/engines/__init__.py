"""Engines run a network. They know nothing of heads, and the rest of the program knows nothing of them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from yolocli.errors import YoloError
from yolocli.machine import has_nvidia_driver

# From [H, W, 3] RGB bytes to boxes [N, 4] in input pixels and scores [N, classes]. Any thread may call it.
Runner = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

ENGINES = ("auto", "openvino", "torch")
PRECISIONS = ("auto", "float32")


class Engine(Protocol):
    name: str  # such as "OpenVINO int8"
    device: str  # such as "CPU"
    lanes: int  # how many pictures are best in flight at once

    def runner(self, size: tuple[int, int] | None, parallel: bool) -> Runner:
        """For pictures of one size, or of any: `lanes` at a time if `parallel`, else each as soon as can be."""


def choose_device(device: str) -> str:
    """Turn `auto` into `cuda` or `cpu`, and check that any other device exists."""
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
        return "cuda" if gpus else "cpu"
    if int(device.partition(":")[2] or 0) >= gpus:
        raise YoloError(f"Device '{device}' is not available: {reason}. Use --device cpu.")
    return device


def open_engine(weights: Path, device: str, engine: str, precision: str) -> Engine:
    for kind, value, choices in (("engine", engine, ENGINES), ("precision", precision, PRECISIONS)):
        if value not in choices:
            raise YoloError(f"Unknown {kind} '{value}'. Use {', '.join(choices)}.")
    device = choose_device("cpu" if (engine, device) == ("openvino", "auto") else device)
    if device == "cpu" and engine != "torch":
        from yolocli.engines.openvino import OpenVinoEngine

        return OpenVinoEngine(weights, exact=precision == "float32")
    if engine == "openvino":
        raise YoloError(f"OpenVINO does not run on '{device}'. Leave out --engine, or use --device cpu.")
    if device == "cpu":
        from yolocli.engines.torch import TorchEngine

        return TorchEngine(weights)
    from yolocli.engines.cuda import CudaEngine

    return CudaEngine(weights, device, exact=precision == "float32")
