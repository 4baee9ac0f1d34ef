"""Training batches. Each is a pure function of the seed and its plan, so a resumed run sees the same data."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolocli.data.augment import Scene, default_scene, paper_scene
from yolocli.data.dataset import Dataset

MOSAIC = 0.35  # the share of mosaics in a varied batch
EXTRA_WEIGHT = 0.5  # how often an extra picture is drawn, beside a main one


class Plan(NamedTuple):
    """varied: with mosaics and extra data. plain: single pictures of the main data. paper: YOLOv1's own."""

    step: int
    size: tuple[int, int]
    style: Literal["varied", "plain", "paper"]


class Batch(NamedTuple):
    pictures: Tensor  # [B, H, W, 3] bytes
    boxes: Tensor  # [B, M, 4]
    class_ids: Tensor  # [B, M], -1 in the rows that pad a picture to M objects


def rarity(dataset: Dataset) -> np.ndarray:
    """A weight for each picture, 1 on average: the inverse square root of its rarest class's frequency."""
    if not dataset.samples:
        return np.empty(0)
    present = [np.unique(sample.class_ids) for sample in dataset.samples]
    pictures = np.bincount(np.concatenate(present), minlength=len(dataset.classes))
    weights = np.array([pictures[ids].min(initial=max(pictures.max(), 1)) ** -0.5 for ids in present])
    return weights / weights.mean()


class Batches:
    def __init__(
        self,
        main: Dataset,
        extra: Dataset,
        seed: int,
        stretch: bool,
        render: Callable[[Sequence[Scene], tuple[int, int]], Tensor],
    ) -> None:
        self.seed, self.stretch, self.render = seed, stretch, render
        self.samples = main.samples + extra.samples
        self.cumulative = np.concatenate((rarity(main), EXTRA_WEIGHT * rarity(extra))).cumsum()
        self.main_total = self.cumulative[len(main.samples) - 1]

    def scene(self, plan: Plan, index: int) -> Scene:
        rng = np.random.default_rng((self.seed, plan.step, index))
        if plan.style == "paper":  # every picture alike, as Darknet draws them
            return paper_scene(self.samples[rng.integers(len(self.samples))], plan.size, rng)
        count = 4 if plan.style == "varied" and rng.random() < MOSAIC else 1
        total = self.cumulative[-1] if plan.style == "varied" else self.main_total
        chosen = self.cumulative.searchsorted(rng.uniform(0, total, count))
        return default_scene([self.samples[i] for i in chosen], plan.size, self.stretch, rng)

    def make(self, plan: Plan, indices: range) -> Batch:
        """These pictures of the plan's batch. Each process of a job takes its own."""
        scenes = [self.scene(plan, index) for index in indices]
        objects = [np.concatenate([tile.objects() for tile in scene.tiles]) for scene in scenes]
        padded = np.full((len(scenes), max(1, *map(len, objects)), 5), -1, np.float32)
        for row, found in zip(padded, objects, strict=True):
            row[: len(found)] = found
        pictures = self.render(scenes, plan.size)
        table = torch.from_numpy(padded).to(pictures.device)
        return Batch(pictures, table[..., :4], table[..., 4].long())
