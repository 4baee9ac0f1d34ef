"""`yolo export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from yolocli.base.errors import YoloError, writing
from yolocli.base.files import RUNS, claim, write_atomically
from yolocli.cli import options
from yolocli.cli.console import print_facts


def export(
    fast: options.Fast = False,
    model: options.Model = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Default: runs/export/MODEL.onnx.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file named by -o.")] = False,
    int8: Annotated[
        str | None, Option("--int8", metavar="SOURCE", help="Quantise, calibrated on this video, folder or glob.")
    ] = None,
    cfg: options.Cfg = None,
    names: options.Names = None,
    imgsz: options.Imgsz = None,
) -> None:
    """Write a model as an ONNX file.

    \b
    yolo export --fast -o fast.onnx
    yolo export --model yolov3-tiny --int8 photos/
    """
    from yolocli.jobs.calibration import calibration_pictures
    from yolocli.jobs.plan import check_target
    from yolocli.models.loading import open_for_export

    if output:
        if output.suffix.lower() != ".onnx":
            raise YoloError(f"Models are exported as ONNX. Name the output {output.stem}.onnx.")
        check_target(output, set(), overwrite)
    opened = open_for_export(options.chosen_model(model, fast), cfg, names, int8=bool(int8))
    framing = opened.info.framing.resized(imgsz)
    pictures = calibration_pictures(int8, framing) if int8 else []

    from yolocli.jobs.export import to_int8, to_onnx

    graph = to_onnx(opened, framing)
    content = (to_int8(graph, pictures) if pictures else graph).SerializeToString()
    with writing(output or RUNS / "export"):
        output = output or claim(RUNS / "export" / f"{Path(opened.name).stem}{'-int8' * bool(int8)}.onnx")
        output.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(output, content)
    precision = f"int8, calibrated on {len(pictures)} pictures" if pictures else "float32"
    print_facts({"Model": f"{opened.name} in {precision}", "Saved": f"{output} ({len(content) / 1e6:.1f} MB)"})
