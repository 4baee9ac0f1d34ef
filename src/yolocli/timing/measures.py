"""Each measurement runs for about `seconds`, through the pipeline and the sinks of `yolo detect`."""

import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from time import perf_counter

import numpy as np

from yolocli.detector import Detector
from yolocli.media.frame import Frame
from yolocli.media.sources.opening import open_source
from yolocli.media.sources.source import Source
from yolocli.outputs.media_file import MediaFile
from yolocli.outputs.output_file import IfExists
from yolocli.runtime.pipeline import Failures, Route, run_pipeline
from yolocli.runtime.result import Result

STEPS = ("decode", "scale", "network", "nms", "draw", "encode")


def first_frame(video: Path) -> Frame:
    with closing(open_source(video)) as source:
        return next(iter(source))


def rate(work: Callable[[], object], lanes: int, seconds: float) -> float:
    """Calls a second, with `lanes` threads calling."""

    def warm_up(_: int) -> None:
        until = perf_counter() + seconds / 10
        while perf_counter() < until:
            work()

    def lane_rate(_: int) -> float:
        count, started = 0, perf_counter()
        while (elapsed := perf_counter() - started) < seconds:
            work()
            count += 1
        return count / elapsed

    with ThreadPoolExecutor(lanes) as pool:
        for _ in range(2):  # the first round compiles
            list(pool.map(warm_up, range(lanes)))
        return sum(pool.map(lane_rate, range(lanes)))


def network_fps(detector: Detector, frame: Frame, seconds: float) -> float:
    """From an input in host memory to boxes and scores, with as many in flight as for a file."""
    engine = detector.engine
    runner = engine.open(frame, parallel=True)
    prepared = [runner.prepare(frame)] * engine.batch
    floor = detector.selection().floor
    return engine.batch * rate(lambda: runner.infer_above(prepared, floor), engine.lanes, seconds)


def saved_again_and_again(
    detector: Detector, opener: Callable[[], Source], at_once: int = 1
) -> Generator[tuple[Result, MediaFile]]:
    """Each result of a video that is saved over and over, with the sink that has it."""
    failures = Failures()
    while not failures.errors:
        with tempfile.TemporaryDirectory() as folder:
            sink = MediaFile(Path(folder, "bench.mp4"), IfExists.REFUSE)
            routes = [Route(opener, sinks=[sink, failures])]
            with closing(run_pipeline(detector.engine, detector.selection(), routes, at_once)) as results:
                yield from ((result, sink) for result in results)
    raise failures.errors[0]


def pipeline_fps(detector: Detector, video: Path, seconds: float) -> float:
    """From the file to saved H.264, in whole rounds of the frames in flight. The first only fills the pipeline."""
    in_flight, times = detector.engine.lanes * detector.engine.batch, []
    with closing(saved_again_and_again(detector, lambda: open_source(video))) as results:
        for count, _ in enumerate(results, 1):
            if count % in_flight == 0:
                times.append(perf_counter())
                if len(times) >= 3 and times[-1] - times[0] >= seconds:
                    break
    return (len(times) - 1) * in_flight / (times[-1] - times[0])


class OneAtATime(Source):
    """A video that passes for a camera, and decodes each frame only when it is told that the last is done."""

    live = True

    def __init__(self, video: Source) -> None:
        self.video, self.label, self.rate = video, video.label, video.rate
        self.turn = threading.Semaphore()

    def __iter__(self) -> Generator[Frame]:
        self.turn.acquire()
        started = perf_counter()
        for frame in self.video:
            frame.spent["decode"] = perf_counter() - started
            yield frame
            self.turn.acquire()
            started = perf_counter()

    def interrupt(self) -> None:
        self.turn.release()

    def close(self) -> None:
        self.video.close()


def frames_one_at_a_time(detector: Detector, video: Path, at_once: int) -> Generator[Frame]:
    with closing(saved_again_and_again(detector, lambda: OneAtATime(open_source(video)), at_once)) as results:
        for result, sink in results:
            assert sink.writer and isinstance(result.origin, OneAtATime)
            sink.writer.encoding.wait()
            yield result.captured
            result.origin.turn.release()


def stage_times(detector: Detector, video: Path, seconds: float, parallel: bool = False) -> dict[str, np.ndarray]:
    """Milliseconds in each step for each frame, one frame at a time.

    The network has all cores, as for a lone camera. With `parallel` it has the share that one lane gets.
    """
    times: dict[str, list[float]] = defaultdict(list)
    with closing(frames_one_at_a_time(detector, video, at_once=2 if parallel else 1)) as frames:
        next(frames)  # it waits for the network to be compiled
        deadline = perf_counter() + seconds
        for count, frame in enumerate(frames, 1):
            for step in STEPS:
                times[step].append(1000 * frame.spent.get(step, 0))
            if count >= 3 and perf_counter() >= deadline:
                break
    return {step: np.array(spans) for step, spans in times.items()}
