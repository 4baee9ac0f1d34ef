"""What the commands that run sources through a detector share."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from yolocli.base.addresses import is_url, may_end
from yolocli.base.errors import YoloError
from yolocli.detector import Detector
from yolocli.geometry.drawing import Labels
from yolocli.geometry.selection import Selection
from yolocli.outputs.small_objects import SmallObjects
from yolocli.outputs.tally import Tally
from yolocli.runtime.pipeline import Route, run_pipeline, sources_at_once

if TYPE_CHECKING:
    from yolocli.outputs.viewer import Viewer

log = logging.getLogger("yolocli")


@contextmanager
def window_is_optional() -> Iterator[None]:
    try:
        yield
    except YoloError as error:
        log.warning("%s Going on in the terminal; Ctrl-C stops.", error)


class Job(ABC):
    """`run` fills in `tally`, which another thread may read meanwhile. It ends `duration` after the first frame."""

    skims = False  # it looks at only some of the frames

    def __init__(self, detector: Detector, duration: float | None = None) -> None:
        self.detector, self.duration, self.tally = detector, duration, Tally()
        self.tally.small_objects = None if detector.tile else SmallObjects(detector.selection())
        self.interrupted: Callable[[], object] = lambda: False
        self.viewer: Viewer | None = None
        self.at_once = 1  # sources

    def run(self) -> None:
        """A source that fails is logged and counted, and the rest go on. An output that fails ends the run."""
        with ExitStack() as stack:
            self.work(stack)

    @abstractmethod
    def work(self, stack: ExitStack) -> None:
        """Open the run's outputs on `stack`, then call `begin` and `run_routes`."""

    @property
    def stopped_early(self) -> bool:
        return self.tally.ended < self.tally.sources

    @property
    def succeeded(self) -> bool:
        """An output of the whole run replaces an earlier file only if the run reached its end with some result."""
        return not self.stopped_early and self.tally.failures < self.tally.sources

    def may_go_on(self) -> bool:
        first_frame, duration = self.tally.first_frame, self.duration
        return not self.interrupted() and not (duration and first_frame and monotonic() >= first_frame + duration)

    def begin(
        self, sources: Sequence[str | int], stack: ExitStack, show: bool = False, labels: Labels = "full"
    ) -> None:
        self.tally.sources, self.tally.started = len(sources), monotonic()
        self.at_once = sources_at_once(len(sources))
        if not (show and sources):
            return
        from yolocli.outputs.viewer import Viewer  # imports pygame

        if any(is_url(source) and not may_end(source) for source in sources[:-1]):
            raise YoloError("The window shows one source at a time, and a live stream has no end. Leave out --show.")
        with window_is_optional():
            self.viewer = Viewer(self.tally.speed, self.may_go_on, lone=len(sources) == 1, labels=labels)
            stack.callback(self.viewer.window.close)
            self.at_once = 1

    def run_routes(self, routes: Iterable[Route], selection: Selection) -> None:
        proceed = self.viewer.proceed if self.viewer else self.may_go_on
        with closing(run_pipeline(self.detector.engine, selection, routes, self.at_once, proceed)) as results:
            for _ in results:
                pass
        self.tally.finished = monotonic()
