"""`yolo eval`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from yolocli.cli import options
from yolocli.cli.console import console, print_facts


def evaluate(
    data: Annotated[Path, Argument(help="A PASCAL VOC folder, or a data.yaml or its folder.")],
    fast: options.Fast = False,
    model: options.Model = None,
    split: Annotated[
        Literal["test", "held-out"],
        Option(help="held-out is the part of the training pictures that training spares."),
    ] = "test",
    as_json: options.Json = False,
    imgsz: options.Imgsz = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Measure a model's mAP by the VOC07 rule.

    \b
    yolo eval data/voc --fast
    yolo eval data/voc --model runs/train/best.safetensors --split held-out
    """
    from rich.progress import Progress

    from yolocli.data.splits import hold_out, read_dataset
    from yolocli.detector import Detector
    from yolocli.evaluation import average_precision

    dataset = read_dataset(data, "test") if split == "test" else hold_out(read_dataset(data, "train"))[1]
    detector = Detector(
        options.chosen_model(model, fast),
        conf=average_precision.EVAL_CONF,
        imgsz=imgsz,
        device=device,
        engine=engine,
        precision=precision,
    )
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Detecting", total=len(dataset.samples))
        accuracy = average_precision.evaluate(detector, dataset, lambda: progress.advance(task))
    print_facts(
        {
            "Model": f"{detector.model} at {detector.imgsz} pixels",
            "Engine": f"{detector.engine.name} on {detector.engine.device}",
            "Data": f"{accuracy.images:,} {split} pictures",
        }
    )
    if as_json:
        print(json.dumps({"map": accuracy.map, "rule": "voc07", "images": accuracy.images, "ap": accuracy.ap}))
    else:
        width = max(map(len, ["mAP", *accuracy.ap]))
        for name, ap in accuracy.ap.items():
            print(f"{name:{width}}  {ap:5.1f}")
        print(f"{'mAP':{width}}  {accuracy.map:5.1f}  (VOC07: 11-point AP at IoU 0.5)")
