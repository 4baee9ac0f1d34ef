"""What every engine offers."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from yolocli.geometry.detections import Detections
from yolocli.geometry.framing import Framing, Placement
from yolocli.geometry.selection import Candidates, Selection
from yolocli.media.frame import Frame, timed

# From [H, W, 3] RGB bytes to boxes [N, 4] in input pixels and scores [N, classes]. Any thread may call it.
Forward = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

RECENT_RUNNERS = 4  # are kept after their use, because the next file is most often like one of the last


def blank_input(framing: Framing, size: tuple[int, int] | None = None) -> np.ndarray:
    """A grey picture for a network's first run: of this size, or else as small as the framing makes any."""
    width, height = size or framing.place((framing.size[0], framing.size[1] / 8)).size
    return np.full((height, width, 3), framing.grey, np.uint8)


class Runner(ABC):
    """An engine that is ready for frames of one shape, or of any. Threads may share one."""

    @abstractmethod
    def prepare(self, frame: Frame) -> Any:
        """The frame as `infer` takes it."""

    @abstractmethod
    def infer(self, prepared: Sequence[Any]) -> list[Candidates]:
        """For up to the engine's `batch` of frames."""

    def infer_above(self, prepared: Sequence[Any], floor: float | None) -> list[Candidates]:
        """The same, for an engine that saves time by leaving out the boxes that have no score above `floor`."""
        return self.infer(prepared)

    def detect(self, frames: Sequence[Frame], selection: Selection) -> list[tuple[Detections, Candidates]]:
        with timed("scale", frames):
            prepared = [self.prepare(frame) for frame in frames]
        with timed("network", frames):
            candidates = self.infer_above(prepared, selection.floor)
        with timed("nms", frames):
            found: list[Detections] = []
            pairs = zip(frames, candidates, strict=True)
            for (size, _), alike in itertools.groupby(pairs, lambda pair: (pair[0].size, pair[1].placement)):
                found += selection.apply_to_batch([one for _, one in alike], size)
        return list(zip(found, candidates, strict=True))


class HostRunner(Runner):
    """Scales on the CPU, and gives the network one picture at a time."""

    def __init__(self, framing: Framing, forward: Forward) -> None:
        self.framing, self.forward = framing, forward

    def prepare(self, frame: Frame) -> tuple[np.ndarray, Placement]:
        return frame.as_input(self.framing)

    def infer(self, prepared: Sequence[tuple[np.ndarray, Placement]]) -> list[Candidates]:
        return [Candidates(*self.forward(picture), placement) for picture, placement in prepared]


class Engine(ABC):
    name: str  # such as "OpenVINO"
    precision: str  # such as "int8"
    device: str  # such as "CPU (2 cores)"
    lanes: int  # how many batches are best in flight at once
    batch = 1  # how many frames are best in each
    batch_pixels = float("inf")  # a batch is also full when its frames have so many

    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        self._runners: WeakValueDictionary[Hashable, Runner] = WeakValueDictionary()
        self._recent: deque[Runner] = deque(maxlen=RECENT_RUNNERS)
        self._opening = threading.Lock()

    def __str__(self) -> str:
        return f"{self.name} {self.precision}"

    def open(self, frame: Frame | None, *, parallel: bool) -> Runner:
        """A runner for frames like this one, or with None for frames of any shape.

        Making one can take a second. It lasts as long as someone keeps it, and all who ask for the same share it.
        With `parallel`, it is made for `lanes` batches at once, and otherwise to finish each as soon as can be.
        """
        shape = self.shape_of(frame)
        with self._opening:
            runner = self._runners.get((shape, parallel)) or self.make_runner(shape, parallel)
            self._runners[shape, parallel] = runner
            if runner in self._recent:
                self._recent.remove(runner)
            self._recent.append(runner)
        return runner

    def shape_of(self, frame: Frame | None) -> tuple[int, int] | None:
        """What a runner is made for: the width and height of the network's input, or None for any."""
        if self.framing.one_size:
            return self.framing.size
        return self.framing.place(frame.shown_size).size if frame else None

    @abstractmethod
    def make_runner(self, shape: tuple[int, int] | None, parallel: bool) -> Runner: ...
