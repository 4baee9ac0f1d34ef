"""What `yolo watch` does."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from yolocli.analysis.live_events import HISTORY_SECONDS, LiveEvents
from yolocli.analysis.visits import GONE_SECONDS
from yolocli.base.errors import YoloError
from yolocli.base.files import RUNS
from yolocli.detector import Detector
from yolocli.geometry.class_words import class_numbers
from yolocli.jobs.job import Job, window_is_optional
from yolocli.jobs.watch_config import CameraSettings
from yolocli.media.sources.unattended import Unattended
from yolocli.outputs.camera_post import CameraPost
from yolocli.outputs.event_folder import EventFolder, Record
from yolocli.outputs.live_recording import EventRecorder
from yolocli.outputs.notices import Notifier, Receiver
from yolocli.outputs.retention import Caretaker, Keep
from yolocli.outputs.tally import SourceTally
from yolocli.runtime.motion_gate import MotionGate
from yolocli.runtime.pipeline import Route, Stage
from yolocli.runtime.tracking import Tracking
from yolocli.runtime.watching import OnlyClasses, Watching

if TYPE_CHECKING:
    from yolocli.outputs.camera_grid import CameraGrid

FOLDER = RUNS / "watch"
MAX_PRE = 30.0  # seconds: the sound of no more is kept


@dataclass(frozen=True)
class WatchPlan:
    cameras: Sequence[CameraSettings]
    folder: Path = FOLDER
    receivers: Sequence[Receiver] = ()
    keep: Keep | None = None
    detect_fps: float = 5
    min_time: float = 1
    pre: float = 5
    post: float = 5
    max_clip: float = 120
    cooldown: float = 30
    skips_still: bool = True
    show: bool = False

    def __post_init__(self) -> None:
        if not 0.5 <= self.detect_fps <= 120:
            raise YoloError(f"--detect-fps is {self.detect_fps:g}. Use 0.5 to 120.")
        if self.pre > MAX_PRE:
            raise YoloError(f"--pre is {self.pre:g} s. Use {MAX_PRE:g} s or less.")


class WatchJob(Job):
    def __init__(self, detector: Detector, plan: WatchPlan, duration: float | None = None) -> None:
        super().__init__(detector, duration)
        self.plan, self.folder = plan, EventFolder(plan.folder)
        self.class_ids = [class_numbers(camera.classes, detector.classes) for camera in plan.cameras]
        self.posts: list[CameraPost] = []
        self.found: Counter[str] = Counter()
        self.grid: CameraGrid | None = None

    def work(self, stack: ExitStack) -> None:
        plan = self.plan
        stack.enter_context(self.folder.watched())
        notifier = stack.enter_context(closing(Notifier(plan.receivers, plan.cooldown)))
        caretaker = stack.enter_context(closing(Caretaker(self.folder, plan.keep)))

        def count(record: Record) -> None:
            self.found[record["class"]] += record.get("part", 1) == 1
            caretaker.changed.set()

        recorder = stack.enter_context(closing(EventRecorder(self.folder, notifier, plan.pre, plan.post, count)))
        routes = [self.route(number, recorder, notifier) for number in range(len(plan.cameras))]
        self.begin([camera.address for camera in plan.cameras], stack)
        self.tally.first_frame = self.tally.started  # --duration runs whether or not a camera answers
        if plan.show:
            self.open_grid(stack)
        wanted = np.unique(np.concatenate(self.class_ids)) if all(self.class_ids) else None
        self.run_routes(routes, self.detector.selection(track=True)._replace(wanted=wanted))
        if not (self.tally.frames or self.tally.failures):
            raise YoloError("No camera gave a picture. Check the addresses, users and passwords.")

    def route(self, number: int, recorder: EventRecorder, notifier: Notifier) -> Route:
        plan, settings, class_ids = self.plan, self.plan.cameras[number], self.class_ids[number]
        camera, within = (
            Unattended(settings.name, settings.address, plan.pre + HISTORY_SECONDS + GONE_SECONDS),
            settings.area(),
        )
        events = LiveEvents(plan.min_time, plan.max_clip, within, settings.name, 1 / plan.detect_fps)
        self.posts.append(post := CameraPost(camera, events, recorder, notifier))
        stages: list[Stage] = [OnlyClasses(class_ids)] if class_ids else []
        stages += [Tracking(self.detector.conf), Watching(events, self.detector.resolution)]
        gate = MotionGate(camera, plan.detect_fps, within, self.detector.resolution, plan.skips_still)
        return Route(lambda: gate, stages, [post, SourceTally(self.tally, number, settings.name, counts_tracks=False)])

    def open_grid(self, stack: ExitStack) -> None:
        from yolocli.outputs.camera_grid import CameraGrid  # imports pygame

        with window_is_optional():
            self.grid = CameraGrid(self.posts)
            stack.callback(self.grid.window.close)

    def may_go_on(self) -> bool:
        for post in self.posts:
            post.check()
        return (self.grid is None or self.grid.refresh()) and super().may_go_on()
