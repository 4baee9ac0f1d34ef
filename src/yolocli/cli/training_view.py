"""What the user sees of a training run."""

import shlex
import time
from contextlib import closing

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from typer import Exit

from yolocli.cli.console import by_count, console, print_facts
from yolocli.cli.data_report import report_problems
from yolocli.cli.signals import Interruption
from yolocli.training.checkpoint import BEST
from yolocli.training.loop import Trainer
from yolocli.training.run_folder import SAMPLES

FEW_PICTURES = 50


def introduce(trainer: Trainer) -> None:
    material = trainer.material
    counts = material.train.counts()
    counts.update(dict.fromkeys(material.train.classes, 0))
    train, extra, val = (len(part.samples) for part in (material.train, material.extra, material.val))
    print_facts(
        {
            "Data": ", ".join(f"{path} ({layout})" for path, layout in material.layouts.items()),
            "Pictures": f"{train:,} to learn from, {val:,} to validate on, {material.unused:,} left for testing"
            + f", {extra:,} extra" * bool(extra),
            "Objects": by_count(counts),
            "Device": f"{trainer.team.device}" + f" in each of {trainer.team.size} processes" * (trainer.team.size > 1),
            "Rate": f"up to {trainer.settings.lr:g}, in batches of {trainer.settings.batch}",
            "Run": f"{trainer.run}; check the labels in its {SAMPLES}",
        }
    )
    report_problems(material.train.problems + material.val.problems + material.extra.problems)
    if trainer.finished:
        console.print("This run is finished. Give a longer --time or more --epochs to extend it.")
    elif trainer.position.step:
        console.print(f"Going on from {trainer.progress:.0%}.")


def follow(trainer: Trainer) -> None:
    """Train under a progress bar, until done or interrupted."""
    console.quiet = not trainer.team.leads
    introduce(trainer)
    columns = (BarColumn(12), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}"))
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with Interruption() as interruption, bar, closing(trainer.team):
        task, score = bar.add_task("", total=1), ""
        if (start := trainer.check_start()) is not None:
            console.print(f"{0:4.0%}  before training  {trainer.metric} {start:.1f}")
        started, seen = time.monotonic(), trainer.position.step * trainer.settings.batch
        for report in trainer.train(lambda: bool(interruption.signal)):
            if report.score is not None:
                score = f"{trainer.metric} {report.score:.1f}"
            losses = "  ".join(f"{name} {loss:.2f}" for name, loss in report.losses.items())
            status = f"{(report.images - seen) / (time.monotonic() - started):.0f} images/s  {losses}  {score}"
            bar.update(task, completed=report.progress, description=status)
            if report.score is not None:
                console.print(f"{report.progress:4.0%}  {report.images:,} images  {status}")
    if not trainer.finished:
        console.print(f"Stopped. Go on with: yolo train --resume -o {shlex.quote(str(trainer.run))}")
        raise Exit(128 + (interruption.signal or 2))
    best, pictures = trainer.position.best_score, len(trainer.material.val.samples)
    rough = ", too few for more than a rough figure" * (pictures < FEW_PICTURES)
    print_facts(
        {"Best": f"{trainer.run / BEST}, validation {trainer.metric} {best:.1f} on {pictures:,} pictures{rough}"}
    )
    if best == start:
        console.print("Training did not improve on the starting model. Try a longer run, or more pictures.")
