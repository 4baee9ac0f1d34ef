"""The scheduler and the pipeline, with made-up sources and an engine that finds nothing."""

import itertools
import random
import threading
import time
from types import SimpleNamespace

import pytest
from media import wait_for

from yolocli.base.errors import OutputError
from yolocli.base.threads import MAX_BEHIND, BackgroundWorker, worked_ahead
from yolocli.media.frame import Frame
from yolocli.media.sources.source import Source
from yolocli.runtime.pipeline import Route, Sink, Stage, run_pipeline


class Numbers(Source):
    def __init__(self, count=None, fails=False, label="", size=(16, 9)):
        self.count, self.fails, self.label, self.read, self.closed = count, fails, label, 0, False
        self.raw = SimpleNamespace(width=size[0], height=size[1], label=label)

    def __iter__(self):
        for number in itertools.islice(itertools.count(), self.count):
            self.read += 1
            yield Frame(self.raw, number)
        if self.fails:
            raise OSError("source")

    def close(self):
        self.closed = True


class Ticker(Numbers):
    """Gives a burst of ten frames each time it is told to."""

    live = True

    def __init__(self, **options):
        super().__init__(**options)
        self.go, self.done, self.stopped = threading.Semaphore(0), threading.Semaphore(0), False

    def __iter__(self):
        frames = super().__iter__()
        while not self.stopped:
            if self.go.acquire(timeout=0.01):
                yield from itertools.islice(frames, 10)
                self.done.release()

    def interrupt(self):
        self.stopped = True

    def burst(self):
        self.go.release()
        self.done.acquire()


class Engine:
    """It is its own runner. `work` is given each batch."""

    batch_pixels = 1920 * 1080

    def __init__(self, work=lambda frames: None, lanes=2, batch=1):
        self.work, self.lanes, self.batch = work, lanes, batch

    def open(self, frame, parallel):
        return self

    def detect(self, frames, selection):
        self.work(frames)
        return [(None, None)] * len(frames)


class Notes(Sink):
    def __init__(self, fail=None):
        self.frames, self.outcomes, self.fail = [], [], fail

    def write(self, result):
        if self.fail and result.frame == 3:
            raise self.fail
        self.frames.append(result.frame)

    def close(self, outcome):
        self.outcomes.append(outcome)


def route(source, *sinks, stages=()):
    return Route(lambda: source, stages, sinks)


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("yolo")]


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert not our_threads()


@pytest.mark.parametrize("batch", [1, 8])
def test_order_holds_and_the_source_is_never_far_ahead(batch):
    source, rng = Numbers(100), random.Random(0)
    engine = Engine(lambda frames: time.sleep(rng.random() / 500), 4, batch)
    for expected, result in enumerate(run_pipeline(engine, None, [route(source)])):
        assert result.frame == expected
        assert source.read <= expected + (1 + 4 + 2) * batch
    assert expected == 99


def test_several_sources_run_at_once_and_each_keeps_its_order():
    sources, rng = [Numbers(count) for count in (40, 0, 7, 1, 30, 12)], random.Random(0)
    sinks, most = [Notes() for _ in sources], 0
    engine = Engine(lambda frames: time.sleep(rng.random() / 500), 3, 2)
    for _ in run_pipeline(engine, None, map(route, sources, sinks, strict=True), at_once=3):
        most = max(most, sum(source.read > 0 and not source.closed for source in sources))
    assert most == 3
    assert [sink.frames for sink in sinks] == [list(range(source.count)) for source in sources]
    assert all(sink.outcomes == [(True, None)] for sink in sinks)


def test_large_frames_are_not_held_for_a_batch():
    for size, expected in (((768, 432), [4, 1]), ((3840, 2160), [1] * 5)):
        lengths = []
        engine = Engine(lambda frames, lengths=lengths: lengths.append(len(frames)), 1, 4)
        list(run_pipeline(engine, None, [route(Numbers(5, size=size))]))
        assert lengths == expected


@pytest.mark.parametrize("batch", [1, 3])
def test_a_failing_source_first_gives_what_it_has(batch):
    sink = Notes()
    list(run_pipeline(Engine(batch=batch), None, [route(Numbers(5, fails=True), sink)]))
    assert sink.frames == [0, 1, 2, 3, 4]
    assert [(complete, str(error)) for complete, error in sink.outcomes] == [(False, "source")]


@pytest.mark.parametrize("at_once", [1, 2])
def test_an_error_in_opening_inference_or_a_sink_ends_only_its_source(at_once):
    engine = Engine(lambda frames: 1 / (frames[0].raw.label != "bad" or frames[0].index - 7))
    endless = [Numbers(label="bad"), Numbers()]
    sinks = [Notes(), Notes(), Notes(fail=KeyError()), Notes()]
    routes = [Route(lambda: [][0], (), sinks[:1]), *map(route, [*endless, Numbers(9)], sinks[1:], strict=True)]
    list(run_pipeline(engine, None, routes, at_once))
    assert [len(sink.frames) for sink in sinks] == [0, 7, 3, 9]
    errors = [type(error) for sink in sinks for _, error in sink.outcomes]
    assert errors == [IndexError, ZeroDivisionError, KeyError, type(None)]
    assert all(source.closed for source in endless)


def test_an_output_s_error_ends_the_run_and_closes_every_sink():
    sinks, never = [Notes(), Notes(fail=OutputError("full"))], Numbers(3)
    with pytest.raises(OutputError):
        list(run_pipeline(Engine(), None, [route(Numbers(), *sinks), route(never)]))
    assert [sink.outcomes for sink in sinks] == [[(False, None)]] * 2
    assert never.read == 0


class Late(Stage):
    def __init__(self):
        self.held = []

    def process(self, result):
        self.held.append(result)
        return [self.held.pop(0)] if len(self.held) > 3 else []

    def flush(self):
        return self.held


@pytest.mark.parametrize(("asked", "frames", "complete"), [(99, 10, True), (6, 6, False)])
def test_what_a_stage_holds_back_arrives_even_after_a_stop(asked, frames, complete):
    sink, stage = Notes(), Late()
    routes = [route(Numbers(10), sink, stages=[stage])]
    list(run_pipeline(Engine(), None, routes, proceed=lambda: len(sink.frames) + len(stage.held) < asked))
    assert (sink.frames, sink.outcomes) == (list(range(frames)), [(complete, None)])


def test_a_slow_model_gets_the_newest_frame():
    source, sink = Ticker(), Notes()
    source.go.release()
    threading.Thread(target=source.done.acquire).start()
    engine = Engine(lambda frames: len(sink.frames) < 3 and source.burst())  # ten more arrive while the model works
    list(run_pipeline(engine, None, [route(source, sink)], proceed=lambda: len(sink.frames) < 4))
    assert [index % 10 for index in sink.frames[2:]] == [9, 9]
    assert sink.outcomes == [(True, None)]


def test_live_sources_hold_up_no_file_and_share_a_batch_by_size():
    cameras = [Ticker(label="a"), Ticker(label="b", size=(4, 3)), Ticker(label="c")]
    file, batches = Notes(), []

    def work(frames):
        if not batches:  # the file's frame: the cameras' arrive meanwhile
            for camera in cameras:
                camera.burst()
        batches.append([(frame.raw.label, frame.index) for frame in frames])

    routes = [*map(route, cameras), route(Numbers(1), file)]
    list(run_pipeline(Engine(work, 1, 4), None, routes, proceed=lambda: len(batches) < 3 or not file.outcomes))
    assert batches == [[("", 0)], [("a", 9), ("c", 9)], [("b", 9)]]


def test_a_silent_source_can_be_stopped():
    polls, source = itertools.count(), Ticker()
    assert list(run_pipeline(Engine(), None, [route(source)], proceed=lambda: next(polls) < 3)) == []
    wait_for(lambda: source.closed)


def test_work_ahead_stays_in_order_and_close_by():
    source = Numbers(20)
    for expected, future in enumerate(worked_ahead(lambda frame: frame.index, source, 3)):
        assert future.result() == expected
        assert source.read <= expected + 1 + 3
    assert expected == 19


def test_a_worker_stops_at_an_error_and_hands_it_on():
    worker, gate, done = BackgroundWorker("yolo-worker"), threading.Event(), []
    for call in (gate.wait, lambda: done.append(1), lambda: 1 / 0, lambda: done.append(2)):
        worker.submit(call)
    gate.set()
    with pytest.raises(ZeroDivisionError):
        worker.close()
    assert done == [1]


def test_a_worker_makes_its_caller_wait_when_it_is_far_behind():
    worker, gate, submitted = BackgroundWorker("yolo-worker"), threading.Event(), []
    caller = threading.Thread(target=lambda: submitted.extend(worker.submit(gate.wait) for _ in range(50)))
    caller.start()
    caller.join(0.1)
    assert len(submitted) <= MAX_BEHIND + 1
    gate.set()
    caller.join()
    worker.close()
    assert len(submitted) == 50


def test_the_garbage_collector_may_close_a_stream_in_one_of_its_own_threads():
    abandoned, closed = threading.Event(), threading.Event()

    def collect(frames):
        if frames[0].index == 1:
            abandoned.wait()
            results.close()
            closed.set()

    source = Numbers()
    results = run_pipeline(Engine(collect), None, [Route(lambda: source)])
    next(results)
    abandoned.set()
    assert closed.wait(5)
    wait_for(lambda: source.closed and not our_threads())  # closed from inside, so nothing has joined them
