"""Make all that is derived from the bundled weights: the files in src/yolocli/engines/openvino/bundled.

    python tools/prepare_bundled.py data/voc

Run it after a change to the weights, or to the code of their layers or heads. `standard` is calibrated for int8 on
the data set's training pictures, and then scored on its validation pictures with and without int8.

Use the oldest OpenVINO that pyproject.toml allows: later releases read what earlier ones wrote.
"""

import argparse
from pathlib import Path

import numpy as np

from yolocli import Detector
from yolocli.data.splits import Splits
from yolocli.engines.calibration import pictures_of
from yolocli.engines.openvino import answer_in_floats
from yolocli.engines.openvino.core import compile_model, ov
from yolocli.engines.openvino.int8 import Ranges, measure_ranges, quantise_channels
from yolocli.engines.openvino.outlines import outline_file, save_outline
from yolocli.engines.openvino.preparation import table_graph
from yolocli.engines.openvino.ranges import STANDARD_INT8, describe, save_arrays
from yolocli.engines.openvino.rewrites import taking_bytes
from yolocli.evaluation.run import EVAL_CONF
from yolocli.geometry.boxes import iou
from yolocli.jobs.evaluate import score
from yolocli.models.catalog import BUNDLED
from yolocli.models.loading import open_model

WEIGHTS = Path(__file__).parents[1] / "weights"
PICTURES = 128  # more only bring outliers, which coarsen every step
PROBES = 16  # pictures that each layer is tried on
MAX_BOX_ERROR = 0.01  # as 1 - IoU. The few layers above it make most of the loss of AP.


def outputs_of(graph: ov.Model, pictures: list[np.ndarray]) -> list[np.ndarray]:
    """The boxes and their best scores, of all the pictures together."""
    compiled = compile_model(taking_bytes(graph), [1, -1, -1, 3], streams=1, bfloat16=False)
    boxes, _, best = zip(*(compiled(picture[None]).to_tuple() for picture in pictures), strict=True)
    return [np.concatenate(part, 1)[0] for part in (boxes, best)]


def without_fragile_layers(graph: ov.Model, ranges: Ranges, pictures: list[np.ndarray], conf: float) -> Ranges:
    """A layer stays in floats if rounding it alone moves the boxes of objects."""
    boxes, best = outputs_of(graph.clone(), pictures)
    kept = {}
    for name, values in ranges.items():
        moved, _ = outputs_of(quantise_channels(graph.clone(), {name: values}), pictures)
        if (error := 1 - iou(moved, boxes)[best > conf].mean()) < MAX_BOX_ERROR:
            kept[name] = values
        else:
            print(f"{name} stays in floats: its box error is {error:.3f}")
    return kept


def calibrate(weights: Path, files: list[Path]) -> None:
    model = open_model(weights)
    graph, framing = table_graph(model), model.info.framing
    ranges = measure_ranges(graph, pictures_of(files, framing, PICTURES))
    ranges = without_fragile_layers(graph, ranges, list(pictures_of(files, framing, PROBES)), model.info.conf)
    answer = answer_in_floats(model, framing, taking_bytes(quantise_channels(graph, ranges)))
    save_arrays(STANDARD_INT8, {"ranges": ranges, "answer": answer.in_brief()._asdict()}, describe(weights))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a data set that `standard` was trained on")
    splits, standard = Splits(parser.parse_args().data).hold_out(), WEIGHTS / "standard.safetensors"
    for name in BUNDLED:
        save_outline(open_model(WEIGHTS / f"{name}.safetensors"), outline_file(name))
    calibrate(standard, [entry.picture for entry in splits.parts["train"]])
    for precision in ("float32", "int8"):
        detector = Detector(standard, conf=EVAL_CONF, device="cpu", precision=precision)
        print(f"{precision}: {score(detector, splits.read('val'), 'coco').accuracy.map:.2f} AP at IoU 0.5 to 0.95")


if __name__ == "__main__":
    main()
