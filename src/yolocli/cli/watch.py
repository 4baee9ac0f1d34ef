"""`yolo watch`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, TyperException

from yolocli.base.errors import YoloError
from yolocli.cli import options
from yolocli.cli.console import by_count

SIZE = re.compile(rf"{options.NUMBER}\s*([KMGT]?)B", re.IGNORECASE)
TIMINGS = ("detect_fps", "min_time", "pre", "post", "max_clip", "cooldown")


def parse_keep(text: str) -> tuple[float, float]:
    """Seconds and bytes, of which one has no limit."""
    if size := SIZE.fullmatch(text):
        return float("inf"), float(size[1]) * 1000 ** " KMGT".index(size[2].upper() or " ")
    if not re.fullmatch(r"[\d.]+(?:[dh].*|s)", text):  # 14 may mean days and 6m months, and would delete nearly all
        raise YoloError(f"--keep '{text}' is not plainly an age or a size. Write it like 14d, 12h, 600s or 50GB.")
    return options.parse_duration(text), float("inf")


def take_defaults(context: Context, settings: dict[str, list[str] | bool], path: Path) -> None:
    """The file's keys stand in for the options that the command line does not give."""
    arguments = []
    for key, values in settings.items():
        option = "--" + {"zones": "zone"}.get(key, key.replace("_", "-"))
        arguments += [option] * values if isinstance(values, bool) else [f"{option}={value}" for value in values]
    try:
        listed = context.command.make_context("watch", [*arguments, str(path.absolute())], context.parent)
    except TyperException as error:
        raise YoloError(f"{path} is wrong: {error.format_message()} Its keys are the options in --help.") from None
    for name, value in listed.params.items():
        if is_given(listed, name) and not is_given(context, name):
            context.params[name] = value


def is_given(context: Any, name: str) -> bool:
    return bool(context.get_parameter_source(name).name == "COMMANDLINE")


def seconds(text: str) -> Any:
    return Option(parser=options.parse_time, metavar="TIME", help=text)


def watch(
    context: Context,
    cameras: Annotated[
        list[str], Argument(metavar="[NAME=]URL|INDEX|FILE.toml", help="Cameras, or a file that lists them.")
    ],
    classes: Annotated[
        list[str] | None, Option(metavar="[CAMERA=]NAME,NAME", help="What to look for, with one camera or with all.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="For the events. Default: runs/watch.")
    ] = None,
    notify: Annotated[
        list[str] | None, Option(metavar="URL", help="Send notices through apprise, such as to ntfy://TOPIC.")
    ] = None,
    on_event: Annotated[
        list[str] | None, Option(metavar="COMMAND", help="Run this for each notice, with JSON on standard input.")
    ] = None,
    keep: Annotated[
        str | None, Option(metavar="AGE|SIZE", help="Delete events beyond this, such as 14d or 50GB. Default: none.")
    ] = None,
    zone: Annotated[
        list[str] | None, Option(metavar="[CAMERA=]X,Y,X,Y…", help="Look only in this rectangle or polygon.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="[CAMERA=]X,Y,X,Y…", help="Do not look in this one.")] = None,
    detect_fps: Annotated[float, Option(metavar="RATE", help="Frames to look at in a second, of each camera.")] = 5,
    min_time: Annotated[float | None, seconds("Leave out visits that are shorter. Default: 1s.")] = None,
    pre: Annotated[float | None, seconds("Begin a clip so long before its event. Default: 5s.")] = None,
    post: Annotated[float | None, seconds("End it so long after. Default: 5s.")] = None,
    max_clip: Annotated[
        float | None,
        Option(parser=options.parse_duration, metavar="TIME", help="Cut longer visits into pieces. Default: 2m."),
    ] = None,
    cooldown: Annotated[float | None, seconds("Between notices of one class at one camera. Default: 30s.")] = None,
    no_skip: Annotated[bool, Option("--no-skip", help="Run the network even where nothing moves.")] = False,
    show: options.Show = False,
    duration: Annotated[
        float | None, Option(parser=options.parse_duration, metavar="TIME", help="Stop after so long.")
    ] = None,
    fast: options.Fast = False,
    model: options.Model = None,
    conf: options.Conf = None,
    iou: options.Iou = 0.45,
    cfg: options.Cfg = None,
    names: options.Names = None,
    imgsz: options.Imgsz = None,
    tile: options.Tile = False,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Watch cameras, with a clip and a notice of each visit.

    \b
    yolo watch door=rtsp://… yard=rtsp://… --classes person,car -o events/ --notify ntfy://TOPIC --keep 14d
    yolo watch cameras.toml
    """
    from yolocli.cli.running import conclude, print_summary, run_job
    from yolocli.cli.watch_view import CameraTable
    from yolocli.jobs.watch import FOLDER, WatchJob, WatchPlan
    from yolocli.jobs.watch_config import apply_options, is_config, named_cameras, read_config
    from yolocli.outputs.event_folder import PAGE
    from yolocli.outputs.notices import command, service
    from yolocli.outputs.retention import Keep

    chosen, given = named_cameras([text for text in cameras if not is_config(text)]), context.params
    for path in map(Path, filter(is_config, cameras)):
        listed, settings = read_config(path)
        chosen += listed
        take_defaults(context, settings, path)
    apply_options(chosen, *(given[name] or () for name in ("classes", "zone", "ignore")))
    receivers = [service(url, number) for number, url in enumerate(given["notify"] or (), 1)]
    receivers += map(command, given["on_event"] or ())
    plan = WatchPlan(
        chosen,
        Path(given["output"] or FOLDER),
        receivers,
        Keep(*parse_keep(given["keep"])) if given["keep"] else None,
        skips_still=not given["no_skip"],
        show=given["show"],
        **{name: given[name] for name in TIMINGS if given[name] is not None},
    )
    given["classes"] = None  # each camera has its own
    wanted = [name for camera in chosen for name in camera.classes]
    job = WatchJob(options.make_detector(context, wanted), plan, given["duration"])
    signal = run_job(job, display=CameraTable(job.posts))
    print_summary(job, {"Events": by_count(+job.found), "Saved": str(plan.folder / PAGE)})
    conclude(job, signal)
