"""A frame's video and time, kept in its file's name: that is all that every labelling tool hands back."""

import re
from pathlib import Path
from typing import NamedTuple

MARK = re.compile(r"_([0-9a-f]{8})_(\d{9,12})ms")  # anywhere in the name, since tools add to both of its ends
NUMBERED = re.compile(r"frame_(\d+)")  # what CVAT calls a video's frames, counting from 0
USUAL_RATE = 25  # frames a second, for those that have only a number


class Moment(NamedTuple):
    video: str  # the same for all its frames
    time: float  # seconds


def frame_stem(name: str, digest: str, time: float) -> str:
    """Such as gate_3f9a1c2e_000012400ms, for the video with this hexadecimal digest."""
    return f"{name}_{digest[:8]}_{max(round(time * 1000), 0):09}ms"


def moment_of(picture: Path) -> Moment | None:
    """None if its name does not show it to be a frame. Numbered frames are taken to have a folder for each video."""
    if mark := MARK.search(picture.stem):
        return Moment(mark[1], int(mark[2]) / 1000)
    if number := NUMBERED.fullmatch(picture.stem):
        return Moment(str(picture.parent), int(number[1]) / USUAL_RATE)
    return None
