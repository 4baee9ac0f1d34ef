"""Make the files in src/yolocli/engines/openvino/bundled.

    python tools/prepare_bundled.py           # the outlines: after a change to a bundled network's layers or head
    python tools/prepare_bundled.py data/voc  # also the ranges for int8: after a change to standard's weights

Make the outlines with the oldest OpenVINO that pyproject.toml allows: later releases read what earlier ones wrote.
"""

import sys
from pathlib import Path

from safetensors.numpy import save_file

from yolocli.base.files import file_digest
from yolocli.data.splits import Splits
from yolocli.engines.openvino.int8 import measure_ranges
from yolocli.engines.openvino.outlines import outline_file, save_outline
from yolocli.engines.openvino.preparation import STANDARD_RANGES, float_graph
from yolocli.media.sources.images import as_frame
from yolocli.models.catalog import BUNDLED
from yolocli.models.loading import open_model

PICTURES = 128  # of the training split. More only bring outliers, which coarsen every step.


def save_ranges(data: Path) -> None:
    model, splits = open_model("standard"), Splits(data).hold_out()
    frames = (as_frame(entry.picture) for entry in splits.parts["train"][:PICTURES])
    ranges = measure_ranges(float_graph(model), (frame.as_input(model.info.framing)[0] for frame in frames))
    measured_with = {"size": str(model.file.stat().st_size), "digest": file_digest(model.file)}
    save_file({f"ranges/{name}": values for name, values in ranges.items()}, STANDARD_RANGES, measured_with)


if __name__ == "__main__":
    for name in BUNDLED:
        save_outline(open_model(name), outline_file(name))
    if sys.argv[1:]:
        save_ranges(Path(sys.argv[1]))
