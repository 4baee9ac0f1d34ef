"""What the formats' writers share. Each adds pictures to a data set, and changes nothing that is in it."""

import os
from pathlib import Path
from typing import NamedTuple

from yolocli.base.files import write_atomically
from yolocli.data.formats.listing import Label


class Labelled(NamedTuple):
    name: str  # of the picture's file
    size: tuple[int, int]
    objects: list[Label]  # in pixels


def pixels(value: float) -> float:
    """To a hundredth, and without a point if it is whole: many programs read no other."""
    rounded = round(float(value), 2)
    return int(rounded) if rounded.is_integer() else rounded


def write_text(path: Path, text: str, durable: bool = True) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode(), durable)


def write_new(path: Path, text: str) -> None:
    """Unless the file exists."""
    if not os.path.lexists(path):
        write_text(path, text, durable=False)
