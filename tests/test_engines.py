import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from media import SAMPLE, sample_picture

from yolocli.boxes import iou
from yolocli.engines import cache, open_engine
from yolocli.models.loading import open_model

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize(
    ("model", "device", "precision", "name", "score_error", "min_iou"),
    [
        ("standard", "cpu", "auto", "OpenVINO float32", 1e-3, 0.999),
        ("fast", "cpu", "float32", "OpenVINO float32", 1e-3, 0.999),
        ("fast", "cpu", "auto", "OpenVINO int8", 0.08, 0.9),
        pytest.param("standard", "cuda", "auto", "CUDA graphs float16", 0.03, 0.97, marks=gpu),
        pytest.param("fast", "cuda", "auto", "CUDA graphs float16", 0.03, 0.97, marks=gpu),
        pytest.param("fast", "cuda", "float32", "CUDA graphs float32", 0.01, 0.99, marks=gpu),
    ],
)
def test_engines_agree_with_plain_torch(model, device, precision, name, score_error, min_iou):
    reference = open_engine(open_model(model), "cpu", "torch", "auto").runner(None, False)
    engine = open_engine(open_model(model), device, "auto", precision)
    assert engine.name == name
    wide, tall = cv2.resize(sample_picture(), (352, 192)), cv2.resize(sample_picture()[:, :340], (224, 288))
    for size, pictures in (((352, 192), [wide, wide[:, ::-1].copy()] * 2), (None, [wide, tall])):
        with ThreadPoolExecutor(engine.lanes) as pool:
            results = list(pool.map(engine.runner(size, parallel=True), pictures))
        for picture, (boxes, scores) in zip(pictures, results, strict=True):
            true_boxes, true_scores = reference(picture)
            assert np.abs(scores - true_scores).max() < score_error
            assert iou(boxes, true_boxes)[true_scores.max(1) > 0.1].min() > min_iou


def test_a_prepared_model_runs_without_torch_or_the_network(fast):
    program = f"""
import sys
def forbid(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.fork"):
        print(event)
sys.addaudithook(forbid)
from yolocli import Detector
next(Detector("fast", engine="openvino").stream({str(SAMPLE)!r}))
print([name for name in ("torch", "openvino_telemetry") if sys.modules.get(name)])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_the_cache_builds_once_for_each_content_and_stays_small(monkeypatch):
    monkeypatch.setenv("YOLO_CACHE", "cache")
    monkeypatch.setattr(cache, "KEPT", 2)
    builds = []
    for content in "aabc":
        Path("weights").write_text(content)
        with cache.cached(Path("weights"), "", lambda to, c=content: builds.append((to / "x").write_text(c))) as folder:
            assert (folder / "x").read_text() == content
    assert len(builds) == 3
    assert len(list(Path("cache/engines").iterdir())) == 2


def test_a_cache_that_cannot_be_written_is_done_without(monkeypatch):
    Path("file").write_text("")
    monkeypatch.setenv("YOLO_CACHE", "file/cache")
    with cache.cached(Path("file"), "", lambda to: (to / "x").write_text("built")) as folder:
        assert (folder / "x").read_text() == "built"
