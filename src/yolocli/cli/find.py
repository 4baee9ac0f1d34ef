"""`yolo find`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from yolocli.cli import options
from yolocli.cli.console import by_count, print_result


def find(
    context: Context,
    sources: Annotated[list[str], Argument(metavar="SOURCE", help="Videos, folders, globs or URLs of recordings.")],
    classes: options.Classes = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="For pictures and clips. Default: runs/find.")
    ] = None,
    min_time: Annotated[
        float | None,
        Option(parser=options.parse_time, metavar="TIME", help="Find all that is in view so long. Default: 2s."),
    ] = None,
    zone: options.Zones = None,
    ignore: options.Ignored = None,
    as_json: Annotated[bool, Option("--json", help="Print the events as JSON lines.")] = False,
    no_save: Annotated[bool, Option("--no-save", help="Only print the events.")] = False,
    skip_existing: Annotated[bool, Option("--skip-existing", help="Continue a search: skip what is finished.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Search again, and replace the earlier events.")] = False,
    every_frame: Annotated[bool, Option("--every-frame", help="Look at every frame, which is far slower.")] = False,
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
    """Search recordings for objects, and save a picture and a clip of each.

    \b
    yolo find archive/ --classes dog,bicycle -o hits/
    yolo find gate.mp4 --classes car --zone 0,50%,100%,100% --no-save
    """
    from yolocli.base.clock import playing_time
    from yolocli.cli.running import conclude, print_summary, run_job, video_sources
    from yolocli.geometry.places import Area, Zone, parse_places
    from yolocli.jobs.find import FOLDER, FindJob, FindPlan
    from yolocli.runtime.search import Search

    def report(records: list[dict[str, Any]]) -> None:
        for record in records:
            times = f"{playing_time(record['start'])} to {playing_time(record['end'])}"
            line = f"{record['source']}  {times}  {record['class']} {record['score']:.2f}"
            print_result(json.dumps(record) if as_json else line)

    within = Area(parse_places(Zone, zone), parse_places(Zone, ignore))
    found, all_found = video_sources(sources, output or FOLDER)
    plan = FindPlan(found, output, not no_save, overwrite, skip_existing)
    detector = options.make_detector(context, sources=found)
    search = Search(detector.conf, detector.resolution, 2 if min_time is None else min_time, within, every_frame)
    job = FindJob(detector, plan, search, report)
    signal = run_job(job)
    if job.tally.frames:
        facts = {"Events": by_count(job.found)} | ({"Saved": str(job.page)} if job.page else {})
        print_summary(job, facts)
    conclude(job, signal, all_found, can_continue=job.folder is not None)
