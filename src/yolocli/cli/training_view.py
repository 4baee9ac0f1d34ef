"""What the user sees of a training run."""

import shlex
import signal
import time
from collections import Counter
from contextlib import closing

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from typer import Exit

from yolocli.cli.accuracy_table import accuracy_table
from yolocli.cli.console import by_count, console, print_facts
from yolocli.cli.data_report import report_problems
from yolocli.cli.signals import Interruption
from yolocli.evaluation.run import Accuracy
from yolocli.evaluation.threshold import Counts
from yolocli.models.formats.weights import read_info
from yolocli.training.checkpoint import BEST
from yolocli.training.loop import Trainer
from yolocli.training.run_folder import SAMPLES
from yolocli.training.validation import ENOUGH_FOR_CLASS

FEW_PICTURES, FEW_EPOCHS = 50, 3


def introduce(trainer: Trainer) -> None:
    data, workers = trainer.data, trainer.workers
    counts = data.train.counts()
    counts.update(dict.fromkeys(data.train.classes, 0))  # classes without objects are listed too
    pictures = (
        f"{len(data.train.samples):,} to learn from, {len(data.val.samples):,} to validate on, "
        f"{data.test_count:,} left for testing"
    )
    if data.extra.samples:
        pictures += f", {len(data.extra.samples):,} extra"
    device = f"{workers.device} in each of {workers.count} processes" if workers.count > 1 else str(workers.device)
    print_facts(
        {
            "Data": ", ".join(f"{path} ({layout})" for path, layout in data.layouts.items()),
            "Pictures": pictures,
            "Objects": by_count(counts),
            "Device": device,
            "Rate": f"up to {trainer.settings.lr:g}, in batches of {trainer.settings.batch}",
            "Run": f"{trainer.run.folder}; check the labels in its {SAMPLES}",
        }
    )
    report_problems(data.train.problems + data.val.problems + data.extra.problems)
    if trainer.finished:
        console.print("This run is finished. Give a longer --time or more --epochs to extend it.")
    elif trainer.position.head_lr:
        names = ", ".join(data.train.classes[class_id] for class_id in trainer.position.new_classes)
        console.print(f"The head learns first what is new to the model: {names}.")
    elif trainer.position.step:
        console.print(f"Going on from {trainer.progress:.0%}.")


def summarise(trainer: Trainer) -> None:
    position, pictures, best = trainer.position, len(trainer.data.val.samples), trainer.run.folder / BEST
    result = f"{best}, validation {trainer.metric} {position.best_score:.1f} on {pictures:,} pictures"
    if pictures < FEW_PICTURES:
        result += ", too few for more than a rough figure"
    print_facts({"Best": result})
    if position.best_counts and best.exists():
        report_classes(trainer, read_info(best).conf)
    if position.best_step == 0:
        console.print("Training did not improve on the starting model. Try a longer run, or more pictures.")
    elif position.new_classes and (epochs := trainer.epochs_at(position.step)) < FEW_EPOCHS:
        console.print(f"This was only {epochs:.1f} epochs, which is little for new classes. Try a longer run.")


def report_classes(trainer: Trainer, conf: float) -> None:
    """What the best model finds at its own threshold, and how far to trust that."""
    counts = {name: Counts(*numbers) for name, numbers in trainer.position.best_counts.items()}
    objects = {name: counts[name].objects if name in counts else 0 for name in trainer.data.train.counts()}
    console.print(f"At its threshold, --conf {conf:g}:")
    console.print(*accuracy_table(Accuracy(trainer.position.best_ap, {}), counts), sep="\n")
    if few := Counter({name: count for name, count in objects.items() if count < ENOUGH_FOR_CLASS}):
        console.print(
            f"These figures rest on few objects ({by_count(few)}), which also helped to set the threshold. "
            "Check the model on other pictures with `yolo eval`."
        )


def describe(losses: dict[str, float]) -> str:
    return "  ".join(f"{name} {loss:.2f}" for name, loss in losses.items())


def show_training(trainer: Trainer) -> None:
    """Train under a progress bar, until done or interrupted."""
    console.quiet = not trainer.workers.is_main
    introduce(trainer)
    columns = (BarColumn(12), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}"))
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with Interruption() as interruption, bar, closing(trainer.workers):
        task = bar.add_task("", total=1)
        start_score = trainer.validate_start()
        if start_score is not None:
            console.print(f"{0:4.0%}  before training  {trainer.metric} {start_score:.1f}")
        for report in trainer.fit_head(lambda: bool(interruption.signal)):
            bar.update(task, completed=report.progress, description=f"fitting the head  {describe(report.losses)}")
        started_at, images_at_start, latest_score = time.monotonic(), trainer.images_seen, ""
        stopped_early = trainer.position.head_lr > 0
        for report in () if stopped_early else trainer.train(lambda: bool(interruption.signal)):
            if report.score is not None:
                latest_score = f"{trainer.metric} {report.score:.1f}"
            speed = (report.images - images_at_start) / (time.monotonic() - started_at)
            status = f"{speed:.0f} images/s  {describe(report.losses)}  {latest_score}"
            bar.update(task, completed=report.progress, description=status)
            if report.score is not None:
                console.print(f"{report.progress:4.0%}  {report.images:,} images  {status}")
    if not trainer.finished:
        console.print(f"Stopped. Go on with: yolo train --resume -o {shlex.quote(str(trainer.run.folder))}")
        raise Exit(128 + (interruption.signal or signal.SIGINT))  # another process of the job may have got the signal
    summarise(trainer)
