"""What `yolo label` does: add frames and pictures to a data set, with a model's detections as their labels."""

import logging
import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic

import numpy as np

from yolocli.base.addresses import is_url, public_name
from yolocli.base.errors import YoloError
from yolocli.base.files import RUNS
from yolocli.data.model_labelled import Facts, Line
from yolocli.detector import Detector
from yolocli.geometry.class_names import find_class, tidy
from yolocli.jobs.footage import Footage, Survey, Video, folder_digest
from yolocli.jobs.job import Job
from yolocli.jobs.plan import is_still
from yolocli.media.sources.images import Picture
from yolocli.media.sources.opening import is_path, open_source
from yolocli.media.sources.source import Source
from yolocli.outputs.label_folder import LabelFolder
from yolocli.outputs.label_sinks import FrameLabels, PictureLabels, plain_stem, unique_stem
from yolocli.outputs.tally import SourceTally
from yolocli.runtime.labelling import OneNameEach
from yolocli.runtime.picking import DistinctFrames
from yolocli.runtime.pipeline import Failures, Outcome, Route, Sink, sources_at_once
from yolocli.runtime.result import Result

FOLDER = RUNS / "label"
EVERY = 1.0  # seconds
NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
NAMED = 5  # classes, in an error

log = logging.getLogger("yolocli")


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMED]) + " and more" * (len(names) > NAMED)


def offered_classes(detector: Detector) -> dict[int, str]:
    """The names, by number, of those that were asked for, or else of all."""
    wanted = detector.selection().wanted
    numbers = range(len(detector.classes)) if wanted is None else wanted.tolist()
    return {number: name for number in numbers if (name := tidy(detector.classes[number]))}


def check_names(classes: Iterable[str]) -> None:
    if odd := next(filter(NOT_IN_XML.search, classes), None):
        raise YoloError(f"The class {odd!r} has a character that label files cannot hold. Rename it.")


class LabellingJob(Job):
    """What labelling footage and labelling a data set share."""

    def __init__(self, detector: Detector, path: Path, layout: str | None, usual_layout: str = "yolo") -> None:
        super().__init__(detector)
        self.path, self.layout, self.usual_layout = path, layout, usual_layout
        name = detector.model.name
        self.model = Path(name).name if Path(name).is_absolute() else name  # the data set may be passed on
        self.names: dict[int, str] = {}  # the data set's, for those of the model's classes that are labelled
        self.cut_short = False  # before the first picture

    def work(self, stack: ExitStack) -> None:
        self.folder = stack.enter_context(closing(LabelFolder(self.path, self.layout, self.usual_layout)))
        self.folder.file_waiting()
        self.label(stack)
        self.folder.file_waiting()

    @abstractmethod
    def label(self, stack: ExitStack) -> None:
        """Set `names`, and add to `folder`."""

    def detect(self, routes: Iterable[Route]) -> None:
        if self.may_go_on():
            self.run_routes(routes, self.detector.selection()._replace(wanted=np.array([*self.names], int)))
        else:
            self.cut_short = True

    @property
    def stopped_early(self) -> bool:
        return self.cut_short or super().stopped_early


@dataclass(frozen=True)
class LabelPlan:
    sources: Sequence[str | int]
    folder: Path
    layout: str | None = None  # by default the folder's own, or else YOLO's
    every: float = EVERY
    limit: int | None = None


class Finished(Sink):
    """Notes that all of a recording's frames are labelled, which spares a later run from decoding it."""

    def __init__(self, folder: LabelFolder, video: Video, every: float) -> None:
        self.folder, self.video, self.every = folder, video, every

    def write(self, result: Result) -> None:
        pass

    def close(self, outcome: Outcome) -> None:
        if outcome.complete and self.video.digest and self.video.limit is None and not is_url(self.video.source):
            self.folder.note(Line(finished=self.video.digest, every=self.every))


class LabelJob(LabellingJob):
    def __init__(self, detector: Detector, plan: LabelPlan) -> None:
        super().__init__(detector, plan.folder, plan.layout)
        self.plan = plan
        self.pictures = [Path(str(source)) for source in plan.sources if is_still(source)]
        self.videos = [source for source in plan.sources if not is_still(source)]

    def label(self, stack: ExitStack) -> None:
        self.names, started = self.match_classes(), monotonic()
        footage = Footage(self.videos, self.pictures, self.plan.every, self.folder.record)
        if self.plan.limit is None:
            footage.skip_finished()
        else:
            self.survey(footage.videos)
            footage.thin(self.plan.limit)
        pictures = dict(footage.new_pictures(self.may_go_on))
        self.begin([*(video.source for video in footage.videos), *map(str, pictures)], stack)
        self.tally.started = started
        self.detect(self.routes(footage.videos, pictures))

    def match_classes(self) -> dict[int, str]:
        """All of a data set's pictures must be labelled for the same classes, or objects are learnt as background."""
        offered = offered_classes(self.detector)
        check_names(offered.values())
        if not self.folder.record:
            self.folder.classes = list(dict.fromkeys(offered.values()))
            return offered
        classes, used = self.folder.current_classes()
        places = {number: find_class(name, classes) for number, name in offered.items()}
        names = {number: classes[place] for number, place in places.items() if place is not None}
        new = [name for number, name in offered.items() if number not in names]
        if new and (self.detector.wanted_classes or not names):
            raise YoloError(
                f"The pictures in {self.path} are not labelled for {some(new)}. Choose another folder, or go on in "
                f"a copy that has them: `yolo label {self.path} --merge -o COPY`, with this run's model and classes."
            )
        if lacking := [name for name in used if name not in names.values()]:
            raise YoloError(
                f"{self.path} also has {some(lacking)}, which this run would leave unlabelled. "
                "Label the same classes, or choose another folder."
            )
        return names

    def survey(self, videos: list[Video]) -> None:
        """Only a first pass tells how many frames there are to choose from."""
        surveyed = {video: Failures() for video in videos if video.digest}
        if surveyed:
            log.info("Looking through the video for frames that differ.")
        self.at_once = sources_at_once(len(surveyed))
        self.detect(Route(partial(self.open_survey, video), sinks=[failures]) for video, failures in surveyed.items())
        for video, failures in surveyed.items():
            video.damaged = bool(failures.errors)
        for video in videos:
            if is_path(video.source) and not os.path.exists(video.source):  # noqa: PTH110
                video.digest, video.damaged = video.session, True  # it takes no share

    def open_video(self, video: Video) -> Source:
        return open_source(video.source, files_at_once=self.at_once, sound=False)

    def open_survey(self, video: Video) -> Source:
        return Survey(video, self.open_video(video), self.plan.every, self.detector.tile)

    def open_chosen(self, video: Video, sink: FrameLabels) -> Source:
        def wanted(time: float) -> bool:
            return video.lacks(time, self.plan.every) if video.chosen is None else time in video.chosen

        source = self.open_video(video)
        if source.live:  # its times begin anew
            video.earlier, sink.video = [], video.session
        return DistinctFrames(source, self.plan.every, self.detector.tile, wanted, video.limit)

    def routes(self, videos: list[Video], pictures: dict[Path, str]) -> Iterator[Route]:
        for number, video in enumerate(videos):
            name = public_name(video.source)
            stem = plain_stem(Path(name).stem) if is_path(video.source) else "stream"
            frames = FrameLabels(self.folder, self.names, stem, video.digest or video.session, self.model)
            sinks = [frames, Finished(self.folder, video, self.plan.every), SourceTally(self.tally, number, name)]
            yield Route(partial(self.open_chosen, video, frames), [OneNameEach()], sinks)
        for number, (picture, digest) in enumerate(pictures.items(), len(videos)):
            facts = Facts(model=self.model, digest=digest, folder=folder_digest(picture))
            labels = PictureLabels(self.folder, self.names, picture, unique_stem(picture, digest), (), facts)
            sinks = [labels, SourceTally(self.tally, number, str(picture))]
            yield Route(partial(Picture, picture), [OneNameEach()], sinks)
