"""Where the ranges for int8 come from: the package for `standard`, and the user's files for any other model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from yolocli.base.errors import YoloError
from yolocli.base.files import file_digest
from yolocli.engines.cache import cached
from yolocli.engines.calibration import pictures_of, spread
from yolocli.engines.openvino.core import ov
from yolocli.engines.openvino.int8 import Ranges, layers_that_bear_int8, measure_ranges
from yolocli.engines.openvino.outlines import FOLDER
from yolocli.geometry.framing import Framing
from yolocli.models.catalog import SAMPLE_CLIP
from yolocli.models.formats.weights import read_arrays
from yolocli.models.model import Model

# `standard`'s ranges, and what it finds in the sample clip with them. tools/prepare_bundled.py writes it.
STANDARD_INT8 = FOLDER / "standard.int8.safetensors"
PICTURES = 16  # of the user's


def describe(weights: Path) -> dict[str, str]:
    return {"size": str(weights.stat().st_size), "digest": file_digest(weights)}


def is_standard(weights: Path | None) -> bool:
    """Whether these are the very weights that the bundled ranges were measured with."""
    with safe_open(STANDARD_INT8, "numpy") as file:
        measured = file.metadata()
    return bool(weights and str(weights.stat().st_size) == measured["size"] and describe(weights) == measured)


def save_arrays(path: Path, groups: dict[str, Ranges], metadata: dict[str, str] | None = None) -> None:
    named = {f"{group}/{name}": values for group, members in groups.items() for name, values in members.items()}
    save_file({name: np.ascontiguousarray(values) for name, values in named.items()}, path, metadata)


def calibrated_ranges(model: Model, graph: ov.Model, framing: Framing, files: Sequence[Path]) -> Ranges:
    """Measured on a spread of these videos and pictures, and kept for the next run on the same ones."""
    if not layers_that_bear_int8(graph):
        raise YoloError(f"{model.name} has no layer that gains from int8. Leave out --precision.")
    if not (chosen := spread(files, PICTURES)):
        raise YoloError(
            f"{model.name} needs video or picture files to be calibrated for int8. "
            "Leave out --precision, or in Python give `calibration` files like the frames to come."
        )
    if missing := [file for file in chosen if not file.is_file()]:
        raise YoloError(f"There is no file at {missing[0]} to calibrate on. Name video or picture files.")

    def measure() -> Ranges:
        # The sample has a person and an animal, which keeps room for objects if the user's pictures show none.
        pictures = [*pictures_of(chosen, framing, PICTURES), *pictures_of([SAMPLE_CLIP], framing, 1)]
        return measure_ranges(graph, pictures)

    if model.file is None:
        return measure()
    versions = [(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in chosen]
    variant = f"ranges {ov.__version__} {model.info.architecture} {framing} {versions}"
    notice = f"Calibrating {model.name} for int8. Later runs on the same files skip this."
    with cached(model.file, variant, lambda to: save_arrays(to / "ranges", {"ranges": measure()}), notice) as folder:
        return read_arrays(folder / "ranges", "ranges")
