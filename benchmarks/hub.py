"""A hub detector here and in Transformers, on the same pictures with the same longer side.

    python benchmarks/hub.py speed COCO      # pictures a second, from file to boxes, against `pipeline`
    python benchmarks/hub.py accuracy COCO   # AP by COCO's rule, on the test split

It suits models whose processor keeps a picture's shape, as DETR's does.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from yolocli import Detections, Detector
from yolocli.data.dataset import Dataset
from yolocli.data.splits import Splits
from yolocli.evaluation.coco import coco_ap
from yolocli.evaluation.run import EVAL_CONF
from yolocli.geometry.class_names import find_class
from yolocli.jobs.evaluate import score
from yolocli.models.formats.hub.checkpoint import switch_off_telemetry

ROUNDS = 3


def their_pipeline(repository: str, imgsz: int):
    switch_off_telemetry()
    import transformers

    transformers.logging.set_verbosity_error()
    size = {"shortest_edge": imgsz, "longest_edge": imgsz}
    processor = transformers.AutoImageProcessor.from_pretrained(repository, size=size)
    return transformers.pipeline("object-detection", repository, image_processor=processor, device="cpu")


def their_detections(pipeline, dataset: Dataset) -> list[Detections]:
    """From the pipeline's parts, since the pipeline itself cuts boxes to whole pixels."""
    import torch
    from transformers.image_utils import load_image

    processor, names, results = pipeline.image_processor, pipeline.model.config.id2label, []
    for sample in dataset.samples:
        with torch.inference_mode():
            outputs = pipeline.model(**processor(load_image(str(sample.path)), return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, EVAL_CONF, [sample.size[::-1]])
        places = [find_class(names[label], dataset.classes) for label in found["labels"].tolist()]
        known = np.array([place is not None for place in places], bool)
        class_ids = np.array([place for place in places if place is not None], int)
        boxes, scores = found["boxes"].numpy()[known], found["scores"].numpy()[known]
        results.append(Detections(boxes, scores, class_ids, dataset.classes))
    return results


def compare_speeds(runs: dict[str, Callable[[list[str]], object]], paths: list[str]) -> None:
    """They take turns, and each keeps its best round."""
    best = dict.fromkeys(runs, 0.0)
    for run in runs.values():
        run(paths[:2])
    for _ in range(ROUNDS):
        for name, run in runs.items():
            started = time.perf_counter()
            run(paths)
            best[name] = max(best[name], len(paths) / (time.perf_counter() - started))
    for name, rate in best.items():
        print(f"{name:13} {rate:5.2f} pictures a second, {rate / best['transformers']:.2f} times Transformers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("speed", "accuracy"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--pictures", type=int, default=20, help="how many are timed")
    parser.add_argument("--only", choices=("yolocli", "transformers"), help="for accuracy")
    arguments = parser.parse_args()
    dataset = Splits(arguments.data).read("test")
    theirs = partial(their_pipeline, arguments.model, arguments.imgsz)
    options = {"imgsz": arguments.imgsz, "precision": arguments.precision, "device": "cpu"}
    if arguments.precision == "int8":
        options["calibration"] = [sample.path for sample in Splits(arguments.data).read("val").samples[:16]]
    ours = partial(Detector, f"hf:{arguments.model}", **options)
    if arguments.measure == "speed":
        paths = [str(sample.path) for sample in dataset.samples[: arguments.pictures]]
        compare_speeds({"yolocli": ours().batch, "transformers": theirs()}, paths)
        return
    if arguments.only != "transformers":
        print(f"yolocli       {score(ours(conf=EVAL_CONF), dataset, 'coco').accuracy.map:.1f} AP", flush=True)
    if arguments.only != "yolocli":
        print(f"transformers  {coco_ap(dataset, their_detections(theirs(), dataset)).map:.1f} AP")


if __name__ == "__main__":
    main()
