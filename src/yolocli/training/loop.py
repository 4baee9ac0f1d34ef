"""The training loop: step, validate, log, save."""

import copy
import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import nn

from yolocli.base.errors import YoloError
from yolocli.data.batches import BatchSpec
from yolocli.data.loader import Loader
from yolocli.data.render import Batch
from yolocli.models.formats import weights
from yolocli.models.quantise import calibrate, suits_int8
from yolocli.training.calibration import shifted_network
from yolocli.training.checkpoint import BEST, LAST, Run, save_checkpoint
from yolocli.training.head_fit import HEAD_BATCH, MAX_HEAD_STEPS, HeadFit
from yolocli.training.recipes import DefaultRecipe
from yolocli.training.run_folder import Log
from yolocli.training.state import TrainState
from yolocli.training.training_data import TrainingData
from yolocli.training.validation import as_released, validate
from yolocli.training.workers import Workers

VALIDATE_AT = (0.1, 0.3, 0.5, 0.7, 0.86, 0.93, 1.0)  # shares of the run
TRAINING_PER_VALIDATION = 8  # under a time limit, a run trains this many times as long as its last validation took
CHECKPOINT_SECONDS = 60
LOG_ROWS = 200
CALIBRATION_BATCHES = 3  # of 16 pictures
HEAD_SHARE = 0.5  # of a run: the most that goes to fitting the head


class Report(NamedTuple):
    progress: float  # 0 to 1
    images: int  # seen so far
    losses: dict[str, float]
    score: float | None  # on the validation pictures, after the steps that are validated


class Trainer:
    """Takes a run from where it stands to its end. `runs.py` makes one for a new run or for a checkpoint."""

    def __init__(
        self, run: Run, data: TrainingData, loader: Loader, recipe: DefaultRecipe, state: TrainState, workers: Workers
    ) -> None:
        self.run, self.data, self.loader = run, data, loader
        self.recipe, self.state, self.workers = recipe, state, workers
        self.settings, self.position = run.settings, run.position
        self.metric = "top-1" if run.settings.pretrain else "mAP"
        self.parallel_objective: nn.Module | None = None
        self.early_layers_learn = True
        self.next_validation = 0.0  # on the monotonic clock

    def fit_head(self, interrupted: Callable[[], bool] = lambda: False) -> Iterator[Report]:
        """A report after each step of a `HeadFit`, if one is due. When it is interrupted, it stays due."""
        position, settings = self.position, self.settings
        if not position.head_lr:
            return
        started_at, stopping = time.monotonic(), False
        if self.workers.is_main:  # the others get the weights with their first step
            fit = HeadFit(copy.deepcopy(self.state.network), position.new_classes, self.loader, self.run.info.framing)
            pictures = (settings.epochs or math.inf) * len(self.loader.batches.samples)
            steps = min(HEAD_SHARE * pictures / HEAD_BATCH, MAX_HEAD_STEPS)
            for step in itertools.count():
                by_time = (time.monotonic() - started_at) / (settings.seconds or math.inf)
                progress = max(step / steps, by_time / HEAD_SHARE)
                if progress >= 1 or (stopping := interrupted()):
                    break
                yield Report(by_time, 0, fit.step(position.head_lr * self.recipe.rate(step, progress)), None)
            if not stopping:
                for network in (self.state.network, self.state.average):
                    network.load_state_dict(fit.network.state_dict())
        seconds, any_interrupted = self.workers.all_reduce_max(time.monotonic() - started_at, stopping)
        if not any_interrupted:
            position.seconds, position.head_lr = seconds, 0.0
            self.save()

    def train(self, interrupted: Callable[[], bool] = lambda: False) -> Iterator[Report]:
        """A report after each step, until the run is finished, or interrupted and saved."""
        position, workers = self.position, self.workers
        specs = map(self.batch_spec, itertools.count(position.step))
        batches = self.loader.stream(specs, range(workers.rank, self.settings.batch, workers.count))
        log, logged_progress = Log(self.run.folder, self.metric), self.progress
        saved_at = time.monotonic()
        started_at = saved_at - position.seconds
        stopping = False

        while not self.finished and not stopping:
            losses = self.step(next(batches))
            log.add(losses)
            # All processes go by one clock, and stop at the same step.
            position.seconds, any_interrupted = workers.all_reduce_max(time.monotonic() - started_at, interrupted())
            stopping = bool(any_interrupted)

            score = None
            at_milestone = any(position.validated < share <= self.progress for share in VALIDATE_AT)
            if at_milestone:
                if workers.is_main and (self.progress >= 1 or time.monotonic() >= self.next_validation):
                    score = self.validate()
                position.validated = self.progress

            if workers.is_main and (at_milestone or self.progress - logged_progress >= 1 / LOG_ROWS):
                log.write_row(position.step, self.images_seen, position.seconds, score)
                logged_progress = self.progress

            if at_milestone or stopping or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                self.save()
                saved_at = time.monotonic()

            yield Report(self.progress, self.images_seen, losses, score)

    def step(self, batch: Batch) -> dict[str, float]:
        state, position = self.state, self.position
        objective = self.choose_what_learns()
        torch.manual_seed(hash((self.settings.seed, position.step, self.workers.rank)))  # for dropout

        losses = objective(batch, self.progress)
        terms = torch.stack(list(losses.values()))
        total = terms.sum()
        state.scaler.scale(total).backward()
        state.optimiser.unscale(state.scaler)
        gradient_norm = state.clip_gradients(self.recipe.max_gradient_norm)

        # With a scaler, a gradient that overflows only skips a step.
        must_be_finite = total if state.scaler.is_enabled() else total + gradient_norm
        (diverged,) = self.workers.all_reduce_max(not must_be_finite.isfinite())
        if diverged:
            raise YoloError(
                f"The loss is not finite at step {position.step}. The last sound checkpoint is "
                f"{self.run.folder / LAST}. Start again with a lower --lr."
            )

        state.optimiser.step(self.settings.lr * self.recipe.rate(position.step, self.progress), state.scaler)
        position.step += 1
        if self.recipe.average:
            state.update_average(1 / (1 + self.recipe.average * position.step))
        return dict(zip(losses, terms.tolist(), strict=True))

    def choose_what_learns(self) -> nn.Module:
        """Freeze the layers that stay fixed at this point of the run. Gives the objective to call."""
        settings, network = self.settings, self.state.network
        self.state.objective.train()
        early_layers_learn = settings.scratch or self.progress >= settings.freeze
        if network.backbone:
            for layer in network.backbone.early_layers:
                layer.requires_grad_(early_layers_learn).train(early_layers_learn)
        if settings.fine_tunes_gently:
            # Small crops and mosaics have other statistics than whole pictures, and such slow weights cannot follow.
            for module in network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        # DistributedDataParallel notes which parameters learn when it is made.
        if self.parallel_objective is None or early_layers_learn != self.early_layers_learn:
            self.parallel_objective = self.workers.data_parallel(self.state.objective)
            self.early_layers_learn = early_layers_learn
        return self.parallel_objective

    def validate(self) -> float:
        """Score the averaged network as users would run it, calibrate it, and keep it if it is the best so far.

        A later model has learnt more, so it counts as the best unless it scores worse than chance would explain.
        """
        run, position, network = self.run, self.position, self.state.average.eval()
        began = time.monotonic()
        weights.check_finite(network.state_dict(), run.folder / LAST)
        if suits_int8(network):
            specs = (self.recipe.batch_spec(step, 1, run.info.framing) for step in range(CALIBRATION_BATCHES))
            pictures = (self.loader.batch(spec, range(16)).pictures for spec in specs)
            run.info = replace(run.info, input_ranges=calibrate(network, pictures))

        detector = as_released(network, run.info, self.workers.device)
        result = validate(detector, self.data, position.new_classes, is_classifier=self.settings.pretrain)
        run.info, position.shifts = replace(run.info, conf=result.conf), result.shifts
        position.peak_score = max(position.peak_score, position.best_score, result.score)
        if result.score >= position.peak_score - result.noise:
            position.best_score, position.best_step = result.score, position.step
            position.best_ap, position.best_counts = result.ap, dict(result.counts)
            weights.save(
                run.folder / BEST, run.info, {"model": weights.compact(shifted_network(network, result.shifts))}
            )

        if self.settings.seconds:
            now = time.monotonic()
            self.next_validation = now + TRAINING_PER_VALIDATION * (now - began)
        return result.score

    def validate_start(self) -> float | None:
        """A trained model is the first candidate for the best, so that a run never gives a clearly worse one."""
        if not self.settings.fine_tunes or not self.workers.is_main or self.position.best_score >= 0:
            return None
        return self.validate()

    def save(self) -> None:
        if self.workers.is_main:
            calibrated = shifted_network(self.state.average, self.position.shifts)
            save_checkpoint(self.run, self.state.parts | {"model": calibrated})

    def batch_spec(self, step: int) -> BatchSpec:
        spec = self.recipe.batch_spec(step, self.progress_at(step), self.run.info.framing)
        return spec._replace(mixup=self.recipe.mixup(self.epochs_at(step))) if self.settings.teacher else spec

    def epochs_at(self, step: int) -> float:
        return step * self.settings.batch / len(self.loader.batches.samples)

    def progress_at(self, step: int) -> float:
        """From 0 to 1, towards whichever limit is nearer."""
        by_time = self.position.seconds / self.settings.seconds if self.settings.seconds else 0.0
        by_epochs = self.epochs_at(step) / self.settings.epochs if self.settings.epochs else 0.0
        return min(max(by_time, by_epochs), 1.0)

    @property
    def progress(self) -> float:
        return self.progress_at(self.position.step)

    @property
    def images_seen(self) -> int:
        return self.position.step * self.settings.batch

    @property
    def finished(self) -> bool:
        return self.position.validated >= 1
