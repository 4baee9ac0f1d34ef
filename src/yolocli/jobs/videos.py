"""The sources of the commands that follow objects through time."""

import logging
import os
from collections.abc import Sequence

from yolocli.base.errors import YoloError
from yolocli.jobs.inputs import Input
from yolocli.jobs.plan import is_still

log = logging.getLogger("yolocli")


def camera_or_name(name: str | int) -> str | int:
    """A number is a camera's index, unless a file has that name."""
    return int(name) if str(name).isdecimal() and not os.path.lexists(str(name)) else name


def only_videos(inputs: Sequence[Input]) -> list[str | int]:
    """Without the pictures."""
    names = [item.name for item in inputs if not is_still(item.name)]
    if not names:
        raise YoloError(f"{inputs[0].name} is a picture, and this command is for video. Use `yolo detect`.")
    if pictures := len(inputs) - len(names):
        log.warning("Leaving out %d of the sources, which are pictures. `yolo detect` takes those.", pictures)
    return list(map(camera_or_name, names))
