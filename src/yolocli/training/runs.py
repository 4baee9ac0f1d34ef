"""Starting and resuming a run: reading its data and its network, and preparing its folder."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import torch

from yolocli.base.errors import YoloError, writing
from yolocli.base.files import claim
from yolocli.base.machine import keep_freed_memory
from yolocli.data.batches import Batches
from yolocli.data.loader import Loader
from yolocli.models.formats import weights
from yolocli.models.loading import open_model
from yolocli.models.network import Network
from yolocli.training import run_folder
from yolocli.training.calibration import shift_scores
from yolocli.training.checkpoint import DEFAULT_FOLDER, LAST, Position, Run, restore
from yolocli.training.distillation import Distiller
from yolocli.training.head_fit import HEAD_LR, has_grid_head
from yolocli.training.loop import Trainer
from yolocli.training.recipes import choose_recipe
from yolocli.training.settings import Settings
from yolocli.training.start import starting_point
from yolocli.training.state import TrainState
from yolocli.training.training_data import TrainingData
from yolocli.training.transfer import left_to_learn, new_classes
from yolocli.training.workers import Workers

MIN_RATE = 0.1  # of the default for fine-tuning


def share_of_rate(lacking: dict[int, float], new: list[int]) -> float:
    """A few pictures can only make a network forget what it does well already, so the rate follows what it lacks.

    The worst of many known classes is mostly a matter of chance, so those count by their mean.
    """
    share = max(lacking.get(class_id, 1) for class_id in new) if new else fmean(lacking.values() or [1])
    return max(share, MIN_RATE)


def start_run(settings: Settings, folder: Path | None, device: str = "auto", threads: int | None = None) -> Trainer:
    """In `folder`, or else in the first free one of runs/train, runs/train-2… `threads` decode pictures."""
    rate_given = bool(settings.lr)
    settings = settings.with_defaults()
    workers = join_workers(device, settings.batch)
    data = TrainingData.read(settings)
    network, info = starting_point(settings, data.train)
    position = Position()
    if settings.fine_tunes_gently:
        lacking = left_to_learn(network, info, data.train)
        known = open_model(settings.model, settings.cfg, settings.names).info.classes
        position.new_classes = new_classes(lacking, data.train, known)
        share = share_of_rate(lacking, position.new_classes)
        if not rate_given:
            settings = replace(settings, lr=float(f"{settings.lr * share:.2g}"))
        if position.new_classes and has_grid_head(network):
            position.head_lr = HEAD_LR * share

    run = Run(folder or DEFAULT_FOLDER, settings, info, position)
    trainer = build_trainer(run, data, network, workers, threads)
    if workers.is_main:
        with writing(run.folder):
            run.folder = folder or claim(DEFAULT_FOLDER, folder=True)
            run.folder.mkdir(parents=True, exist_ok=True)
        write_first_files(trainer)
    return trainer


def resume_run(
    settings: Settings, position: Position, folder: Path, device: str = "auto", threads: int | None = None
) -> Trainer:
    """From the checkpoint in `folder`, which stands at `position`."""
    workers = join_workers(device, settings.batch)
    network, info = weights.load_network(folder / LAST), weights.read_info(folder / LAST)
    data = TrainingData.read(settings, info.classes)

    trainer = build_trainer(Run(folder, settings, info, position), data, network, workers, threads)
    restore(folder, trainer.state.parts)
    shift_scores(trainer.state.average, [-shift for shift in position.shifts])
    position.validated = min(position.validated, trainer.progress)  # the run may have been made longer
    workers.barrier()  # all have read the checkpoint before it is replaced
    if workers.is_main:
        write_first_files(trainer)
    return trainer


def join_workers(device: str, batch: int) -> Workers:
    """Also sets this process up for training."""
    workers = Workers(device)
    if batch < 2 * workers.count:
        raise YoloError(f"Batch norm needs two pictures in each process. Use --batch {2 * workers.count} or more.")
    keep_freed_memory()
    torch.set_num_threads(workers.cores)
    return workers


def build_trainer(run: Run, data: TrainingData, network: Network, workers: Workers, threads: int | None) -> Trainer:
    settings, framing, device = run.settings, run.info.framing, workers.device
    recipe = choose_recipe(settings.recipe, settings.pretrain)
    batches = Batches(data.train, data.extra, settings.seed, stretch=framing.mode == "stretch")
    loader = Loader(batches, threads or workers.cores, device, framing.imgsz)
    distiller = Distiller(settings.teacher, network, run.info.classes, device) if settings.teacher else None
    return Trainer(run, data, loader, recipe, TrainState(network, distiller, recipe, device), workers)


def write_first_files(trainer: Trainer) -> None:
    run = trainer.run
    run_folder.write_settings(run.folder, run.settings)
    late_spec = trainer.recipe.batch_spec(step=0, progress=0.8, framing=run.info.framing)  # large, and with mosaics
    run_folder.write_samples(run.folder, trainer.loader.batch(late_spec, range(16)), run.info.classes)
    trainer.save()
