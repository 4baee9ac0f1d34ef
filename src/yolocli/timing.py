"""How fast a detector is on this machine."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from time import monotonic

from yolocli.detector import Detector
from yolocli.errors import YoloError
from yolocli.jobs.plan import Plan, Task
from yolocli.jobs.runner import Runner, Viewer
from yolocli.jobs.tally import Tally
from yolocli.video.frame import Frame
from yolocli.video.opening import open_source


def first_frame(video: Path) -> Frame:
    with closing(frame for frame in open_source(video)) as frames:
        return next(frames)


def network_fps(detector: Detector, frame: Frame, seconds: float) -> float:
    """From a scaled picture in host memory to boxes and scores, with as many in flight as for a file."""
    picture, placement = frame.as_input(detector.framing)
    run, lanes = detector.engine.runner(placement.size, parallel=True), detector.engine.lanes

    def lane_fps(_: int) -> float:
        run(picture)  # the first call sets things up
        count, started = 0, monotonic()
        while (elapsed := monotonic() - started) < seconds:
            run(picture)
            count += 1
        return count / elapsed

    with ThreadPoolExecutor(lanes) as pool:
        return sum(pool.map(lane_fps, range(lanes)))


class Stopwatch(Viewer):
    def __init__(self, seconds: float) -> None:
        self.deadline = monotonic() + seconds

    def proceed(self) -> bool:
        return monotonic() < self.deadline


def pipeline_fps(detector: Detector, video: Path, seconds: float) -> float:
    """From the file to saved H.264, as `yolo detect` does it. A short video is played again and again."""
    with closing(detector.stream(video)) as results:
        next(results)  # compiles the network for this size
    with tempfile.TemporaryDirectory() as folder:
        task = Task(str(video), Path(folder, "bench.mp4"), record=False, numbered=False)
        tally, stopwatch = Tally(), Stopwatch(seconds)
        while stopwatch.proceed() and not tally.failures:
            Runner(detector, Plan([task], None, False, 0), stopwatch, tally).run()
        if tally.failures:
            raise YoloError(f"{video} cannot be timed. Give a sound video.")
        return tally.frames / (monotonic() - tally.started)
