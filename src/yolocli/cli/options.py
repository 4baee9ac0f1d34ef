"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from yolocli.errors import YoloError

NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"


def parse_time(text: str) -> float:
    """Seconds from 90, 1:30 or 1m30s."""
    clock = re.fullmatch(rf"(?:(?:(\d+):)?(\d+):)?{NUMBER}", text)
    parts = clock or re.fullmatch(f"(?=.)(?:{NUMBER}h)?(?:{NUMBER}m)?(?:{NUMBER}s)?", text)
    if not parts:
        raise BadParameter(f"'{text}' is not a time. Write it like 90, 1:30 or 1m30s.")
    return sum(float(number or 0) * unit for number, unit in zip(parts.groups(), (3600, 60, 1), strict=True))


def parse_duration(text: str) -> float:
    if seconds := parse_time(text):
        return seconds
    raise BadParameter("it must be more than 0.")


Fast = Annotated[bool, Option("--fast", help="Use the nine-layer model: the same as --model fast.")]
Model = Annotated[str | None, Option(metavar="NAME|FILE", help="standard (the default), fast, or a weights file.")]
Imgsz = Annotated[
    int | None,
    Option(metavar="PIXELS", help="The longer side of the network's input. Default: the model's own."),
]
Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]", help="Where the network runs.")]
Engine = Annotated[str, Option(metavar="auto|openvino|torch", help="What runs the network.")]
Precision = Annotated[str, Option(metavar="auto|float32", help="auto is int8 or float16 where the model allows.")]
Conf = Annotated[float | None, Option(metavar="0..1", help="Report scores above this. Default: the model's own.")]
Iou = Annotated[float, Option(metavar="0..1", help="Of two boxes of a class that overlap more, keep the better.")]
Classes = Annotated[str | None, Option(metavar="NAME,NAME", help="Report only these classes.")]
Records = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write detections to a .jsonl or .csv file, or to - for standard output."),
]
Track = Annotated[bool, Option("--track", help="Give each object an id, steady its box and count objects.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the files named by -o and --records.")]
Duration = Annotated[
    float | None, Option(parser=parse_duration, metavar="TIME", help="Stop this long after the first frame.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def chosen_model(model: str | None, fast: bool) -> str:
    if fast and model not in (None, "fast"):
        raise YoloError("--fast and --model both choose the model. Give one of them.")
    return model or ("fast" if fast else "standard")


def class_list(classes: str | None) -> list[str] | None:
    return None if classes is None else [name.strip() for name in classes.strip(", ").split(",")]
