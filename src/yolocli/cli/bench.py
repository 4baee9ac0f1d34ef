"""`yolo bench`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from yolocli.cli import options
from yolocli.cli.console import console

# The paper's figures are for the network alone, on a Titan X.
PAPER_FPS = {"standard": 45, "fast": 155, "yolov1-paper": 45, "yolov1-fast-paper": 155}


def bench(
    context: Context,
    video: Annotated[Path | None, Argument(help="The video to time. Default: the sample clip.")] = None,
    fast: options.Fast = False,
    model: options.Model = None,
    seconds: Annotated[float, Option("--seconds", min=0.1, help="How long each measurement takes.")] = 3,
    as_json: options.Json = False,
    cfg: options.Cfg = None,
    names: options.Names = None,
    imgsz: options.Imgsz = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Time the network alone and the whole pipeline.

    \b
    yolo bench
    yolo bench video.mp4 --fast
    """
    from rich.console import Console
    from rich.table import Table

    from yolocli.models.catalog import BUNDLED, CATALOG, SAMPLE_CLIP
    from yolocli.models.loading import random_model
    from yolocli.timing import first_frame, network_fps, pipeline_fps

    video = video or SAMPLE_CLIP
    frame = first_frame(video)
    rows = []
    for name in [options.chosen_model(model, fast)] if model or fast else BUNDLED:
        # Speed does not depend on the weights, so none are downloaded for this.
        random = name in CATALOG and name not in BUNDLED and not any(r.path.exists() for r in CATALOG[name].releases)
        detector = options.make_detector(context, model=random_model(name) if random else name)
        console.print(f"Timing {name}{' with random weights' * random} on {detector.engine.device}.")
        rows.append(
            {
                "model": name,
                "weights": "random" if random else "trained",
                "engine": detector.engine.name,
                "device": detector.engine.device,
                "input": "{}x{}".format(*detector.framing.place(frame.shown_size).size),
                "network_fps": round(network_fps(detector, frame, seconds), 1),
                "pipeline_fps": round(pipeline_fps(detector, video, seconds), 1),
                "paper_fps": PAPER_FPS.get(name),
            }
        )
    if as_json:
        print(json.dumps({"video": str(video), "size": frame.size, "models": rows}))
        return
    table = Table(
        "Model", "Weights", "Engine", "Input", "Network\nFPS", "Pipeline\nFPS", "Paper\nFPS", box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*(str(value or "") for key, value in row.items() if key != "device"))
    output = Console(markup=False, highlight=False)
    output.print(table)
    output.print(f"Pipeline: {video.name} ({frame.size[0]}x{frame.size[1]}) decoded, detected, drawn and saved.")
    output.print("Paper: the network alone, on a Titan X.")
