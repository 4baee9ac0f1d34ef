import itertools
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
from media import SAMPLE, candidates, sample_picture
from yolox_graphs import yolox

from yolocli import Detector, YoloError
from yolocli.engines import openvino
from yolocli.engines.calibration import pictures_of
from yolocli.engines.openvino import ranges
from yolocli.engines.openvino.core import compile_model
from yolocli.engines.openvino.outlines import from_bundled_outline
from yolocli.engines.openvino.rewrites import taking_bytes
from yolocli.engines.precision import Answer, agree, answer_of
from yolocli.geometry.framing import Framing
from yolocli.media.frame import Frame
from yolocli.media.sources.opening import open_source
from yolocli.models.bundled import standard
from yolocli.models.catalog import BUNDLED, bundled_file
from yolocli.models.formats import weights
from yolocli.models.loading import open_model
from yolocli.models.network import Network, to_input
from yolocli.training.transfer import with_classes


@torch.no_grad()
def test_a_backbone_with_tensorflow_s_padding_converts():
    network = Network(standard(2, "tf_mobilenetv3_small_minimal_100")).train()
    picture = cv2.resize(sample_picture(), (160, 96))[None]
    for _ in range(30):  # with batch norm's first statistics, the picture would hardly reach the output
        network(to_input(torch.tensor(picture)))
    graph = openvino.convert(network.eval())
    boxes = compile_model(graph, list(picture.shape), streams=1, bfloat16=False)(picture)[0]
    np.testing.assert_allclose(boxes, network(to_input(torch.tensor(picture)))[0], atol=0.01)


def test_a_network_that_openvino_cannot_convert_is_refused():
    class Uncommon(torch.nn.Module):
        def forward(self, images):
            return images.digamma()

    with pytest.raises(YoloError, match="--engine torch"):
        openvino.convert(Uncommon())


@pytest.mark.parametrize("name", BUNDLED)
@torch.no_grad()
def test_a_bundled_outline_computes_what_torch_does_for_other_weights_and_classes(name):
    """If this fails after a change to the network, run tools/prepare_bundled.py."""
    bundled = open_model(name)
    info = replace(bundled.info, architecture=with_classes(bundled.info.architecture, 3), classes=("a", "b", "c"))
    network, trained = Network(info.architecture).eval(), bundled.network().state_dict()
    torch.manual_seed(0)
    for key, tensor in network.state_dict().items():
        tensor.copy_(trained[key][: len(tensor)] * (1 + torch.rand(tensor.shape) / 50) if tensor.ndim else 0)
    weights.save(Path("tuned.safetensors"), info, {"model": network.state_dict()})
    picture = cv2.resize(sample_picture(), (96, 160))[None]
    graph = taking_bytes(from_bundled_outline(open_model("tuned.safetensors")))
    found = compile_model(graph, list(picture.shape), streams=1, bfloat16=False)(picture).to_tuple()
    for ours, true in zip(found, network(to_input(torch.tensor(picture))), strict=True):
        np.testing.assert_allclose(ours, true, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("damage", [None, torch.zeros(3), torch.zeros(25)])
def test_weights_that_do_not_fit_a_bundled_outline_are_refused(damage):
    model = open_model("fast")
    state = weights.read_tensors(model.file, "model") | {"layers.14.conv.bias": damage}
    weights.save(Path("m.safetensors"), model.info, {"model": {k: v for k, v in state.items() if v is not None}})
    with pytest.raises(YoloError, match="do not fit"):
        Detector("m.safetensors", device="cpu")


def test_a_first_run_needs_neither_torch_nor_the_network(monkeypatch):
    monkeypatch.setenv("YOLO_CACHE", "cache")
    program = f"""
import sys
def forbid(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.fork"):
        print(event)
sys.addaudithook(forbid)
from yolocli import Detector
for name in {BUNDLED}:
    next(Detector(name, engine="openvino").stream({str(SAMPLE)!r}))
print([name for name in ("torch", "openvino_telemetry") if sys.modules.get(name)])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_the_bundled_ranges_are_those_of_the_bundled_weights():
    assert ranges.is_standard(bundled_file("standard")), "run tools/prepare_bundled.py"
    engine = Detector(device="cpu", precision="int8").engine
    saved = Answer(**weights.read_arrays(ranges.STANDARD_INT8, "answer"))
    assert agree(answer_of(engine), saved, same_order=True), "run tools/prepare_bundled.py"


@pytest.mark.parametrize(("bfloat16", "chosen"), [(True, openvino.BFLOAT16), (False, "float32")])
def test_a_model_trained_from_standard_does_not_take_its_ranges(monkeypatch, bfloat16, chosen):
    monkeypatch.setattr(openvino, "has_bfloat16", lambda: bfloat16)
    content = bundled_file("standard").read_bytes()
    Path("m.safetensors").write_bytes(content[:-2] + bytes([content[-2] ^ 1]) + content[-1:])
    assert openvino.fastest_precision(open_model("m.safetensors")) == chosen


def test_only_candidates_above_the_floor_are_copied_and_they_last(fast):
    frames = [Frame(Frame.wrap(picture)) for picture in (sample_picture(), sample_picture()[::-1])]
    runner = fast.engine.open(frames[0], parallel=True)
    prepared = [runner.prepare(frame) for frame in frames]
    (every,), (few, _) = runner.infer(prepared[:1]), runner.infer_above(prepared, 0.1)
    above = every.scores.max(1) > 0.1
    assert 0 < above.sum() < len(above) / 2
    np.testing.assert_array_equal(few.boxes, every.boxes[above])
    np.testing.assert_array_equal(few.best, every.scores[above].max(1))


def test_a_float_model_is_calibrated_on_its_sources_once(yolo, monkeypatch):
    monkeypatch.setenv("YOLO_CACHE", "cache")
    onnx.save(yolox(classes=80), "m.onnx")
    Path("photos").mkdir()
    Path("photos/broken.jpg").write_text("not a picture")
    for picture in (sample_picture(), sample_picture()[::-1]):
        cv2.imwrite("photos/a.png", picture)
        for calibrates in (True, False):
            said = yolo("detect", "photos", "--model", "m.onnx", "--precision", "int8", "--no-save").err
            assert all(words in said for words in ("OpenVINO int8", "broken.jpg"))
            assert ("Calibrating" in said) == calibrates

    rounded, exact = (Detector("m.onnx", precision=kind, calibration=SAMPLE).engine for kind in ("int8", "float32"))
    found, true = (candidates(engine, cv2.resize(sample_picture(), (128, 64))) for engine in (rounded, exact))
    assert any(node.get_type_name() == "FakeQuantize" for node in rounded.graph.get_ops())
    assert 0 < abs(found.scores - true.scores).mean() < 0.01


@pytest.mark.parametrize(("files", "words"), [((), "needs video or picture"), ("a.mp4", "no file at"), ("e", "empty")])
def test_int8_without_pictures_to_calibrate_on_is_refused(files, words):
    onnx.save(yolox(classes=80), "m.onnx")
    Path("e").touch()
    with pytest.raises(YoloError, match=words):
        Detector("m.onnx", precision="int8", calibration=files)


def test_a_mistyped_source_is_named_in_int8_too(yolo):
    onnx.save(yolox(classes=80), "m.onnx")
    outcome = yolo("detect", "nothere.mp4", "--model", "m.onnx", "--precision", "int8")
    assert outcome.code == 1 and "no file at nothere.mp4" in outcome.err


@pytest.mark.parametrize("command", ["count", "label"])
def test_a_camera_is_not_taken_for_a_missing_file_to_calibrate_on(yolo, command):
    onnx.save(yolox(classes=80), "m.onnx")
    outcome = yolo(command, 0, "--model", "m.onnx", "--precision", "int8")
    assert outcome.code == 1 and "Leave out --precision" in outcome.err


def test_many_videos_each_give_frames_from_within_them():
    framing = Framing((64, 64))
    (first,) = (frame.as_input(framing)[0] for frame in itertools.islice(open_source(SAMPLE), 1))
    pictures = list(pictures_of([Path(SAMPLE)] * 9, framing, 16))
    assert len(pictures) == 16
    assert not any(np.array_equal(picture, first) for picture in pictures)


def test_int8_does_not_saturate_without_vnni():
    """oneDNN is held to AVX2, whose sums of two products have 16 bits."""
    program = """
from yolocli import Detector
from yolocli.engines.openvino import answer_in_floats, answer_of
detector = Detector("fast", imgsz=160, precision="int8")
found, true = answer_of(detector.engine), answer_in_floats(detector.model, detector.framing, detector.engine.graph)
print(abs(found.scores - true.scores).max())
"""
    env = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert float(subprocess.check_output([sys.executable, "-c", program], env=env)) < 0.03
