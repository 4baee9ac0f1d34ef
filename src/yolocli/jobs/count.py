"""What `yolo count` does."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from yolocli.analysis.counting import ObjectCounter, totals
from yolocli.base.addresses import public_name
from yolocli.base.errors import YoloError, refuse_both, writing
from yolocli.base.files import RUNS, write_atomically
from yolocli.detector import Detector
from yolocli.geometry.place_drawing import draw_preview
from yolocli.geometry.places import Place
from yolocli.jobs.job import Job
from yolocli.jobs.plan import check_target, inode
from yolocli.media.frame import Frame
from yolocli.media.pictures import write_picture
from yolocli.media.sources.opening import open_source
from yolocli.media.sources.source import WHOLE, Excerpt
from yolocli.outputs.count_table import CountRows, CountTable
from yolocli.outputs.media_file import MediaFile
from yolocli.outputs.output_file import IfExists, OutputFile
from yolocli.outputs.tally import SourceTally
from yolocli.runtime.counting import Counting
from yolocli.runtime.pipeline import Route, Sink
from yolocli.runtime.tracking import Tracking

FOLDER = RUNS / "count"
STANDARD_IMGSZ = 640  # more than the model's own: a crowd's small and half-hidden people must be seen to be counted


@dataclass(frozen=True)
class CountPlan:
    """Making one checks it, before any work starts."""

    sources: Sequence[str | int]
    places: Sequence[Place]
    every: float = 60
    table: Path | None = None  # by default a free name in `FOLDER`
    save: bool = True
    video: Path | None = None
    overwrite: bool = False
    show: bool = False
    excerpt: Excerpt = WHOLE

    def __post_init__(self) -> None:
        ObjectCounter(self.places, self.every)
        refuse_both({"-o": self.table, "--no-save": not self.save})
        if self.table and self.table.suffix.lower() != ".csv":
            raise YoloError(
                f"The table is saved as CSV. Name it {self.table.stem or 'counts'}.csv; --video saves video."
            )
        if self.video and (self.video.suffix.lower() != ".mp4" or len(self.sources) > 1):
            raise YoloError("--video saves one source as an .mp4 file. Give one source, and such a name.")
        inputs = set(map(inode, self.sources))
        for path in filter(None, (self.table, self.table and self.table.with_suffix(".png"), self.video)):
            check_target(path, inputs, self.overwrite)

    @property
    def if_exists(self) -> IfExists:
        return IfExists.REPLACE if self.overwrite else IfExists.REFUSE


class CountJob(Job):
    def __init__(self, detector: Detector, plan: CountPlan, duration: float | None = None) -> None:
        super().__init__(detector, duration)
        self.plan = plan
        self.counters: list[ObjectCounter] = []
        self.table_file: Path | None = None
        self.chart_file: Path | None = None

    def totals(self) -> dict[str, Any]:
        return totals(self.counters, self.detector.wanted_classes)

    def work(self, stack: ExitStack) -> None:
        plan, table = self.plan, None
        if plan.save:
            table = CountTable(plan.table or FOLDER / "counts.csv", plan.if_exists if plan.table else IfExists.NUMBER)
            stack.callback(self.close_table, table)
        self.begin(plan.sources, stack, plan.show)
        self.run_routes(self.routes(table), self.detector.selection(track=True))

    def routes(self, table: CountTable | None) -> Iterator[Route]:
        plan = self.plan
        for number, name in enumerate(plan.sources):
            self.counters.append(counter := ObjectCounter(plan.places, plan.every))
            sinks: list[Sink] = [CountRows(table, counter, self.detector.wanted_classes)] if table else []
            if plan.video:
                sinks.append(MediaFile(plan.video, plan.if_exists, on_saved=self.tally.count_saved))
            if self.viewer:
                sinks.append(self.viewer)
            sinks.append(SourceTally(self.tally, number, public_name(name)))
            stages = [Tracking(self.detector.conf), Counting(counter, draws=bool(plan.video or self.viewer))]
            yield Route(partial(open_source, name, plan.excerpt, self.at_once), stages, sinks)

    def close_table(self, table: CountTable) -> None:
        self.table_file = table.close(self.succeeded)
        if self.table_file and table.rows:
            from yolocli.outputs.count_chart import chart  # matplotlib is slow to import

            content = chart(table.rows.values(), distinct=not self.plan.places)
            if_exists = table.if_exists if self.table_file == self.plan.table else IfExists.NUMBER
            file = OutputFile(self.table_file.with_suffix(".png"), if_exists, locked=False)
            with writing(file.path):
                write_atomically(file.path, content, durable=False)
            self.chart_file = file.close(complete=True)


def check_preview(path: Path, source: str | int, overwrite: bool) -> None:
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise YoloError(f"The preview is a picture. Name it {path.stem or 'preview'}.jpg, or leave out -o.")
    check_target(path, {inode(source)}, overwrite)


def first_frame(source: str | int, excerpt: Excerpt) -> Frame:
    with closing(open_source(source, excerpt, sound=False)) as opened:
        return next(iter(opened))


def pick_places(frame: Frame, places: Sequence[Place]) -> Sequence[Place]:
    """Where there is a display, the user may click more."""
    from yolocli.media.place_picker import PlacePicker  # imports pygame

    for place in places:
        place.points(frame.size)
    try:
        picker = PlacePicker(frame, list(places))
    except YoloError:
        return places
    return picker.run()


def save_preview(frame: Frame, places: Sequence[Place], path: Path | None) -> Path | None:
    picture = draw_preview(frame.rgb(), places)
    file = OutputFile(path or FOLDER / "preview.jpg", IfExists.REPLACE if path else IfExists.NUMBER, locked=False)
    write_picture(file.path, picture)
    return file.close(complete=True)
