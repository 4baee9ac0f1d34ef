"""Any number of sources through one engine.

    reader threads ──► lane threads ──► the caller's thread
    open, decode       scale, network, NMS

Each source's frames come out in the order they went in. A file loses none, and is read only a little ahead. A live
source is read without pause, and only its newest frame waits for a lane.
"""

import atexit
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Protocol

from yolocli.engines.base import Engine, Runner
from yolocli.geometry.selection import Selection
from yolocli.media.frame import Frame
from yolocli.media.sources.source import Source
from yolocli.runtime.result import Result

POLL_SECONDS = 0.03
CLOSE_SECONDS = 2.0  # the wait for readers: a read from a stalled pipe, disk or network cannot be broken off


class Openable(Protocol):
    @property
    def open(self) -> Callable[[], Source]: ...


@dataclass(eq=False)
class Feed[Owner: Openable]:
    """The scheduler's state for one source."""

    owner: Owner
    source: Source | None = None  # until it is open
    cancelled: bool = False
    runner: Runner | None = None  # kept here, so that other sources' shapes never push it out
    runner_size: tuple[float, float] | None = None
    numbers: Iterator[int] = field(default_factory=itertools.count)
    due: int = 0  # the number of the next batch to be delivered
    finished: dict[int, Batch[Owner]] = field(default_factory=dict)  # those that wait for an earlier one
    newest: Batch[Owner] | None = None  # live: the batch that waits for a lane
    latest: Result | None = None  # live: the last from the network
    busy: bool = False  # live: a frame is on its way to the caller

    @property
    def live(self) -> bool:
        return self.source is not None and self.source.live


@dataclass(eq=False)
class Batch[Owner: Openable]:
    feed: Feed[Owner]
    number: int
    frames: list[Frame]
    last: bool = False
    error: Exception | None = None  # what ended the source after these frames
    results: list[Result] = field(default_factory=list)


class Scheduler[Owner: Openable]:
    """Opens the owners' sources in order, and reads `at_once` of them at a time. Live ones do not count."""

    def __init__(self, engine: Engine, selection: Selection, owners: Iterable[Owner], at_once: int = 1) -> None:
        self.engine, self.selection, self.owners, self.at_once = engine, selection, iter(owners), at_once
        self.changed = threading.Condition()  # guards all that follows
        self.waiting: list[Batch[Owner]] = []  # for a lane, oldest first
        self.reading: set[Feed[Owner]] = set()
        self.readers: list[threading.Thread] = []
        self.unfinished = 0  # readers that have not ended, and batches that have not been delivered
        self.closed = False
        # For batches of files: one in each lane, one being filled by each reader, and one with the caller.
        self.room = threading.Semaphore(engine.lanes + at_once + 1)
        self.done: queue.SimpleQueue[Batch[Owner] | BaseException | None] = queue.SimpleQueue()
        self.lanes = [start_thread(self.run_lane, "yolo-lane") for _ in range(engine.lanes)]
        for _ in range(at_once):
            self.add_reader()
        atexit.register(self.close)  # a thread that is still in the engine when Python ends would abort the process

    def __iter__(self) -> Iterator[Batch[Owner] | None]:
        """Finished batches, and None every few hundredths of a second in which there is none.

        A live source's first batch has no frames. After a source's `last` batch, or `cancel`, it has no more.
        """
        while self.unfinished:
            try:
                batch = self.done.get(timeout=POLL_SECONDS)
            except queue.Empty:
                yield None
                continue
            if isinstance(batch, BaseException):
                raise batch
            if batch is None:  # a reader has ended
                with self.changed:
                    self.unfinished -= 1
                continue
            feed = batch.feed
            feed.finished[batch.number] = batch
            while due := feed.finished.pop(feed.due, None):
                feed.due += 1
                self.release(feed)
                if not feed.cancelled:
                    if due.error:
                        self.cancel(feed)
                    yield due

    def release(self, feed: Feed[Owner]) -> None:
        """Make room for the source's next batch."""
        with self.changed:
            self.unfinished -= 1
            if feed.live:
                feed.busy = False
                self.changed.notify()
        if not feed.live:
            self.room.release()

    def cancel(self, feed: Feed[Owner]) -> None:
        feed.cancelled = True
        if feed.source:
            feed.source.interrupt()

    def close(self) -> None:
        atexit.unregister(self.close)
        with self.changed:
            if self.closed:
                return
            self.closed = True
            for feed in self.reading:
                self.cancel(feed)
            self.changed.notify_all()
        self.room.release(len(self.readers))
        if threading.current_thread() in (*self.readers, *self.lanes):
            return  # the garbage collector has closed an abandoned stream, and this thread may hold the lock
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in self.readers:
            thread.join(max(deadline - time.monotonic(), 0))
        for thread in self.lanes:
            thread.join()

    # The readers

    def add_reader(self) -> None:
        with self.changed:
            if not self.closed:
                self.unfinished += 1
                self.readers.append(start_thread(self.run_reader, "yolo-reader"))

    def run_reader(self) -> None:
        try:
            while feed := self.next_feed():
                self.read(feed)
                if feed.live:  # another reader has taken this one's place
                    break
            self.done.put(None)
        except BaseException as error:
            self.done.put(error)

    def next_feed(self) -> Feed[Owner] | None:
        with self.changed:
            owner = None if self.closed else next(self.owners, None)
            if owner is None:
                return None
            self.reading.add(feed := Feed(owner))
            return feed

    def read(self, feed: Feed[Owner]) -> None:
        """All of a source. Its last batch takes the frames that are left over, and its error."""
        frames: list[Frame] = []
        failure = None
        self.room.acquire()
        if feed.cancelled:
            return
        try:
            feed.source = source = feed.owner.open()
            with closing(source), closing(iter(source)) as incoming:
                if source.live:
                    self.room.release()
                    self.add_reader()
                    self.submit(feed, [])
                while not feed.cancelled and (frame := next(incoming, None)):
                    if source.live:
                        self.offer(feed, frame)
                        continue
                    frames.append(frame)
                    if self.is_full(source, frames):
                        self.submit(feed, frames)
                        frames = []
                        self.room.acquire()
        except Exception as error:
            failure = error
        with self.changed:
            self.reading.remove(feed)
            self.submit(feed, frames, last=True, error=failure)

    def is_full(self, source: Source, frames: list[Frame]) -> bool:
        if source.still:  # it goes as its source's last batch, which saves handing over two
            return False
        if not source.batchable or len(frames) == self.engine.batch:
            return True
        return len(frames) * math.prod(frames[-1].size) >= self.engine.batch_pixels

    def submit(
        self, feed: Feed[Owner], frames: list[Frame], last: bool = False, error: Exception | None = None
    ) -> Batch[Owner]:
        batch = Batch(feed, next(feed.numbers), frames, last, error)
        with self.changed:
            self.unfinished += 1
            if frames:
                self.waiting.append(batch)
                self.changed.notify()
            else:
                self.done.put(batch)
        return batch

    def offer(self, feed: Feed[Owner], frame: Frame) -> None:
        """A live frame takes the place of one that is still waiting."""
        with self.changed:
            if feed.newest:
                frame.unchanged &= feed.newest.frames[0].unchanged  # or the change would never be looked at
                feed.newest.frames = [frame]
            else:
                feed.newest = self.submit(feed, [frame])

    # The lanes

    def run_lane(self) -> None:
        while batches := self.take():
            self.detect(batches)
            for batch in batches:
                self.done.put(batch)

    def take(self) -> list[Batch[Owner]]:
        """The batch that has waited longest. A live frame is joined by other live sources' frames of its size."""
        with self.changed:
            while not self.closed:
                if ready := [batch for batch in self.waiting if not batch.feed.busy]:
                    taken = ready[:1]
                    if ready[0].feed.live:
                        size = ready[0].frames[0].shown_size
                        alike = [batch for batch in ready if batch.feed.live and batch.frames[0].shown_size == size]
                        taken = alike[: self.engine.batch]
                    for batch in taken:
                        self.waiting.remove(batch)
                        batch.feed.newest, batch.feed.busy = None, batch.feed.live
                    return taken
                self.changed.wait()
            return []

    def detect(self, batches: list[Batch[Owner]]) -> None:
        """Fill in the batches' results, or their error."""
        for batch in batches:
            if batch.feed.latest and batch.frames[0].unchanged:
                batch.results = [replace(batch.feed.latest, captured=batch.frames[0])]
        pairs = [(batch, frame) for batch in batches if not batch.results for frame in batch.frames]
        try:
            for _, group in itertools.groupby(pairs, lambda pair: pair[1].shown_size):  # a video's size can change
                owners, frames = zip(*group, strict=True)
                runners = [self.runner_for(batch.feed, frames[0]) for batch in set(owners)]
                found = runners[0].detect(frames, self.selection)
                for batch, frame, (detections, candidates) in zip(owners, frames, found, strict=True):
                    assert batch.feed.source
                    batch.results.append(Result(batch.feed.source, frame, detections, candidates=candidates))
                    batch.feed.latest = batch.results[-1] if batch.feed.live else None
        except Exception as error:
            if len(batches) == 1:
                batches[0].last, batches[0].error = True, error
            else:  # find out whose frame it was
                for batch in batches:
                    self.detect([batch])

    def runner_for(self, feed: Feed[Owner], frame: Frame) -> Runner:
        assert feed.source
        with self.changed:
            if feed.runner and feed.runner_size == frame.shown_size:
                return feed.runner
        # A lone camera or picture has no other frame to work on, so all cores go to making its one frame quick.
        parallel = self.at_once > 1 or not (feed.source.live or feed.source.still)
        runner = self.engine.open(None if feed.source.still else frame, parallel=parallel)
        with self.changed:
            feed.runner, feed.runner_size = runner, frame.shown_size
        return runner


def start_thread(work: Callable[[], None], name: str) -> threading.Thread:
    """A daemon, so that a program can end while a reader is stalled, or without closing its stream."""
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread
