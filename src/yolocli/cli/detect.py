"""`yolo detect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from yolocli.base.addresses import is_url
from yolocli.base.errors import YoloError
from yolocli.cli import options


def detect(
    context: Context,
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE", help="Videos, pictures, folders, globs or URLs.")
    ] = None,
    sample: Annotated[bool, Option("--sample", help="Use the clip that comes with yolocli.")] = False,
    fast: options.Fast = False,
    model: options.Model = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE|FOLDER", help="Where to save. Default: runs/detect."),
    ] = None,
    records: options.Records = None,
    no_save: Annotated[bool, Option("--no-save", help="Save no video or picture.")] = False,
    overwrite: options.Overwrite = False,
    skip_existing: Annotated[bool, Option("--skip-existing", help="Continue a batch: skip what is finished.")] = False,
    show: options.Show = False,
    track: options.Track = False,
    blur: options.Blur = None,
    blur_style: options.BlurStyle = None,
    conf: options.Conf = None,
    iou: options.Iou = 0.45,
    classes: options.Classes = None,
    start: options.Start = None,
    end: options.End = None,
    stride: options.Stride = 1,
    duration: options.Duration = None,
    labels: options.Labels = "full",
    crops: options.Crops = None,
    view: options.View = "boxes",
    cfg: options.Cfg = None,
    names: options.Names = None,
    imgsz: options.Imgsz = None,
    tile: options.Tile = False,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Find objects in videos, pictures and streams.

    \b
    yolo detect video.mp4 --fast
    yolo detect video.mp4 -o boxes.mp4 --records boxes.jsonl --track
    yolo detect video.mp4 --blur person -o public.mp4
    yolo detect photos/ --classes person,car --no-save --records -
    """
    from yolocli.cli.detecting import run_detection
    from yolocli.cli.running import find_inputs
    from yolocli.jobs.detect import DetectJob, DetectOptions
    from yolocli.jobs.inputs import DEFAULT_FOLDER
    from yolocli.jobs.plan import Destinations, make_plan
    from yolocli.models.catalog import SAMPLE_CLIP

    arguments = [name.strip() if is_url(name.strip()) else name for name in sources or []]
    arguments += [str(SAMPLE_CLIP)] * sample
    if not arguments:
        raise YoloError("There is nothing to detect in. Name a video, or try `yolo detect --sample`.")
    chosen = DetectOptions(
        track,
        view,
        options.excerpt(context),
        show,
        duration,
        labels=labels,
        crops=crops,
        **options.blur_options(blur, blur_style),
    )
    inputs, all_found = find_inputs(arguments, output or DEFAULT_FOLDER, crops or DEFAULT_FOLDER)
    plan = make_plan(inputs, Destinations(output, records, not no_save, overwrite, skip_existing))
    if blur:
        options.refuse_stray_names(arguments)
    detector = options.make_detector(context, sources=(item.name for item in inputs))
    run_detection(DetectJob(detector, plan, chosen), all_found)
