"""What `yolo detect` and `yolo webcam` do: a route for each task of a plan, and the pipeline over them all."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from yolocli.base.addresses import is_url, public_name
from yolocli.base.errors import YoloError
from yolocli.detector import Detector
from yolocli.geometry.drawing import Labels
from yolocli.jobs.job import Job
from yolocli.jobs.plan import OutputPlan, Task, is_still
from yolocli.jobs.resume import resume, settings_digest
from yolocli.media.sources.camera import Camera, CameraMode
from yolocli.media.sources.opening import may_be_live, open_source
from yolocli.media.sources.source import WHOLE, Excerpt, Source
from yolocli.outputs.crops import Crops
from yolocli.outputs.journal import Work
from yolocli.outputs.media_file import MediaFile
from yolocli.outputs.record_file import RecordFile
from yolocli.outputs.record_sink import STANDARD_OUTPUT, Recorder, RecordPipe, RecordSink, RecordTarget
from yolocli.outputs.records import is_mot
from yolocli.outputs.tally import SourceTally
from yolocli.runtime.grid_view import GridView
from yolocli.runtime.pipeline import Route, Sink

log = logging.getLogger("yolocli")


@dataclass(frozen=True)
class DetectOptions:
    track: bool = False
    view: str = "boxes"
    excerpt: Excerpt = WHOLE
    show: bool = False
    duration: float | None = None  # seconds from the first frame
    camera: CameraMode | None = None  # if given, a source that is no URL is a camera
    blur: Sequence[str] | None = None  # classes
    blur_style: str = "blur"
    labels: Labels = "full"
    crops: Path | None = None  # a folder

    def __post_init__(self) -> None:
        if self.crops and self.view == "grid":
            raise YoloError("--crops needs the frames as they are, and --view grid redraws them. Give one of them.")
        if self.crops and (is_url(self.crops) or self.crops.is_file()):
            raise YoloError(f"Crops cannot be saved in {self.crops}. Give --crops a folder.")


class DetectJob(Job):
    def __init__(self, detector: Detector, plan: OutputPlan, options: DetectOptions) -> None:
        super().__init__(detector, options.duration)
        options = replace(options, track=options.track or is_mot(plan.records))
        self.plan, self.options = plan, options
        self.selection, self.stages = detector.processing(options.track, options.blur, options.blur_style)
        self.views = [GridView(detector.model.info, options.labels)] if options.view == "grid" else []
        self.selection = self.selection._replace(every_candidate=bool(self.views))
        hidden = options.blur and (sorted(options.blur), options.blur_style)
        saved = (options.labels, options.crops and str(options.crops.resolve()))
        self.settings = settings_digest(detector, options.track, options.view, options.excerpt, hidden, saved)

    def work(self, stack: ExitStack) -> None:
        target = self.record_target()
        recorder = Recorder(target) if target else None
        if recorder:
            stack.callback(self.close_records, recorder)
        tasks = self.tasks_left(target)
        self.begin([task.source for task in tasks], stack, self.options.show, self.options.labels)
        self.run_routes(self.routes(tasks, recorder), self.selection)

    def record_target(self) -> RecordTarget | None:
        path = self.plan.records
        if path is None:
            return None
        clocked = any(may_be_live(task.source) for task in self.plan.tasks) or self.options.camera is not None
        if path == STANDARD_OUTPUT or path.is_fifo() or path.is_char_device():
            return RecordPipe(path, clocked)
        return RecordFile(path, self.plan.if_records_exist, self.settings, clocked)

    def close_records(self, recorder: Recorder) -> None:
        complete = False
        try:
            recorder.close()
            complete = self.succeeded
        finally:
            self.tally.records = recorder.target.close(complete)

    def tasks_left(self, records: RecordTarget | None) -> list[Task]:
        tasks = self.plan.tasks
        if self.plan.skip_existing:
            tasks = resume(tasks, self.settings, records if isinstance(records, RecordFile) else None)
            if skipped := len(self.plan.tasks) - len(tasks):
                log.info("Skipping %d of the sources, which are finished.", skipped)
        if self.options.track and any(is_still(task.source) for task in tasks):
            log.warning(
                "Pictures are not tracked, since each is a source of its own. "
                "If they are the frames of a video, such as 0001.jpg, 0002.jpg and so on, join them first: "
                "ffmpeg -framerate 25 -i %04d.jpg -c copy video.mov"
            )
        return tasks

    def open(self, name: str | int, sound: bool) -> Source:
        if self.options.camera and not is_url(name):
            return Camera(name, self.options.camera)
        return open_source(name, self.options.excerpt, self.at_once, sound)

    def routes(self, tasks: list[Task], recorder: Recorder | None) -> Iterator[Route]:
        recorded = itertools.count()
        for number, task in enumerate(tasks):
            sinks: list[Sink] = []
            if recorder and task.record:  # first, so that a run whose records are refused has saved nothing
                sinks.append(RecordSink(recorder, next(recorded), task.identity))
            if task.output:
                work = task.identity and Work(task.identity, self.settings)
                sinks.append(MediaFile(task.output, task.if_exists, work, self.tally.count_saved, self.options.labels))
            if self.options.crops:
                sinks.append(Crops(self.options.crops, task.relative, self.tally.count_crop))
            if self.viewer:
                sinks.append(self.viewer)
            sinks.append(SourceTally(self.tally, number, public_name(task.source)))
            yield Route(partial(self.open, task.source, sound=bool(task.output)), [*self.stages(), *self.views], sinks)
