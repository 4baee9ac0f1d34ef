"""`yolo label`."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option

from yolocli.base.errors import YoloError, refuse_both
from yolocli.cli import options
from yolocli.cli.console import by_count, console, print_facts
from yolocli.geometry.class_names import split_names

if TYPE_CHECKING:
    from yolocli.detector import Detector
    from yolocli.jobs.label import LabellingJob


def make_teacher(context: Context, sources: Iterable[object]) -> Detector:
    given = context.params
    if not given["find"]:
        return options.make_detector(context, sources=sources)
    from yolocli.models.catalog import OPEN_VOCABULARY

    if not given["model"] and not given["fast"]:
        given["model"] = OPEN_VOCABULARY
    return options.make_detector(context, sources=sources, classes=split_names(*given["find"]))


def summarise(job: LabellingJob) -> None:
    from yolocli.cli.running import print_summary

    filed, found, folder = job.folder.filed, job.tally.detections, shlex.quote(str(job.path))
    splits = ", ".join(f"{count:,} {split}" for split, count in filed.items())
    saved = {"Saved": f"{splits} pictures in {job.path}, as {job.folder.layout}"} if filed else {}
    if job.folder.left_out:
        saved["Left out"] = f"{job.folder.left_out:,} between the training and validation frames, as too like both"
    if job.tally.frames:
        advice = "" if found else ". In a new folder, try a lower --conf, another --model, or --find"
        print_summary(job, {"Labels": f"{by_count(found)}{advice}", **saved})
    elif saved:
        print_facts(saved)
    elif not job.tally.failures and not job.stopped_early:
        console.print(f"Nothing is new: {job.path} has had these pictures. To label them anew, give another -o.")
    if job.stopped_early:
        console.print(f"The same command, with -o {folder}, goes on with the rest.")
    elif filed and (found or not job.tally.frames):
        console.print(
            f"They are model-labelled. Correct what is wrong, then run: yolo train {shlex.quote(str(job.path))}"
        )


def label(
    context: Context,
    sources: Annotated[
        list[str], Argument(metavar="SOURCE", help="Videos, pictures, folders, globs, URLs or a camera's index.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="The data set to make or add to. Default: runs/label."),
    ] = None,
    find: Annotated[
        list[str] | None, Option(metavar="NAME,NAME", help="Label anything by its name, with a model from the hub.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="NAME,NAME", help="Label only these of the model's classes.")
    ] = None,
    every: Annotated[
        float | None,
        Option(parser=options.parse_duration, metavar="TIME", help="A frame so often, if it differs. Default: 1s."),
    ] = None,
    limit: Annotated[
        int | None, Option("--max", min=1, metavar="N", help="Take at most so many, spread over all the sources.")
    ] = None,
    layout: Annotated[
        Literal["yolo", "coco", "voc"] | None,
        Option("--format", help="CVAT takes any, Label Studio coco, and LabelImg voc. Default: yolo."),
    ] = None,
    merge: Annotated[
        bool, Option("--merge", help="SOURCE is a labelled data set: copy it, and add the classes that it lacks.")
    ] = False,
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
    """Make a data set of video and pictures, labelled by a model.

    \b
    yolo label yard/ --find "traffic cone,forklift" --max 300 -o data/
    yolo label gate.mp4 --model coco --classes car,truck --every 2s --format voc
    yolo label my-data --merge --model coco -o my-data-80/
    """
    from yolocli.base.files import free_name
    from yolocli.cli.data_report import report_problems
    from yolocli.cli.monitor import Monitor
    from yolocli.cli.running import conclude, find_inputs, run_job
    from yolocli.jobs.label import EVERY, FOLDER, LabelJob, LabelPlan
    from yolocli.jobs.merge import MergeJob, Original
    from yolocli.jobs.videos import camera_or_name
    from yolocli.outputs.label_folder import check_folder

    refuse_both({"--find": find, "--classes": classes})
    if merge and (len(sources) > 1 or every or limit):
        raise YoloError("--merge takes all the pictures of one data set. Give one, without --every or --max.")
    folder, all_found = output or free_name(FOLDER), True
    job: LabellingJob
    if merge:
        original = Original(Path(sources[0]), output, layout)
        check_folder(folder, layout)
        report_problems(original.dataset.problems)
        job = MergeJob(
            make_teacher(context, (sample.path for sample in original.dataset.samples)), original, folder, layout
        )
    else:
        check_folder(folder, layout)
        inputs, all_found = find_inputs(sources, folder)
        plan = LabelPlan([camera_or_name(item.name) for item in inputs], folder, layout, every or EVERY, limit)
        job = LabelJob(make_teacher(context, plan.sources), plan)
    signal = run_job(job, display=Monitor(job.tally, skims=True))
    summarise(job)
    conclude(job, signal, all_found)
