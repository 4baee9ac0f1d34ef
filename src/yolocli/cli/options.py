"""Options that several commands share."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Context, Option

from yolocli.base.errors import YoloError
from yolocli.geometry.class_names import split_names

if TYPE_CHECKING:
    from yolocli.detector import Detector
    from yolocli.media.sources.source import Excerpt

DETECTOR_OPTIONS = ("cfg", "names", "conf", "iou", "imgsz", "tile", "device", "engine", "precision")
NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"


def parse_time(text: str) -> float:
    """Seconds from 90, 1:30, 1m30s or 14d."""
    clock = re.fullmatch(rf"()(?:(?:(\d+):)?(\d+):)?{NUMBER}", text)
    parts = clock or re.fullmatch(f"(?=.)(?:{NUMBER}d)?(?:{NUMBER}h)?(?:{NUMBER}m)?(?:{NUMBER}s)?", text)
    if not parts:
        raise BadParameter(f"'{text}' is not a time. Write it like 90, 1:30, 1m30s or 2d.")
    return sum(float(number or 0) * unit for number, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True))


def parse_duration(text: str) -> float:
    if seconds := parse_time(text):
        return seconds
    raise BadParameter("it must be more than 0.")


Fast = Annotated[bool, Option("--fast", help="Use the nine-layer model: the same as --model fast.")]
Model = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="standard (default), a name from `yolo models`, hf:OWNER/NAME, or a .safetensors, .weights or .onnx file.",
    ),
]
Cfg = Annotated[str | None, Option(metavar="FILE", help="The cfg of a .weights file, if it is not beside it.")]
Names = Annotated[str | None, Option(metavar="FILE", help="Class names, one a line, for a .weights or .onnx file.")]
View = Annotated[Literal["boxes", "grid"], Option(help="grid also shows what each cell of the network thinks.")]
Imgsz = Annotated[
    int | None,
    Option(metavar="PIXELS", help="The longer side of the network's input. Default: the model's own."),
]
Tile = Annotated[bool, Option("--tile", help="Also look at overlapping tiles: finds small objects, and is slower.")]
Labels = Annotated[Literal["full", "name", "none"], Option(help="What is written beside a box.")]
Crops = Annotated[Path | None, Option(metavar="FOLDER", help="Save each object as a picture, in a folder by class.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]", help="Where the network runs.")]
Engine = Annotated[str, Option(metavar="auto|openvino|torch|onnxruntime", help="What runs the network.")]
Precision = Annotated[str, Option(metavar="auto|float32|int8", help="auto is int8 or 16 bits where the model allows.")]
Conf = Annotated[float | None, Option(metavar="0..1", help="Report scores above this. Default: the model's own.")]
Iou = Annotated[float, Option(metavar="0..1", help="Of two boxes of a class that overlap more, keep the better.")]
Classes = Annotated[list[str] | None, Option(metavar="NAME,NAME", help="Report only these classes. May be repeated.")]
Records = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Write detections to .jsonl, .csv or - (standard output), or tracks to .txt in MOTChallenge's format.",
    ),
]
Track = Annotated[bool, Option("--track", help="Give each object an id, steady its box and count objects.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the files named by -o and --records.")]
Duration = Annotated[
    float | None, Option(parser=parse_duration, metavar="TIME", help="Stop this long after the first frame.")
]
Start = Annotated[float | None, Option(parser=parse_time, metavar="TIME", help="Begin here, such as 1:30.")]
End = Annotated[float | None, Option(parser=parse_duration, metavar="TIME", help="Stop before here.")]
Stride = Annotated[int, Option(metavar="N", help="Take every Nth frame.")]
Blur = Annotated[
    list[str] | None, Option(metavar="NAME,NAME", help="Hide these classes, and draw no boxes. May be repeated.")
]
BlurStyle = Annotated[Literal["blur", "black"] | None, Option(help="How --blur hides them. Default: blur.")]
Zones = Annotated[
    list[str] | None,
    Option("--zone", metavar="X,Y,X,Y…", help="Look only in this rectangle or polygon. Pixels, or 50%."),
]
Ignored = Annotated[list[str] | None, Option("--ignore", metavar="X,Y,X,Y…", help="Do not look in this one.")]
Show = Annotated[bool, Option("--show", help="Watch in a window.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def excerpt(context: Context) -> Excerpt:
    from yolocli.media.sources.source import Excerpt

    given = context.params
    return Excerpt(given["start"] or 0, given["end"] or math.inf, given.get("stride", 1))


def blur_options(blur: list[str] | None, style: str | None) -> dict[str, Any]:
    if not blur and style:
        raise YoloError("--blur-style hides nothing by itself. Add the classes, as in --blur person.")
    return {"blur": split_names(*blur) if blur else None, "blur_style": style or "blur"}


def chosen_model(model: str | None, fast: bool) -> str:
    if fast and model not in (None, "fast"):
        raise YoloError("--fast and --model both choose the model. Give one of them.")
    return model or ("fast" if fast else "standard")


def detector_options(context: Context) -> dict[str, Any]:
    """Whichever of them the command has, but for the model."""
    given = context.params
    settings = {name: given[name] for name in DETECTOR_OPTIONS if name in given}
    if given.get("classes"):
        settings["classes"] = split_names(*given["classes"])
    return settings


def refuse_stray_names(sources: Iterable[str]) -> None:
    """In `--blur person car`, the car would be a source that is missing, and the others would be saved with cars."""
    for word in sources:
        if re.fullmatch(r"[\w ,-]+", word) and any(map(str.isalpha, word)) and not os.path.lexists(word):
            raise YoloError(
                f"There is no file or folder '{word}'. If it is a class, write the list as one word, "
                'such as --blur person,car or --blur "traffic light,car".'
            )


def make_detector(context: Context, find: Sequence[str] = (), sources: Iterable[object] = (), **fixed: Any) -> Detector:
    """An open-vocabulary model looks for `find`, and for all that --classes and --blur name.

    For int8, a model may be calibrated on those of the `sources` that are files.
    """
    from yolocli.detector import Detector
    from yolocli.media.sources.opening import is_path
    from yolocli.models.layers import Classifier
    from yolocli.models.loading import open_model

    given, settings = context.params, detector_options(context) | fixed
    find = [*find, *settings.get("classes", ()), *split_names(*given.get("blur") or ())]
    model = open_model(chosen_model(given["model"], given["fast"]), settings.get("cfg"), settings.get("names"), find)
    if settings.get("precision") == "int8":
        paths = [str(source) for source in sources if is_path(source)]
        settings["calibration"] = list(filter(os.path.isfile, paths)) or paths  # if all are missing, the error says so
    detector = Detector(model, **settings)
    if any(isinstance(head, Classifier) for head in detector.model.info.architecture.heads):
        raise YoloError(f"{detector.model.name} is a classifier. Train a detector from it with `yolo train --trunk`.")
    return detector


def describe(detector: Detector) -> dict[str, str]:
    return {
        "Model": f"{detector.model.name} at {detector.framing.imgsz} pixels" + (", in tiles" if detector.tile else ""),
        "Engine": f"{detector.engine} on {detector.engine.device}",
    }
