"""`yolo train`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from yolocli.cli import options
from yolocli.cli.console import console, print_facts
from yolocli.cli.signals import Interruption
from yolocli.errors import YoloError

if TYPE_CHECKING:
    from yolocli.training.loop import Trainer

DEFAULT_SECONDS = 600


def follow(trainer: Trainer) -> None:
    """Train under a progress bar, until done or interrupted."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}"))
    with (
        Interruption() as interruption,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("", total=1, completed=0)
        for report in trainer:
            losses = "  ".join(f"{name} {loss:.2f}" for name, loss in report.losses.items())
            status = f"{report.images / trainer.position.seconds:.0f} images/s  {losses}"
            bar.update(task, completed=report.progress, description=status)
            if report.map is not None:
                console.print(
                    f"{report.progress:4.0%}  {report.images:,} images  {status}  held-out mAP {report.map:.1f}"
                )
            if interruption.signal and not trainer.finished:
                trainer.save()
                console.print(f"Stopped. Go on with: yolo train --resume -o {shlex.quote(str(trainer.run))}")
                raise Exit(128 + interruption.signal)


def train(
    data: Annotated[
        list[Path] | None,
        Argument(metavar="DATA...", help="PASCAL VOC folders or data.yaml files. The first names the classes."),
    ] = None,
    fast: options.Fast = False,
    model: options.Model = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="Start from this timm ImageNet network, which is downloaded.")
    ] = None,
    scratch: Annotated[bool, Option("--scratch", help="Start from random weights.")] = False,
    teacher: Annotated[str | None, Option(metavar="NAME|FILE", help="Also learn from this model.")] = None,
    time: Annotated[
        float | None,
        Option(
            "--time",
            parser=options.parse_duration,
            metavar="TIME",
            help="Train this long, such as 2h. Default: 10m.",
        ),
    ] = None,
    epochs: Annotated[float | None, Option(min=0.001, metavar="N", help="Train for this many epochs.")] = None,
    batch: Annotated[int | None, Option(min=2, metavar="N", help="Pictures in a step. Default: 16.")] = None,
    imgsz: options.Imgsz = None,
    lr: Annotated[float | None, Option(min=0, metavar="RATE", help="The peak learning rate. Default: 0.002.")] = None,
    freeze: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            metavar="0..1",
            help="Fix a backbone's early layers for this share of the run. Default: 1.",
        ),
    ] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="For weights and data order. Default: 0.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="The run's folder. Default: runs/train.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in -o, or the latest in runs/.")] = False,
    device: options.Device = "auto",
) -> None:
    """Train a model, by default from the bundled one.

    \b
    yolo train data/voc --time 30m
    yolo train data/voc --fast --teacher standard --time 2h
    yolo train --resume
    """
    from yolocli.models.catalog import BUNDLED
    from yolocli.training.checkpoint import BEST, LAST, latest_run, read_checkpoint
    from yolocli.training.loop import Trainer
    from yolocli.training.settings import Settings

    def pinned(name: str | None) -> str | None:
        """A run must find its files again from any folder."""
        return str(Path(name).resolve()) if name and name not in BUNDLED else name

    given: dict[str, Any] = {
        "data": tuple(str(path.resolve()) for path in data) if data else None,
        "model": pinned(options.chosen_model(model, fast)) if model or fast else None,
        "backbone": backbone,
        "scratch": scratch or None,
        "teacher": pinned(teacher),
        "seconds": time,
        "epochs": epochs,
        "batch": batch,
        "imgsz": imgsz,
        "lr": lr,
        "freeze": freeze,
        "seed": seed,
    }
    given = {name: value for name, value in given.items() if value is not None}
    if resume:
        run = output or latest_run()
        settings, position = read_checkpoint(run)
        trainer = Trainer(settings.resumed_with(given), run, device, position)
    elif not data:
        raise YoloError("There is nothing to train on. Name a data set, as in `yolo train data/voc`.")
    elif output and ((output / LAST).exists() or (output / BEST).exists()):
        raise YoloError(f"{output} holds a run already. Add --resume, or choose another folder.")
    else:
        trainer = Trainer(Settings(**({} if epochs else {"seconds": DEFAULT_SECONDS}) | given), output, device)

    print_facts(
        {
            "Data": f"{len(trainer.batches.samples):,} pictures, and {len(trainer.held_out.samples):,} held out",
            "Classes": ", ".join(trainer.info.classes),
            "Device": str(trainer.device),
            "Run": str(trainer.run),
        }
    )
    if trainer.finished:
        console.print("This run is finished. Give a longer --time or more --epochs to extend it.")
    follow(trainer)
    print_facts({"Best": f"{trainer.run / BEST}, held-out mAP {trainer.position.best_map:.1f}"})
