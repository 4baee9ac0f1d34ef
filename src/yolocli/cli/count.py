"""`yolo count`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from yolocli.cli import options
from yolocli.cli.console import console, print_facts

if TYPE_CHECKING:
    from yolocli.jobs.count import CountPlan


def print_totals(totals: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    places = totals["lines"] | totals["zones"]
    headers = ("In", "Out", "Time spent")[: 3 if totals["zones"] else 2] if places else ("Objects",)
    names = ("Place", "Class") if places else ("Class",)
    table = Table(*names, *(Column(header, justify="right") for header in headers), box=None, pad_edge=False)
    for place, by_class in places.items():
        for name, counts in (by_class or {"none": {"in": 0, "out": 0}}).items():
            spent = [f"{counts['seconds']:,.1f} s"] if "seconds" in counts else []
            table.add_row(place, name, f"{counts['in']:,}", f"{counts['out']:,}", *spent)
    if not places:
        for name, count in (totals["objects"] or {"none": 0}).items():
            table.add_row(name, f"{count:,}")
    Console(markup=False, highlight=False, emoji=False).print(table)


def show_preview(plan: CountPlan, output: Path | None) -> None:
    """`output` names the picture, unless it is the table of a whole command that --preview was added to."""
    from yolocli.jobs.count import check_preview, first_frame, pick_places, save_preview

    picture = output if output and output.suffix.lower() != ".csv" else None
    if picture:
        check_preview(picture, plan.sources[0], plan.overwrite)
    frame = first_frame(plan.sources[0], plan.excerpt)
    places = pick_places(frame, plan.places)
    print_facts({"Saved": str(save_preview(frame, places, picture))})
    if places:
        print(shlex.join(f"--{type(place).__name__.lower()}={place.name}={place.text}" for place in places))
    else:
        console.print("Read the coordinates from it, and give them as --line or --zone.")


def count(
    context: Context,
    sources: Annotated[list[str], Argument(metavar="SOURCE", help="Videos, folders, globs, URLs or a camera's index.")],
    line: Annotated[
        list[str] | None,
        Option(metavar="NAME=X,Y,X,Y", help="Count crossings. From left to right, in is down. Pixels, or 50%."),
    ] = None,
    zone: Annotated[
        list[str] | None,
        Option(metavar="NAME=X,Y,X,Y…", help="Count visits and time spent, in a rectangle or a polygon."),
    ] = None,
    every: Annotated[
        float | None, Option(parser=options.parse_duration, metavar="TIME", help="The table's interval. Default: 1m.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The table. Default: runs/count/counts.csv.")
    ] = None,
    no_save: Annotated[bool, Option("--no-save", help="Save no table or chart.")] = False,
    as_json: options.Json = False,
    video: Annotated[Path | None, Option(metavar="FILE", help="Save an .mp4 with the places and counts.")] = None,
    show: options.Show = False,
    preview: Annotated[bool, Option("--preview", help="Only save a frame with coordinates, and click places.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files named by -o and --video.")] = False,
    fast: options.Fast = False,
    model: options.Model = None,
    classes: options.Classes = None,
    conf: options.Conf = None,
    iou: options.Iou = 0.45,
    start: options.Start = None,
    end: options.End = None,
    stride: options.Stride = 1,
    duration: options.Duration = None,
    cfg: options.Cfg = None,
    names: options.Names = None,
    imgsz: Annotated[
        int | None,
        Option(metavar="PIXELS", help="The input's longer side. Default: 640 for standard, else the model's own."),
    ] = None,
    tile: options.Tile = False,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Count objects, at lines and in zones.

    \b
    yolo count street.mp4 --classes car,bicycle
    yolo count shop.mp4 --preview
    yolo count shop.mp4 --line door=430,576,430,0 --zone till=300,150,700,350 --every 1m -o counts.csv
    """
    from yolocli.cli.running import conclude, print_summary, run_job, video_sources
    from yolocli.geometry.places import Line, Zone, parse_places
    from yolocli.jobs.count import FOLDER, STANDARD_IMGSZ, CountJob, CountPlan

    places = [*parse_places(Line, line), *parse_places(Zone, zone)]
    found, all_found = video_sources(sources, FOLDER)
    if preview:
        show_preview(CountPlan(found, places, overwrite=overwrite, excerpt=options.excerpt(context)), output)
        return
    plan = CountPlan(found, places, every or 60, output, not no_save, video, overwrite, show, options.excerpt(context))
    if options.chosen_model(model, fast) == "standard" and not tile:
        imgsz = imgsz or STANDARD_IMGSZ
    job = CountJob(options.make_detector(context, sources=found, imgsz=imgsz), plan, duration)
    signal = run_job(job)
    if job.tally.frames:
        saved = {"Table": job.table_file, "Chart": job.chart_file, "Video": job.tally.last_saved}
        print_summary(job, {name: str(path) for name, path in saved.items() if path})
        print(json.dumps(job.totals())) if as_json else print_totals(job.totals())
    conclude(job, signal, all_found)
