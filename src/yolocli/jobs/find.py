"""What `yolo find` does."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from yolocli.analysis.visits import Visits
from yolocli.base.addresses import is_url, public_name
from yolocli.base.errors import OutputError, YoloError, refuse_both
from yolocli.base.files import RUNS, free_name
from yolocli.base.machine import rank_and_world
from yolocli.base.threads import BackgroundWorker
from yolocli.detector import Detector
from yolocli.jobs.job import Job
from yolocli.jobs.resume import settings_digest
from yolocli.media.clips import Span, cut_clips
from yolocli.media.sources.identity import Identity, identify
from yolocli.outputs.event_folder import CLIPS, EventFolder, Record, as_record
from yolocli.outputs.journal import Work
from yolocli.outputs.tally import SourceTally, explain
from yolocli.runtime.pipeline import Outcome, Route, Sink
from yolocli.runtime.result import Result
from yolocli.runtime.search import Search

FOLDER = RUNS / "find"
MARGIN = 1.0  # seconds of a clip before and after its event
MAX_CLIP = 60.0  # seconds: a car that is parked all day is not worth a copy of the day

log = logging.getLogger("yolocli")


@dataclass(frozen=True)
class FindPlan:
    sources: Sequence[str | int]
    folder: Path | None = None  # by default `FOLDER`, or a free name like it
    save: bool = True
    overwrite: bool = False
    skip_existing: bool = False

    def __post_init__(self) -> None:
        if not self.save and (self.folder or self.skip_existing):
            raise YoloError("--no-save leaves no folder for -o or --skip-existing. Leave one of them out.")
        refuse_both({"--overwrite": self.overwrite, "--skip-existing": self.skip_existing})
        if is_url(self.folder):
            raise YoloError("Events cannot be sent to a URL. Give -o a folder.")

    def open_folder(self) -> EventFolder | None:
        shared = self.skip_existing or self.overwrite or rank_and_world()[1] > 1
        return EventFolder(self.folder or (FOLDER if shared else free_name(FOLDER))) if self.save else None


@dataclass(frozen=True)
class FindTask:
    source: str | int
    work: Work | None
    replaces: Sequence[str] = ()  # the pictures of its earlier events
    earlier_complete: bool = False


class EventSink(Sink):
    """Saves each event's picture as it ends, which frees its frame, and hands all on when the source does."""

    def __init__(self, visits: Visits, folder: EventFolder | None, done: Callable[[list[Record], bool], None]) -> None:
        self.visits, self.folder, self.done = visits, folder, done
        self.records: list[Record] = []
        self.has_frames = False

    def write(self, result: Result) -> None:
        self.has_frames = True
        self.take_events()

    def take_events(self) -> None:
        self.records += map(self.folder.save_picture if self.folder else as_record, self.visits.take_ended())

    def close(self, outcome: Outcome) -> None:
        self.take_events()
        if self.has_frames:
            self.done(sorted(self.records, key=lambda record: record["start"]), outcome.complete)


class FindJob(Job):
    """`report` gets each source's events in order, once they are saved. It is called in another thread."""

    skims = True

    def __init__(
        self, detector: Detector, plan: FindPlan, search: Search, report: Callable[[list[Record]], None]
    ) -> None:
        super().__init__(detector)
        self.plan, self.search, self.report, self.folder = plan, search, report, plan.open_folder()
        self.found: Counter[str] = Counter()
        self.page: Path | None = None

    def work(self, stack: ExitStack) -> None:
        tasks = self.tasks()
        stack.callback(self.write_page)
        saver = stack.enter_context(closing(BackgroundWorker("yolo-clips")))
        self.begin([task.source for task in tasks], stack)
        self.run_routes(self.routes(tasks, saver), self.detector.selection(track=True))

    def tasks(self) -> list[FindTask]:
        search, (rank, world) = self.search, rank_and_world()
        places = [[zone.text for zone in zones] for zones in (search.within.zones, search.within.ignored)]
        settings = settings_digest(self.detector, float(search.min_time), search.every_frame, places)
        searched, sources, tasks = self.folder.searched() if self.folder else {}, self.plan.sources[rank::world], []
        for source in sources:
            identity = identify(source)
            work, earlier = identity and Work(identity, settings), identity and searched.get((identity.place, settings))
            if not earlier:
                tasks.append(FindTask(source, work))
            elif not earlier["complete"] or self.plan.overwrite:
                tasks.append(FindTask(source, work, earlier["pictures"], earlier["complete"]))
            elif Identity(*earlier["source"]) != identity:  # another recording has taken its name
                tasks.append(FindTask(source, work))
            elif not self.plan.skip_existing:
                assert self.folder
                raise YoloError(
                    f"{self.folder.path} has this search of {public_name(source)} already. "
                    "Add --skip-existing or --overwrite, or choose another folder."
                )
        if skipped := len(sources) - len(tasks):
            log.info("Skipping %d of the sources, which are finished.", skipped)
        return tasks

    def routes(self, tasks: list[FindTask], saver: BackgroundWorker) -> Iterator[Route]:
        for number, task in enumerate(tasks):
            stages, visits = self.search.stages()

            def done(records: list[Record], complete: bool, task: FindTask = task) -> None:
                saver.submit(partial(self.save, task, records, complete))

            sinks = [EventSink(visits, self.folder, done), SourceTally(self.tally, number, public_name(task.source))]
            yield Route(partial(self.search.open, task.source, self.at_once), stages, sinks)

    def save(self, task: FindTask, records: list[Record], complete: bool) -> None:
        if self.folder:
            if task.earlier_complete and not complete:
                log.warning(
                    "The earlier events of %s are kept, since this search is incomplete.", public_name(task.source)
                )
                self.folder.discard(records)
                return
            if records and task.work:  # a pipe cannot be read again
                self.add_clips(self.folder, str(task.source), records)
            self.folder.add(records, task.work, complete, task.replaces)
            self.page = self.folder.path
        self.found.update(record["class"] for record in records)
        self.report(records)

    def add_clips(self, folder: EventFolder, source: str, records: list[Record]) -> None:
        spans = []
        for record in records:
            start = max(record["start"] - MARGIN, 0)
            spans.append(Span(start, min(record["end"] + MARGIN, start + MAX_CLIP), folder.claim_clip(record)))
        try:
            cut_clips(source, spans)
        except OutputError:
            raise
        except Exception as error:
            log.warning("Clips are missing. %s", explain(error, public_name(source)))
        finally:
            for record, span in zip(records, spans, strict=True):
                if span.path.stat().st_size:
                    record["clip"] = f"{CLIPS}/{span.path.name}"
                else:
                    span.path.unlink()

    def write_page(self) -> None:
        if self.folder and self.page:
            self.page = self.folder.write_page()
