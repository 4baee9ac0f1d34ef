"""Stand-ins for machines that the tests do not run on."""

import os
import sys
from pathlib import Path

import onnx
import pytest
import torch
from yolox_graphs import yolox

from yolocli import Detector, YoloError, engines
from yolocli.base import machine
from yolocli.engines import openvino, precision
from yolocli.geometry.framing import Framing
from yolocli.models import layers as L
from yolocli.models.formats import weights
from yolocli.models.model import ModelInfo
from yolocli.models.network import Network

QUICK = ("detect", "--sample", "--end", 0.1, "--no-save")


def test_a_gpu_that_is_counted_but_does_not_work(yolo, monkeypatch):
    def no_kernel(*size, device=None, ones=torch.ones, **more):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice")
        return ones(*size, device=device, **more)

    monkeypatch.setattr(engines, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    outcome = yolo(*QUICK, "--fast")
    assert outcome.code == 0
    assert all(words in outcome.err for words in ("Using the CPU", "no kernel image"))
    yolo(*QUICK, "--device", "cuda").refused("no kernel image", "--device cpu")


def test_onnx_runtime_without_cuda_goes_on_with_the_cpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("there is a CUDA device")
    monkeypatch.setattr(engines, "choose_device", lambda device: "cuda:0")
    onnx.save(yolox(classes=80), "m.onnx")
    assert Detector("m.onnx", engine="onnxruntime").engine.device == "CPU"
    with pytest.raises(YoloError, match="cannot use CUDA"):
        Detector("m.onnx", engine="onnxruntime", device="cuda")


@pytest.fixture
def broken_kernels(monkeypatch):
    """OpenVINO's boxes are nonsense in 8 and 16 bits. Gives the engines that were checked."""
    answer_of, checked = precision.answer_of, []

    def broken_answer(engine):
        checked.append(engine)
        answer = answer_of(engine)
        return answer if engine.precision == "float32" else answer._replace(boxes=answer.boxes[::-1])

    monkeypatch.setenv("YOLO_CACHE", "cache")
    for module in (precision, openvino):
        monkeypatch.setattr(module, "answer_of", broken_answer)
    return checked


def test_int8_that_fails_is_found_out_once_and_stepped_down_from(yolo, broken_kernels):
    network = Network(L.Architecture((L.Conv(5, 1, 16, activation="linear", norm=False), L.Grid(1))))
    info = ModelInfo(network.architecture, ("a",), Framing((128, 128)), input_ranges=((0, 1),))
    weights.save(Path("m.safetensors"), info, {"model": network.state_dict()})
    for _ in range(2):
        said = yolo(*QUICK, "--model", "m.safetensors", "--device", "cpu").err
        assert all(words in said for words in ("int8 gives wrong results", "OpenVINO float32"))
        assert len(broken_kernels) == 2  # the engine and its reference
    yolo(*QUICK, "--model", "m.safetensors", "--precision", "int8").refused("wrong results")


def test_standard_is_checked_by_the_answer_that_comes_with_it(broken_kernels):
    assert Detector(device="cpu").engine.precision == "float32"
    assert len(broken_kernels) == 1


def test_a_precision_that_cannot_be_compiled_is_stepped_down_from(monkeypatch):
    def no_kernel(*given):
        raise RuntimeError("object is not initialized")

    monkeypatch.setenv("YOLO_CACHE", "cache")
    monkeypatch.setattr(openvino, "compile_model", no_kernel)
    assert Detector("fast", device="cpu").engine.precision == "float32"


def test_bfloat16_that_fails_is_stepped_down_from(broken_kernels, monkeypatch):
    compile_model = openvino.compile_model
    monkeypatch.setattr(openvino, "has_bfloat16", lambda: True)
    monkeypatch.setattr(openvino, "compile_model", lambda *given: compile_model(*given[:3], bfloat16=False))
    onnx.save(yolox(classes=80), "m.onnx")
    assert Detector("m.onnx", device="cpu").engine.precision == "float32"


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a.slice/b.service", {"a.slice/cpu.max": "300000 100000", "a.slice/b.service/cpu.max": "max 1"}, 3),
        ("4:cpu,cpuacct:/docker/1f", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("4:cpu:/job", {"cpu/job/cpu.cfs_quota_us": "50000", "cpu/job/cpu.cfs_period_us": "100000"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_cpu_quotas(monkeypatch, own, files, cores):
    for name, text in (files | {"own": own}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    monkeypatch.setattr(machine, "CGROUPS", Path())
    monkeypatch.setattr(machine, "OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64))
    assert machine.allowed_cores() == cores
