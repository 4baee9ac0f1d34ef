"""The benchmarks that need an NVIDIA GPU, in a few minutes. `pytest -m gpu` runs the tests.

    python benchmarks/gpu.py [VIDEO] [--only PART ...] [--peer PYTHON]

frames: from a decoded frame in host memory to final boxes, one at a time, and in batches as for a file. torch eager
    runs the same float16 network one at a time, and is spared the scaling.
video: the job of `yolo detect`, from opening the file to closing the saved one, beside decoding and encoding alone.
folder: the same for eight videos, on more and more of the cores.
peer: the same for VIDEO, beside the prediction loop of Ultralytics' YOLO26n, which also saves. See peer.py.

Start-up is left out everywhere. A part that fails does not stop the others.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import torch
from clips import count_frames, resized
from peer import by_turns, peer_cost

from yolocli import Detector
from yolocli.base.machine import allowed_cores, processor_name
from yolocli.engines.torch import TorchEngine
from yolocli.jobs.detect import DetectJob, DetectOptions
from yolocli.jobs.inputs import expand
from yolocli.jobs.plan import Destinations, make_plan
from yolocli.media.sources.opening import open_source
from yolocli.media.writer import Mp4Writer
from yolocli.models.catalog import BUNDLED, SAMPLE_CLIP
from yolocli.models.loading import random_model
from yolocli.runtime.pipeline import sources_at_once
from yolocli.timing.measures import first_frame, rate

SECONDS = 0.5  # for each figure of frames
ROUNDS = 3  # for each figure of one video, which is their median
FOLDER_VIDEOS, FOLDER_CORES = 8, (4, 8, 16)
PARTS = ("frames", "video", "folder", "peer")


@cache
def detector_of(name: str) -> Detector:
    return Detector(name if name in BUNDLED else random_model(name), device="cuda")


def frame_rates(detector: Detector, video: Path) -> list[float]:
    engine, frame = detector.engine, first_frame(video)
    selection, runner = detector.selection(), engine.open(frame, parallel=True)
    plain = TorchEngine(detector.model, detector.framing, "cuda", torch.float16).open(frame, parallel=False)
    scaled = [plain.prepare(frame)]
    return [
        rate(lambda: selection.apply(plain.infer(scaled)[0], frame.size), 1, SECONDS),
        rate(lambda: runner.detect([frame], selection), 1, SECONDS),
        rate(lambda: runner.detect([frame] * engine.batch, selection), engine.lanes, SECONDS) * engine.batch,
    ]


def fps_of(save: Callable[[list[Path], Path], int], videos: list[Path]) -> float:
    """`save` takes the videos and a folder for its results, and gives the number of frames."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        return save(videos, Path(folder)) / (time.monotonic() - started)


def detect(model: str, videos: list[Path], folder: Path) -> int:
    plan = make_plan(expand(list(map(str, videos)))[0], Destinations(folder))
    job = DetectJob(detector_of(model), plan, DetectOptions())
    job.run()
    if job.tally.failures:
        raise RuntimeError(f"{model} failed on {job.tally.failures} of the videos")
    return job.tally.frames


def transcode(videos: list[Path], folder: Path) -> int:
    """With the threads and the encoder's settings that `detect` has."""
    at_once = sources_at_once(len(videos))

    def copy(video: Path) -> int:
        writer, count = None, 0
        with closing(open_source(video, files_at_once=at_once)) as source:
            for frame in source:
                writer = writer or Mp4Writer(folder / video.name, source, frame, frame.raw)
                writer.write(frame, frame.raw)
                count += 1
            writer.close()
        return count

    with ThreadPoolExecutor(at_once) as pool:
        return sum(pool.map(copy, videos))


def saved_rates(videos: list[Path], models: list[str], rounds: int) -> dict[str, float]:
    savers = {"codecs alone": transcode} | {model: partial(detect, model) for model in models}
    for model in models:
        fps_of(savers[model], videos[:1])  # records the graphs
    return by_turns(rounds, {name: partial(fps_of, save, videos) for name, save in savers.items()})


def print_shares(title: str, rates: dict[str, float], of: str) -> None:
    print(f"{title:24}", *(f"{name} {fps:.0f} ({fps / rates[of]:.2f}x)" for name, fps in rates.items()), sep="   ")


class Benchmark:
    def __init__(self, source: Path, python: Path, scratch: Path) -> None:
        self.source, self.python, self.scratch = source, python, scratch

    def clip(self, height: int) -> Path:
        path = self.scratch / f"{height}p.mp4"
        return path if path.exists() else resized(self.source, path, height, frames=550_000 // height)

    def frames(self) -> None:
        print("                torch eager  one at a time  in batches")
        for name in (*BUNDLED, "yolov1-paper"):
            print("{:14} {:12.0f} {:14.0f} {:11.0f}".format(name, *frame_rates(detector_of(name), self.source)))

    def video(self) -> None:
        for video in (self.source, self.clip(1080)):
            title = f"{video.name}, {count_frames(video)} frames"
            print_shares(title, saved_rates([video], list(BUNDLED), ROUNDS), of="codecs alone")

    def folder(self) -> None:
        cores = sorted(os.sched_getaffinity(0))
        for video in (self.source, resized(self.source, self.scratch / "short-1080p.mp4", 1080, frames=120)):
            videos = [shutil.copy(video, self.scratch / f"{number}.mp4") for number in range(FOLDER_VIDEOS)]
            for count in sorted({min(count, len(cores)) for count in FOLDER_CORES}):
                os.sched_setaffinity(0, cores[:count])  # threads that start from here on inherit it
                try:
                    print_shares(f"{video.name}, {count} cores", saved_rates(videos, ["fast"], 1), of="codecs alone")
                finally:
                    os.sched_setaffinity(0, cores)

    def peer(self) -> None:
        theirs = count_frames(self.source) / peer_cost(self.python, self.source, device=0, save=True).seconds
        ours = saved_rates([self.source], list(BUNDLED), ROUNDS)
        print_shares(self.source.name, {"YOLO26n": theirs} | ours, of="YOLO26n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", nargs="?", default=SAMPLE_CLIP, type=lambda name: Path(name).resolve())
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    parser.add_argument("--peer", type=Path, default=Path(sys.executable), help="a Python that has ultralytics")
    arguments, failed = parser.parse_args(), []
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{torch.cuda.get_device_name()}, {allowed_cores()} cores of {processor_name()}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments.video, arguments.peer, Path(scratch))
        for part in arguments.only:
            print(f"\n{part}, FPS")
            try:
                getattr(benchmark, part)()
            except Exception, SystemExit:
                traceback.print_exc()
                failed.append(part)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
