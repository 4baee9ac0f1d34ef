"""The training loop: schedule, step, validate, save."""

import copy
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from yolocli.data.batches import Batch, Batches, Plan
from yolocli.data.splits import hold_out, read_dataset
from yolocli.detector import Detector
from yolocli.engines import choose_device
from yolocli.errors import YoloError, writing
from yolocli.evaluation.average_precision import EVAL_CONF, evaluate
from yolocli.files import RUNS, claim
from yolocli.machine import allowed_cores, keep_freed_memory
from yolocli.models import weights
from yolocli.models.network import to_input
from yolocli.models.quantise import calibrate
from yolocli.sizes import fit
from yolocli.training.assignment import assign
from yolocli.training.checkpoint import BEST, LAST, Position, restore, save_checkpoint
from yolocli.training.loss import detection_loss
from yolocli.training.optimiser import Optimiser
from yolocli.training.settings import PLAIN_FROM, Settings, rate_at, size_at
from yolocli.training.start import starting_point

VALIDATE_AT = (0.15, 0.45, 0.75, 0.93, 1.0)  # shares of the run
CHECKPOINT_SECONDS = 60
MAX_GRADIENT_NORM = 10.0


class Report(NamedTuple):
    progress: float  # 0 to 1
    images: int  # seen so far
    losses: dict[str, float]
    map: float | None  # on the held-out pictures, after the steps that are validated


class Trainer:
    """Iterate over it to train. It starts anew, or from the checkpoint in `run` if given its `position`."""

    def __init__(
        self, settings: Settings, run: Path | None, device: str = "auto", position: Position | None = None
    ) -> None:
        self.settings, self.position = settings, position or Position()
        self.device = torch.device(choose_device(device))
        keep_freed_memory()
        torch.set_num_threads(allowed_cores())

        first, *others = (read_dataset(Path(path), "train") for path in settings.data)
        if run and position:
            network, self.info = weights.load_network(run / LAST), weights.read_info(run / LAST)
        else:
            network, self.info = starting_point(settings, first.classes)
        learn, self.held_out = hold_out(first.with_classes(self.info.classes))
        datasets = [learn, *(other.with_classes(self.info.classes) for other in others)]
        self.batches = Batches(datasets, settings.batch, settings.seed)

        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).eval()
        self.distiller = None
        if settings.teacher:
            from yolocli.training.distillation import Distiller

            self.distiller = Distiller(settings.teacher, self.network, self.info.classes, self.device)
        adapters = self.distiller.adapters if self.distiller else nn.ModuleList()
        self.optimiser = Optimiser(self.network, adapters)
        self.parts = {
            "model": self.average,
            "live": self.network,
            "adapters": adapters,
            "optimiser": self.optimiser,
        }
        with writing(run or RUNS):
            self.run = run or claim(RUNS / "train", folder=True)
            self.run.mkdir(parents=True, exist_ok=True)
        if position:
            restore(self.run, self.parts)
            position.validated = min(position.validated, self.progress)  # the run may have been made longer
        self.save()

    @property
    def finished(self) -> bool:
        return self.position.validated >= 1

    @property
    def progress(self) -> float:
        settings, position = self.settings, self.position
        epochs = position.step * settings.batch / len(self.batches.samples)
        shares = [
            done / limit for done, limit in ((position.seconds, settings.seconds), (epochs, settings.epochs)) if limit
        ]
        return min(max(shares), 1.0)

    def plans(self) -> Iterator[Plan]:
        step = self.position.step
        while True:
            yield Plan(step, size_at(self.progress, self.info.imgsz), varied=self.progress < PLAIN_FROM)
            step += 1

    def set_modes(self) -> None:
        self.network.train()
        if self.network.backbone and not self.settings.scratch:
            learns = self.progress >= self.settings.freeze
            for layer in self.network.backbone.early_layers():
                layer.requires_grad_(learns).train(learns)

    def step(self, batch: Batch) -> dict[str, float]:
        pictures, boxes, class_ids = (tensor.to(self.device, non_blocking=True) for tensor in batch)
        self.set_modes()
        with torch.autocast("cuda", torch.bfloat16, enabled=self.device.type == "cuda"):
            maps = self.network.maps(to_input(pictures))
        prediction = self.network.decode(maps)
        losses = detection_loss(prediction, assign(prediction, boxes, class_ids))
        if self.distiller:
            losses |= self.distiller.losses(pictures, maps, prediction, self.progress)
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        if not (total + norm).isfinite():
            raise YoloError(f"The loss is not finite at step {self.position.step}. Start again with a lower --lr.")
        self.optimiser.step(self.settings.lr * rate_at(self.progress))
        self.position.step += 1
        self.update_average()
        return {name: loss.item() for name, loss in losses.items()}

    @torch.no_grad()
    def update_average(self) -> None:
        """An average over about the last 3% of the steps so far."""
        weight = 1 / (1 + 0.03 * self.position.step)
        pairs = zip(self.average.state_dict().values(), self.network.state_dict().values(), strict=True)
        for average, live in pairs:
            if average.is_floating_point():
                average.lerp_(live, weight)

    def save(self) -> None:
        save_checkpoint(self.run, self.info, self.settings, self.position, self.parts)

    def validate(self) -> float:
        size = fit((4, 3), self.info.imgsz)
        pictures = (self.batches[Plan(step, size, varied=False)].pictures.to(self.device) for step in range(3))
        self.info = replace(self.info, input_ranges=calibrate(self.average, pictures))
        self.save()
        detector = Detector(self.run / LAST, conf=EVAL_CONF, device=str(self.device), engine="torch")
        score = evaluate(detector, self.held_out).map
        self.position.validated = self.progress
        if score >= self.position.best_map:
            self.position.best_map = score
            weights.save(self.run / BEST, self.info, {"model": weights.compact(self.average)})
        self.save()
        return score

    def __iter__(self) -> Iterator[Report]:
        on_gpu = self.device.type == "cuda"
        workers = allowed_cores() - 1 if on_gpu else 0  # on a CPU they would only take cores from the network
        loader = torch.utils.data.DataLoader(
            self.batches, batch_size=None, sampler=self.plans(), num_workers=workers, pin_memory=on_gpu
        )
        batches = iter(loader)
        saved = time.monotonic()
        started = saved - self.position.seconds
        while not self.finished:
            losses = self.step(next(batches))
            self.position.seconds = time.monotonic() - started
            due = any(self.position.validated < share <= self.progress for share in VALIDATE_AT)
            score = self.validate() if due else None
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                self.save()
                saved = time.monotonic()
            yield Report(self.progress, self.position.step * self.settings.batch, losses, score)
