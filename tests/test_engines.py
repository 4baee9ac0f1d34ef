import contextlib
import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import av
import cv2
import numpy as np
import pytest
import torch
from conftest import on_gpu
from media import SAMPLE, candidates, clip, decode, records, sample_picture

from yolocli import Detector
from yolocli.base.manifest import MANIFEST
from yolocli.engines import cache, cuda, precision
from yolocli.engines.scaling import Scaler, plainly_stored
from yolocli.geometry.boxes import iou
from yolocli.geometry.framing import Framing
from yolocli.jobs.detect import DetectJob, DetectOptions
from yolocli.jobs.inputs import expand
from yolocli.jobs.plan import Destinations, make_plan
from yolocli.media.frame import Frame, Orientation
from yolocli.models.loading import open_model
from yolocli.models.rewrites import ConvRelu


@pytest.mark.parametrize(
    ("model", "device", "precision", "name", "score_error", "min_iou"),
    [
        ("standard", "cpu", "float32", "OpenVINO float32", 1e-3, 0.999),
        ("standard", "cpu", "auto", "OpenVINO int8", 0.25, 0.85),
        ("fast", "cpu", "float32", "OpenVINO float32", 1e-3, 0.999),
        ("fast", "cpu", "auto", "OpenVINO int8", 0.08, 0.9),
        on_gpu("standard", "cuda", "auto", "CUDA graphs float16", 0.03, 0.97),
        on_gpu("fast", "cuda", "auto", "CUDA graphs float16", 0.03, 0.97),
        on_gpu("fast", "cuda", "float32", "CUDA graphs float32", 0.01, 0.99),
    ],
)
def test_engines_agree_with_plain_torch(model, device, precision, name, score_error, min_iou):
    reference = Detector(model, imgsz=352, device="cpu", engine="torch")
    engine = Detector(model, imgsz=352, device=device, precision=precision).engine
    assert str(engine) == name
    wide, tall = cv2.resize(sample_picture(), (352, 192)), cv2.resize(sample_picture()[:, :340], (288, 352))

    for steady, pictures in ((True, [wide, wide[:, ::-1]] * 4), (False, [wide, tall])):
        with ThreadPoolExecutor(engine.lanes) as pool:
            results = list(pool.map(candidates, itertools.repeat(engine), pictures, itertools.repeat(steady)))
        for picture, found in zip(pictures, results, strict=True):
            true = candidates(reference.engine, picture, steady)
            assert np.abs(found.scores - true.scores).max() < score_error
            assert iou(found.boxes, true.boxes)[true.scores.max(1) > 0.1].min() > min_iou
    mixed = [wide, wide[:, ::-1], tall, wide][: engine.batch]
    runner = engine.open(None, parallel=True)
    batch = runner.infer([runner.prepare(Frame(Frame.wrap(picture))) for picture in mixed])
    for picture, found in zip(mixed, batch, strict=True):
        assert np.abs(found.scores - candidates(reference.engine, picture, False).scores).max() < score_error


@pytest.mark.gpu
@pytest.mark.parametrize("framing", [Framing((352, 352)), Framing((416, 416), "letterbox", True, antialias=False)])
@pytest.mark.parametrize(
    ("format", "colorspace", "color_range", "turned"),
    [
        *(("yuv420p", space, 1, False) for space in (1, 2, 5, 6, 7, 9)),
        *((format, 2, 0, False) for format in ("yuvj422p", "yuv444p", "yuv420p10le", "rgb24", "bgr24", "gray")),
        ("yuv420p", 1, 2, False),
        ("yuv420p", 1, 1, True),
    ],
)
def test_torch_scales_a_frame_as_ffmpeg_does(framing, format, colorspace, color_range, turned):
    picture = sample_picture()[:402, :730]
    picture[:80] = np.repeat(np.eye(3, dtype=np.uint8) * 200 + 30, 250, 0)[:730]  # colours that tell matrices apart
    raw = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format=format)
    raw.colorspace, raw.color_range = colorspace, color_range
    frame, device = Frame(raw, orientation=Orientation(turned, turned)), "cuda" if torch.cuda.is_available() else "cpu"
    layout, planes = plainly_stored(frame, framing)
    stored = torch.frombuffer(bytearray().join(map(bytes, planes)), dtype=torch.uint8)[None]
    scaled = Scaler(layout, torch.device(device))(stored.to(device))
    error = (255 * scaled[0].permute(1, 2, 0).cpu() - torch.tensor(frame.as_input(framing)[0])).abs()
    assert error.mean() < 3  # FFmpeg's quick tables are a level or two off
    assert error.quantile(0.95) < 5


class IdleStream(contextlib.nullcontext):
    def __init__(self, *device, priority=0):
        super().__init__()
        self.entered = False

    def __enter__(self):
        assert not self.entered, "torch 2.11 refuses this"
        self.entered = True

    def __exit__(self, *error):
        self.entered = False

    def synchronize(self):
        pass


@pytest.fixture
def cuda_stand_in(monkeypatch):
    """A detector whose CUDA engine computes on the CPU. Its `recorded` lists the graphs."""
    for name in ("Stream", "current_stream", "graph_pool_handle", "get_device_name"):
        monkeypatch.setattr(torch.cuda, name, IdleStream)
    monkeypatch.setattr(torch, "empty", lambda *size, pin_memory=False, empty=torch.empty, **more: empty(*size, **more))
    monkeypatch.setattr(torch, "cudnn_convolution_relu", lambda *arguments: torch.conv2d(*arguments).relu())

    monkeypatch.setattr(torch.cuda, "stream", IdleStream)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Mock)

    def record(lane, work, record=cuda.Lane.record):
        detector.recorded.append(work)
        record(lane, work)
        return SimpleNamespace(replay=work)

    monkeypatch.setattr(cuda.Lane, "record", record)
    detector = Detector("fast", imgsz=128, device="cpu", engine="torch")
    detector.plain, detector.recorded = detector.engine, []
    detector.engine = cuda.CudaEngine(detector.model, detector.framing, "cpu", True)
    return detector


def test_the_cuda_engine_s_batches_and_buffers_with_the_cpu_for_a_gpu(cuda_stand_in):
    wide, tall = cv2.resize(sample_picture(), (128, 64)), cv2.resize(sample_picture(), (64, 128))
    pictures, runner = (wide, wide[::-1], tall, wide[:, ::-1]), cuda_stand_in.engine.open(None, parallel=True)
    prepared = [runner.prepare(Frame(Frame.wrap(picture))) for picture in pictures]
    for results in (runner.infer(prepared), [runner.infer([one])[0] for one in prepared]):
        for picture, found in zip(pictures, results, strict=True):
            true = candidates(cuda_stand_in.plain, picture)
            np.testing.assert_allclose(found.boxes, true.boxes, atol=0.01)
            np.testing.assert_allclose(found.best, true.scores.max(1), atol=1e-4)
    assert [result.frame for result in cuda_stand_in.stream(clip("a.mp4", 19))] == list(range(19))


@pytest.mark.parametrize("device", ["stand-in", on_gpu("cuda")])
def test_leaving_out_faint_candidates_changes_no_detection(request, device):
    detector = Detector("fast", device=device) if device == "cuda" else request.getfixturevalue("cuda_stand_in")
    picture = sample_picture()
    frames = [Frame(Frame.wrap(pixels)) for pixels in (picture, picture * 0, picture[:, ::-1])]
    runner, usual = detector.engine.open(frames[0], parallel=True), detector.selection()._replace(conf=0.1)
    assert len(runner.detect(frames, usual)[0][0]) > 0
    some = usual._replace(conf=0.01, wanted=np.arange(1, len(detector.classes), 2))
    for selection in (usual, some, usual._replace(conf=0.001), usual._replace(conf=1)):
        whole = runner.detect(frames, selection._replace(every_candidate=True))
        for (found, few), (true, every) in zip(runner.detect(frames, selection), whole, strict=True):
            assert list(found) == list(true)
            np.testing.assert_array_equal(few.scores, every.scores[every.scores.max(1) > selection.floor])


def test_the_grid_view_gets_every_cell_from_the_cuda_engine(cuda_stand_in):
    plan = make_plan(expand([str(clip("a.mp4", 3))])[0], Destinations(Path("grid.mp4")))
    DetectJob(cuda_stand_in, plan, DetectOptions(view="grid")).run()
    assert len(decode("grid.mp4")) == 3


@pytest.mark.parametrize("device", [on_gpu("cuda")])
def test_threads_record_and_free_graphs_while_others_run(device):
    detector, picture = Detector("fast", device=device), sample_picture()

    def first_names(width):
        return {result.detections[0].name for result in detector.stream([picture[:, :width]] * 9)}

    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(first_names, range(picture.shape[1], picture.shape[1] - 40, -1)))
    assert all(len(found) == 1 for found in names)


SHAPES = [(128, 32), (128, 64), (128, 96), (128, 128), (96, 128), (64, 128)]


def test_float16_that_gives_nan_is_stepped_down_from(cuda_stand_in, monkeypatch, caplog):
    def convolve(x, *rest):
        return torch.conv2d(x, *rest).relu() * (torch.nan if x.dtype == torch.float16 else 1)

    monkeypatch.setenv("YOLO_CACHE", "cache")
    monkeypatch.setattr(torch, "cudnn_convolution_relu", convolve)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "GTX 1650")
    monkeypatch.setattr(precision.log, "propagate", True)
    assert cuda.open_cuda(cuda_stand_in.model, Framing((64, 64)), "cpu", exact=False).precision == "float32"
    assert "float16 gives wrong results" in caplog.text


def test_cuda_records_nothing_anew_for_sizes_in_turn(cuda_stand_in):
    frames = [Frame(Frame.wrap(np.zeros((*shape, 3), np.uint8))) for shape in SHAPES]
    runners = [cuda_stand_in.engine.open(frame, parallel=True) for frame in frames]
    for _ in range(3):
        for runner, frame in zip(runners, frames, strict=True):
            runner.detect([frame], cuda_stand_in.selection())
    assert len(cuda_stand_in.recorded) == 2 * len(SHAPES)  # the scaling and the network


def test_streams_of_many_sizes_in_turn_compile_once_each(monkeypatch):
    detector, made = Detector("fast", imgsz=128, device="cpu", engine="torch"), []
    make = detector.engine.make_runner
    monkeypatch.setattr(detector.engine, "make_runner", lambda *kind: made.append(kind) or make(*kind))
    streams = [detector.stream([np.zeros((*shape, 3), np.uint8)] * 12) for shape in SHAPES]
    assert len(list(zip(*streams, strict=True))) == 12
    assert len(made) == len(SHAPES)


@pytest.mark.parametrize(("device", "dtype"), [on_gpu("cuda", torch.float16), on_gpu("cuda", torch.float32)])
@torch.no_grad()
def test_fused_kernels_ignore_what_their_output_held(device, dtype):
    plain = open_model("fast").network().for_inference(torch.device(device), dtype)
    for batch in (1, 8):
        images = torch.rand(batch, 192, 352, 3, device=device, dtype=dtype).permute(0, 3, 1, 2)
        for block, (x, y) in zip(plain.blocks()[:-1], traffic(plain, images), strict=False):
            torch.full_like(y, torch.nan)  # freed at once, so the next tensor of this size gets its memory
            torch.testing.assert_close(ConvRelu(block.conv)(x), y, rtol=0.02, atol=0.05)


def traffic(network, images):
    """The input and output of each layer with weights."""
    seen = []
    hooks = [block.register_forward_hook(lambda _, x, y: seen.append((*x, y))) for block in network.blocks()]
    network(images)
    for hook in hooks:
        hook.remove()
    return seen


@pytest.mark.parametrize("device", [on_gpu("cuda")])
def test_a_gpu_finds_in_a_video_what_the_cpu_does(yolo, device):
    outcome = yolo("detect", SAMPLE, "--device", device, "-o", "out.mp4", "--records", "-", "--view", "grid")
    expected = [result.detections for result in Detector(device="cpu", engine="torch").stream(SAMPLE, stride=10)]
    assert len(records(outcome.out)) == len(decode("out.mp4")) == len(decode(SAMPLE))
    for found, true in zip(Detector(device=device).stream(SAMPLE, stride=10), expected, strict=True):
        assert found.detections[0].name == true[0].name
        assert iou(found.detections.boxes[0], true.boxes[0]) > 0.9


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


@pytest.mark.parametrize("damage", [b"", b"bu", b"BUILT", None])
@pytest.mark.parametrize("name", ["model.bin", MANIFEST])
def test_a_damaged_entry_in_the_cache_is_built_again_once(monkeypatch, name, damage):
    monkeypatch.setenv("YOLO_CACHE", "cache")
    Path("weights").write_text("")
    builds = []

    def read():
        with cache.cached(Path("weights"), "", lambda to: builds.append((to / "model.bin").write_text("built"))) as at:
            return (at / "model.bin").read_text()

    read()
    (path,) = Path("cache").rglob(name)
    path.unlink() if damage is None else path.write_bytes(damage)
    assert (read(), read(), len(builds)) == ("built", "built", 2)


def test_the_slower_of_two_builds_leaves_nothing_in_the_cache(monkeypatch):
    monkeypatch.setenv("YOLO_CACHE", "cache")
    Path("weights").write_text("")

    def overtaken(folder):
        with cache.cached(Path("weights"), "", lambda to: (to / "x").write_text("quicker")):
            (folder / "x").write_text("slower")

    with cache.cached(Path("weights"), "", overtaken) as folder:
        assert (folder / "x").read_text() == "slower"
    assert [path.read_text() for path in Path("cache").rglob("x")] == ["quicker"]


def test_a_cache_that_cannot_be_written_is_done_without(monkeypatch):
    Path("file").write_text("")
    monkeypatch.setenv("YOLO_CACHE", "file/cache")
    with cache.cached(Path("file"), "", lambda to: (to / "x").write_text("built")) as folder:
        assert (folder / "x").read_text() == "built"


def test_ctrl_c_is_survived_after_detectors_are_freed(fast):
    program = """
import gc, numpy, signal
from yolocli import Detector
detectors = [Detector("fast", engine="openvino") for _ in range(2)]
[detector(numpy.zeros((64, 64, 3), "uint8")) for detector in detectors]
while detectors:
    del detectors[0]
    gc.collect()
try:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "interrupted\n"
