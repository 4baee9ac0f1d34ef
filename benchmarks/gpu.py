"""All the tests and benchmarks that need an NVIDIA GPU, in about three minutes.

    python benchmarks/gpu.py [VIDEO]

Frames: from a decoded frame in host memory to final boxes, at batch 1. torch eager runs the same float16 network
without graphs, and is spared the scaling. The last column is the network alone, as a graph over batches of 8.
Video: the whole pipeline, beside decoding and encoding with nothing between them.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import av
import torch
from av.codec.hwaccel import HWAccel
from clips import resized

from yolocli import Detector
from yolocli.engines.base import Engine
from yolocli.models.catalog import SAMPLE_CLIP
from yolocli.models.loading import random_model
from yolocli.pipeline import run_pipeline
from yolocli.timing.measures import first_frame, pipeline_fps, rate
from yolocli.video.opening import open_source
from yolocli.video.writer import VideoWriter

SECONDS = 1


def batched_fps(detector: Detector, size: tuple[int, int]) -> float:
    images = torch.rand(8, *size[::-1], 3, device="cuda", dtype=torch.float16).permute(0, 3, 1, 2)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        detector.engine.network(images)
        with torch.cuda.graph(graph):
            detector.engine.network(images)
    return 8 * rate(lambda: (graph.replay(), torch.cuda.synchronize()), 1, SECONDS)


def frame_rates(detector: Detector, video: Path) -> list[float]:
    engine, frame = detector.engine, first_frame(video)
    scaled = frame.as_input(detector.framing)

    def ours() -> None:
        detector.select(frame, engine.infer(engine.prepare(frame, detector.framing), True, True), detector.conf)

    def eager() -> None:
        detector.select(frame, Engine.infer(engine, scaled, True, False), detector.conf)

    rates = [rate(work, lanes, SECONDS) for work, lanes in ((eager, 1), (ours, 1), (ours, engine.lanes))]
    return [*rates, batched_fps(detector, scaled[1].size)]


def codec_fps(video: Path) -> float:
    started, count = time.monotonic(), 0
    while time.monotonic() - started < 2 * SECONDS:
        source, writer = open_source(video), None
        for frame in run_pipeline(source, lambda frame: frame, 3):
            frame.raw.pict_type = av.video.frame.PictureType.NONE  # the encoder chooses its own key frames
            writer = writer or VideoWriter(video.with_stem("copy"), source, frame, frame.raw)
            writer.write(frame, frame.raw)
            count += 1
        writer.close(complete=True)
    return count / (time.monotonic() - started)


def decoding_fps(video: Path, hardware: HWAccel | None) -> float:
    """Into host memory, where frames are drawn on. 0 if the GPU cannot."""
    try:
        with closing(av.open(video, hwaccel=hardware)) as container:
            container.streams.video[0].thread_type = "AUTO"
            times = [time.monotonic() for _ in itertools.islice(container.decode(video=0), 400)]
    except (av.FFmpegError, RuntimeError):
        return 0
    return (len(times) - 21) / (times[-1] - times[20])


def main() -> None:
    video = Path(sys.argv[1]) if sys.argv[1:] else SAMPLE_CLIP
    detectors = {name: Detector(name, device="cuda") for name in ("fast", "standard")}
    detectors["yolov1-paper"] = Detector(random_model("yolov1-paper"), device="cuda")
    print(f"{torch.cuda.get_device_name()}, FPS")
    print("Frames          torch eager  one at a time  all lanes  batch of 8")
    for name, detector in detectors.items():
        print("{:14} {:12.0f} {:14.0f} {:10.0f} {:11.0f}".format(name, *frame_rates(detector, video)), flush=True)

    print("Video    codecs alone   fast  standard  decoding: CPU    GPU")
    with tempfile.TemporaryDirectory() as folder:
        for height in (432, 1080, 2160):
            clip = resized(video, Path(folder, f"{height}p.mp4"), height, frames=1_000_000 // height)
            ours = (pipeline_fps(detectors[name], clip, 2 * SECONDS) for name in ("fast", "standard"))
            decoders = (decoding_fps(clip, hardware) for hardware in (None, HWAccel("cuda", None, False)))
            row = "{:8} {:12.0f} {:6.0f} {:9.0f} {:14.0f} {:6.0f}".format(clip.stem, codec_fps(clip), *ours, *decoders)
            print(row, flush=True)

    subprocess.run([sys.executable, "-m", "yolocli", "bench", "--device", "cuda"], check=True)
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu"], cwd=Path(__file__).parents[1], check=True)


if __name__ == "__main__":
    main()
