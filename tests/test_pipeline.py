import itertools
import random
import threading
import time

import pytest

from yolocli.pipeline import SPARE_FRAMES, run_pipeline
from yolocli.video.frame import Frame
from yolocli.video.live import LiveSource
from yolocli.video.source import Source


class Numbers(Source):
    def __init__(self, count=None, fails=False):
        self.count, self.fails, self.read, self.released = count, fails, 0, False

    def __iter__(self):
        try:
            for number in itertools.islice(itertools.count(), self.count):
                self.read += 1
                yield number
            if self.fails:
                raise OSError("source")
        finally:
            self.released = True


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("yolo")]


def test_order_holds_and_the_source_is_never_far_ahead():
    source, rng = Numbers(100), random.Random(0)
    for expected, number in enumerate(run_pipeline(source, lambda n: time.sleep(rng.random() / 500) or n, 4)):
        assert number == expected
        assert source.read <= number + 1 + 4 + SPARE_FRAMES
    assert number == 99


def test_a_failing_source_first_gives_what_it_has():
    results = run_pipeline(Numbers(5, fails=True), abs, 2)
    assert list(itertools.islice(results, 5)) == [0, 1, 2, 3, 4]
    with pytest.raises(OSError, match="source"):
        next(results)


def test_failing_inference_stops_an_endless_source():
    source = Numbers()
    with pytest.raises(ZeroDivisionError):
        list(run_pipeline(source, lambda n: 1 / (n - 7), 2))
    assert source.released


class Ticker(LiveSource):
    """Gives a burst of ten frames each time it is told to."""

    def __init__(self):
        super().__init__()
        self.go, self.done = threading.Semaphore(0), threading.Semaphore(0)

    def capture(self):
        while not self.stopped.is_set():
            if self.go.acquire(timeout=0.01):
                yield from (Frame(None) for _ in range(10))
                self.done.release()

    def burst(self):
        self.go.release()
        self.done.acquire()


def test_a_slow_model_gets_the_newest_frame_and_the_rest_are_counted():
    source, seen = Ticker(), []

    def infer(frame):
        source.burst()  # ten more arrive while the model works
        return frame.index

    source.go.release()
    threading.Thread(target=source.done.acquire).start()
    seen.extend(run_pipeline(source, infer, 1, lambda: len(seen) < 4))
    assert [index % 10 for index in seen[2:]] == [9, 9]
    assert source.dropped >= seen[-1] + 1 - len(seen)


def test_a_silent_source_can_be_stopped():
    polls = itertools.count()
    assert list(run_pipeline(Ticker(), abs, 1, lambda: next(polls) < 3)) == []
