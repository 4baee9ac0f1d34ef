"""ONNX Runtime, for ONNX files on CUDA."""

import os
from types import ModuleType

import numpy as np

from yolocli.base.errors import YoloError, install_advice, missing_extra
from yolocli.base.machine import allowed_cores
from yolocli.engines.base import Engine, HostRunner, Runner, blank_input
from yolocli.geometry.framing import Framing
from yolocli.models.formats.onnx import OnnxModel


class NoCudaError(YoloError):
    """ONNX Runtime is built without CUDA, or lacks its libraries."""


def import_onnxruntime(extra: str) -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError:
        raise missing_extra("This", "ONNX Runtime", extra) from None
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def as_images(picture: np.ndarray, dtype: type[np.floating] = np.float32) -> np.ndarray:
    """[H, W, 3] bytes as [1, 3, H, W] from 0 to 1."""
    return np.divide(picture.transpose(2, 0, 1)[None], 255, dtype=dtype, order="C")


class OnnxRuntimeEngine(Engine):
    name, precision = "ONNX Runtime", "as exported"

    def __init__(self, model: OnnxModel, framing: Framing, device: str) -> None:
        super().__init__(framing)
        on_gpu = device != "cpu"
        runtime = import_onnxruntime("onnx-cuda" if on_gpu else "onnx")
        provider = "CUDAExecutionProvider" if on_gpu else "CPUExecutionProvider"
        settings = {"device_id": int(device.partition(":")[2] or 0)} if on_gpu else {}
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # only fatal errors: it raises the others too
        options.intra_op_num_threads = allowed_cores()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the decoder needs the cores
        available = [(provider, settings)] if provider in runtime.get_available_providers() else None
        try:
            self.session = runtime.InferenceSession(model.source, options, available)
        except Exception as error:  # its errors share no base class
            raise model.cannot_run(self.name, error) from error
        if provider not in self.session.get_providers():  # it falls back on the CPU without a word
            raise NoCudaError(f"ONNX Runtime cannot use CUDA here. {install_advice('onnx-cuda')}, or use --device cpu.")
        self.model, self.device, self.lanes = model, device.upper(), 3 if on_gpu else 1
        picture = blank_input(framing)
        model.check(self.infer(picture), (picture.shape[1], picture.shape[0]))

    def infer(self, picture: np.ndarray) -> list[np.ndarray]:
        port = self.session.get_inputs()[0]
        images = as_images(picture, np.float16 if port.type == "tensor(float16)" else np.float32)
        try:
            return list(self.session.run(None, {port.name: images}))
        except Exception as error:
            raise self.model.cannot_run(self.name, error) from error

    def make_runner(self, shape: tuple[int, int] | None, parallel: bool) -> Runner:
        def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.model.decode(self.infer(picture), (picture.shape[1], picture.shape[0]))

        return HostRunner(self.framing, run)
