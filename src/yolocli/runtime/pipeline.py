"""The one way for a frame: source ──► scheduler ──► engine ──► stages ──► sinks.

Stages and sinks run in the caller's thread. An error ends only its own source, unless it is an output's.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from yolocli.base.errors import OutputError
from yolocli.base.machine import allowed_cores
from yolocli.engines.base import Engine
from yolocli.geometry.selection import Selection
from yolocli.media.sources.source import Source
from yolocli.runtime.result import Result
from yolocli.runtime.scheduler import Feed, Scheduler

MAX_AT_ONCE = 8  # sources: each video holds a decoder, an encoder and their frames
ENDS_THE_RUN = (OutputError, BrokenPipeError)

log = logging.getLogger("yolocli")


class Outcome(NamedTuple):
    """How a source ended. A live one that the user stops is complete, since it has no other end."""

    complete: bool
    error: Exception | None = None


class Stage(ABC):
    """Changes one source's results. It reads and writes nothing."""

    @abstractmethod
    def process(self, result: Result) -> Iterable[Result]:
        """The results that are ready now, in order. A stage that looks ahead holds some back."""

    def flush(self) -> Iterable[Result]:
        """Those that were held back when the source ended."""
        return ()


class Sink(ABC):
    """Takes one source's results out of the pipeline."""

    @abstractmethod
    def write(self, result: Result) -> None: ...

    def close(self, outcome: Outcome) -> None:  # noqa: B027
        """Called once, even if the source gave no frame."""


class Failures(Sink):
    """Keeps the errors of the sources that it is given to."""

    def __init__(self, logged: bool = False) -> None:
        self.logged = logged
        self.errors: list[Exception] = []

    def write(self, result: Result) -> None:
        pass

    def close(self, outcome: Outcome) -> None:
        if outcome.error:
            self.errors.append(outcome.error)
            if self.logged:
                log.error("%s", outcome.error)


@dataclass(eq=False)
class Route:
    """Where one source's frames come from, and where they go."""

    open: Callable[[], Source]  # called in a reader thread, when it is this source's turn
    stages: Sequence[Stage] = ()
    sinks: Sequence[Sink] = ()

    def deliver(self, results: Sequence[Result], last: bool) -> Iterator[Result]:
        """Through the stages to the sinks."""
        for stage in self.stages:
            results = [ready for result in results for ready in stage.process(result)]
            if last:
                results += stage.flush()
        for result in results:
            for sink in self.sinks:
                sink.write(result)
            yield result

    def close(self, outcome: Outcome) -> None:
        """Close every sink. If one fails, those after it get its error as the outcome."""
        fatal = None
        for sink in self.sinks:
            try:
                sink.close(outcome)
            except ENDS_THE_RUN as error:
                outcome, fatal = Outcome(complete=False), fatal or error
            except Exception as error:
                outcome = Outcome(complete=False, error=error)
        if fatal:
            raise fatal


def sources_at_once(count: int) -> int:
    """How many of so many files it takes to keep the cores busy."""
    return max(min(count, allowed_cores(), MAX_AT_ONCE), 1)


def run_pipeline(
    engine: Engine,
    selection: Selection,
    routes: Iterable[Route],
    at_once: int = 1,
    proceed: Callable[[], bool] = lambda: True,
) -> Generator[Result]:
    """Yield each result once its sinks have it.

    `proceed` is asked before each batch, and while none comes. When it says no, or the caller leaves, every thread
    ends and the sinks of every source that had begun are closed.
    """
    scheduler = Scheduler(engine, selection, routes, at_once)
    begun: dict[Feed[Route], None] = {}  # an ordered set

    def advance(feed: Feed[Route], results: list[Result], outcome: Outcome | None) -> Iterator[Result]:
        begun[feed] = None
        try:
            yield from feed.owner.deliver(results, last=outcome is not None)
        except ENDS_THE_RUN:
            raise
        except Exception as error:
            scheduler.cancel(feed)
            outcome = Outcome(complete=False, error=error)
        if outcome:
            del begun[feed]
            feed.owner.close(outcome)

    try:
        for batch in scheduler:
            if not proceed():
                break
            if batch:
                outcome = Outcome(batch.error is None, batch.error) if batch.last else None
                yield from advance(batch.feed, batch.results, outcome)
        for feed in list(begun):
            yield from advance(feed, [], Outcome(complete=feed.live))
    finally:
        for feed in begun:
            with suppress(*ENDS_THE_RUN):  # the first error is the one to tell
                feed.owner.close(Outcome(complete=False))
        scheduler.close()
