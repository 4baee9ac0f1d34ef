"""Training batches. Each is a pure function of the seed and its plan, so a resumed run sees the same data."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolocli.data.augment import compose
from yolocli.data.dataset import Dataset

MOSAIC = 0.35  # the share of mosaics in a varied batch
EXTRA_WEIGHT = 0.5  # how often a picture of a further data set is drawn, beside one of the first


class Plan(NamedTuple):
    step: int
    size: tuple[int, int]
    varied: bool  # mosaics and further data sets; otherwise single pictures of the first data set


class Batch(NamedTuple):
    pictures: Tensor  # [B, H, W, 3] bytes
    boxes: Tensor  # [B, M, 4]
    class_ids: Tensor  # [B, M], -1 in the rows that pad a picture to M objects


def rarity(dataset: Dataset) -> np.ndarray:
    """A weight for each picture, 1 on average: the inverse square root of its rarest class's frequency."""
    present = [np.unique(sample.class_ids) for sample in dataset.samples]
    pictures = np.bincount(np.concatenate(present), minlength=len(dataset.classes))
    weights = np.array([pictures[ids].min(initial=max(pictures.max(), 1)) ** -0.5 for ids in present])
    return weights / weights.mean()


class Batches(torch.utils.data.Dataset):
    def __init__(self, datasets: Sequence[Dataset], batch: int, seed: int) -> None:
        self.batch, self.seed = batch, seed
        self.samples = [sample for dataset in datasets for sample in dataset.samples]
        weights = [rarity(dataset) * (EXTRA_WEIGHT if i else 1) for i, dataset in enumerate(datasets)]
        self.cumulative = np.concatenate(weights).cumsum()
        self.first_total = self.cumulative[len(datasets[0].samples) - 1]

    def example(self, plan: Plan, index: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng((self.seed, plan.step, index))
        count = 4 if plan.varied and rng.random() < MOSAIC else 1
        total = self.cumulative[-1] if plan.varied else self.first_total
        chosen = self.cumulative.searchsorted(rng.uniform(0, total, count))
        return compose([self.samples[i] for i in chosen], plan.size, rng)

    def __getitem__(self, plan: Plan) -> Batch:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            pictures, objects = zip(*pool.map(lambda i: self.example(plan, i), range(self.batch)), strict=True)
        padded = torch.zeros(self.batch, max(1, *map(len, objects)), 5)
        padded[..., 4] = -1
        for row, found in zip(padded, objects, strict=True):
            row[: len(found)] = torch.from_numpy(found)
        return Batch(torch.from_numpy(np.stack(pictures)), padded[..., :4], padded[..., 4].long())
