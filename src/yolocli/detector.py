"""The public face of a model: pictures or video in, detections out."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from yolocli.analysis.events import Event
from yolocli.analysis.tracker import WEAK
from yolocli.base.errors import YoloError
from yolocli.engines import open_engine
from yolocli.engines.tiled import TiledEngine
from yolocli.geometry.class_words import class_numbers
from yolocli.geometry.detections import Detections
from yolocli.geometry.places import Area, Zone
from yolocli.geometry.selection import Selection
from yolocli.media.sources.images import ImageLike, ImageSequence, Picture, as_frame
from yolocli.media.sources.opening import open_source
from yolocli.media.sources.source import Excerpt, Source
from yolocli.models.formats.onnx import OnnxModel
from yolocli.models.loading import open_model
from yolocli.models.model import Model
from yolocli.runtime.blurring import BLUR_THRESHOLD, Blur, Blurring
from yolocli.runtime.pipeline import Failures, Route, Sink, Stage, run_pipeline, sources_at_once
from yolocli.runtime.result import Result
from yolocli.runtime.search import Search
from yolocli.runtime.tracking import Tracking

DEFAULT_FPS = 30.0


class Detector:
    """Finds objects. Call it on a picture, or iterate over `stream` for a video. Threads may share one.

    Args:
        model: "standard", "fast", another name from `yolo models`, a .safetensors, .weights or .onnx file, or a
            detector of Transformers' as "hf:OWNER/NAME" or a folder.
        cfg, names: a Darknet model's other files, if they are not beside its weights.
        conf: the score that a detection must exceed. By default, the model's own.
        iou: the overlap beyond which the weaker of two boxes of a class is dropped.
        classes: the names of the classes to report. By default, all. An open-vocabulary model takes any names.
        imgsz: the longer side of the network's input. By default, the model's own.
        tile: also look at overlapping tiles of a large picture, which finds small objects and takes longer.
        device: "auto", "cpu", "cuda" or "cuda:N".
        engine: "auto", "openvino", "torch" or "onnxruntime".
        precision: "auto" for the fastest that keeps the model's accuracy, "float32" or "int8".
        calibration: for "int8" with a model that has no ranges for it, video or picture files like the frames to come.
    """

    def __init__(
        self,
        model: str | Path | Model = "standard",
        *,
        cfg: str | Path | None = None,
        names: str | Path | None = None,
        conf: float | None = None,
        iou: float = 0.45,
        classes: Iterable[str] | None = None,
        imgsz: int | None = None,
        tile: bool = False,
        device: str = "auto",
        engine: str = "auto",
        precision: str = "auto",
        calibration: str | Path | Iterable[str | Path] = (),
    ) -> None:
        wanted = None if classes is None else [classes] if isinstance(classes, str) else list(classes)
        self.model = model if isinstance(model, Model) else open_model(model, cfg, names, wanted)
        info = self.model.info
        self.classes = info.classes
        self.conf, self.iou = info.conf if conf is None else conf, iou
        for name, value in (("conf", self.conf), ("iou", iou)):
            if not 0 <= value <= 1:
                raise YoloError(f"{name} is {value:g}. Use a number from 0 to 1.")
        self.framing = info.framing.resized(imgsz)
        self._wanted = None if wanted is None else np.array(class_numbers(wanted, self.classes), int)
        files = [Path(file) for file in ([calibration] if isinstance(calibration, str | Path) else calibration)]
        self.engine = open_engine(self.model, device, engine, precision, self.framing, files)
        self.tile = tile
        if tile:
            self.engine = TiledEngine(self.engine)

    def __repr__(self) -> str:
        return f"<Detector {self.model.name}: {self.engine} on {self.engine.device}>"

    @property
    def wanted_classes(self) -> list[str]:
        """The model's names for the classes that were asked for, or none if all are reported."""
        return [] if self._wanted is None else [self.classes[number] for number in self._wanted]

    @property
    def resolution(self) -> float:
        """The most pixels that the network sees along a frame's longer side. With tiles it sees them all."""
        return math.inf if self.tile else self.framing.imgsz

    def selection(self, track: bool = False) -> Selection:
        """The tracker also takes weaker detections than are reported."""
        scenes = isinstance(self.model, OnnxModel) and self.model.layout.names_scenes
        return Selection(self.classes, self.conf * (WEAK if track else 1), self.iou, self._wanted, names_scenes=scenes)

    def processing(
        self, track: bool = False, blur: str | Iterable[str] | None = None, blur_style: str = "blur"
    ) -> tuple[Selection, Callable[[], list[Stage]]]:
        """What a pipeline asks of the engine for these options, and what makes each source's stages."""
        reported, hidden = self.selection(track), None
        if blur is not None:
            class_ids = class_numbers([blur] if isinstance(blur, str) else blur, self.classes)
            hidden = Blur(tuple(class_ids), min(self.conf, BLUR_THRESHOLD * self.model.info.conf), blur_style)

        def stages() -> list[Stage]:
            blurring: list[Stage] = [Blurring(hidden, reported)] if hidden else []
            return [*blurring, Tracking(self.conf)] if track else blurring

        return hidden.widen(reported) if hidden else reported, stages

    def __call__(self, image: ImageLike, *, bgr: bool = False) -> Detections:
        """Detect in a picture's file, a Pillow image, or [H, W, 3] bytes: RGB, or OpenCV's order if `bgr`."""
        if isinstance(image, list | tuple):
            raise YoloError("A detector is called on one picture. Give a list of them to detector.batch.")
        frame = as_frame(image, bgr)
        ((found, _),) = self.engine.open(None, parallel=False).detect([frame], self.selection())
        return found

    def batch(
        self, images: Iterable[ImageLike], *, bgr: bool = False, progress: Callable[[], object] | None = None
    ) -> list[Detections]:
        """Detect in many pictures, of any sizes, on all cores. `progress` is called after each."""
        if isinstance(images, str | Path):
            raise YoloError(f"A batch is a list of pictures. Give [{str(images)!r}], or call the detector itself.")
        refuse_one_array(images)
        failures, pictures = Failures(), [(image, Keeper()) for image in images]
        routes = (Route(partial(Picture, image, bgr), sinks=(keeper, failures)) for image, keeper in pictures)
        at_once = sources_at_once(len(pictures))
        for _ in run_pipeline(self.engine, self.selection(), routes, at_once, lambda: not failures.errors):
            if progress:
                progress()
        if failures.errors:
            raise failures.errors[0]
        return [keeper.detections for _, keeper in pictures]

    def stream(
        self,
        source: str | Path | int | Iterable[ImageLike],
        *,
        track: bool = False,
        start: float = 0,
        end: float | None = None,
        stride: int = 1,
        bgr: bool = False,
        fps: float | None = None,
        blur: str | Iterable[str] | None = None,
        blur_style: str = "blur",
    ) -> Generator[Result]:
        """A result for each frame of a video file, or for the newest frames of a URL or a camera's index.

        The source may also be any iterable of arrays. `bgr` then says that they are in OpenCV's order, and `fps`
        (30 by default) gives them their times. `blur` names classes to hide in the results' pictures.
        """
        selection, stages = self.processing(track, blur, blur_style)
        refuse_one_array(source)
        excerpt = Excerpt(start, math.inf if end is None else end, stride)
        if not isinstance(source, Iterable) or isinstance(source, str):
            if fps is not None:
                raise YoloError("fps is for frames given as arrays, and a video has its own times. Leave it out.")
            opened = open_source(source, excerpt)
        else:
            opened = ImageSequence(source, bgr, DEFAULT_FPS if fps is None else fps, excerpt)
        return self._results([lambda: opened], selection, stages)

    def streams(self, sources: Iterable[str | Path | int], *, track: bool = False) -> Generator[Result]:
        """`stream` for several files, URLs or cameras at once. Each result's `source` says whose it is.

        A source that fails is logged and the others go on. The first error is raised at the end.
        """
        names = [sources] if isinstance(sources, str | Path | int) else list(sources)
        if any(isinstance(name, Iterable) and not isinstance(name, str) for name in names):
            raise YoloError("detector.streams takes files, URLs and cameras. Give your own frames to detector.stream.")
        at_once = sources_at_once(len(names))
        openers = [partial(open_source, name, files_at_once=at_once) for name in names]
        return self._results(openers, *self.processing(track))

    def find(
        self,
        source: str | Path,
        *,
        min_time: float = 2,
        zones: Sequence[Zone] = (),
        ignore: Sequence[Zone] = (),
        every_frame: bool = False,
    ) -> Generator[Event]:
        """The visits of objects in a recording, as `yolo find` gives them. They come in the order in which they end."""
        search = Search(self.conf, self.resolution, min_time, Area(zones, ignore), every_frame)
        stages, visits = search.stages()
        results = self._results([partial(search.open, source)], self.selection(track=True), lambda: stages)
        try:
            for _ in results:
                yield from visits.take_ended()
        except YoloError:  # a damaged file first gives what it has
            yield from visits.take_ended()
            raise
        finally:
            results.close()
        yield from visits.take_ended()

    def _results(
        self, openers: Sequence[Callable[[], Source]], selection: Selection, stages: Callable[[], list[Stage]]
    ) -> Generator[Result]:
        failures = Failures(logged=len(openers) > 1)
        routes = (Route(opener, stages(), [failures]) for opener in openers)
        yield from run_pipeline(self.engine, selection, routes, sources_at_once(len(openers)))
        if failures.errors:
            raise failures.errors[0]


def refuse_one_array(images: object) -> None:
    """Iterating over a picture would give its rows."""
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[-1] == 3:
        raise YoloError("This array is one picture. Call the detector itself on it, or give a list of pictures.")


class Keeper(Sink):
    """Keeps a picture's detections, and lets its pixels go."""

    detections: Detections

    def write(self, result: Result) -> None:
        self.detections = result.detections
