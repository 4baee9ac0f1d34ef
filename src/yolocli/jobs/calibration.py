"""The pictures that `yolo export --int8` calibrates on."""

from pathlib import Path

import numpy as np

from yolocli.base.addresses import is_url
from yolocli.base.errors import YoloError
from yolocli.engines.calibration import pictures_of
from yolocli.geometry.framing import Framing
from yolocli.jobs.inputs import DEFAULT_FOLDER, expand

PICTURES = 64


def calibration_pictures(argument: str, framing: Framing) -> list[np.ndarray]:
    inputs, problems = expand([argument], DEFAULT_FOLDER)
    if problems or is_url(argument):
        raise YoloError(f"There is no video or picture to calibrate on in {argument}. Give files like those to come.")
    return list(pictures_of([Path(str(item.name)) for item in inputs], framing, PICTURES))
