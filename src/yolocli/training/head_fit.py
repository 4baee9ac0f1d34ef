"""Teaching a trained network's head new classes, before the rest of it learns.

A short run has too few steps for a class to rise from nothing. The head alone takes many times as many, at a higher
rate, because the trunk needs no gradients and its features serve several steps.
"""

import copy
import itertools
import random
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from yolocli.data.loader import Loader
from yolocli.geometry.framing import Framing
from yolocli.models import layers as L
from yolocli.models.network import Network, to_input
from yolocli.training.distillation import MIN_SCORE
from yolocli.training.losses.assignment import Prediction, Targets, assign
from yolocli.training.losses.grid import grid_loss, predict
from yolocli.training.optimiser import muon_and_adamw
from yolocli.training.recipes import DefaultRecipe

HEAD_LR = 2e-3  # for a class of which the network finds nothing
PREDICTOR_RATE = 5.0  # times that: the prediction layers have the furthest to go
MAX_HEAD_STEPS = 600
HEAD_BATCH = 4
USES = 3  # the steps that a batch's features serve, on average
KEPT = 32  # batches
SIZES_AT = (0.6, 0.8)  # it uses the recipe's input sizes at these shares of a run
FIRST_BATCH = 2**31  # beyond those of any run


class Features(NamedTuple):
    """A batch, as the starting network sees it."""

    trunk: list[Tensor]  # by row; empty where the head does not read it
    before: Prediction
    boxes: Tensor
    class_ids: Tensor


def has_grid_head(network: Network) -> bool:
    return isinstance(network.architecture.heads[0], L.Grid)


class HeadFit:
    """Changes `network` in place. `new` are the classes to learn from the labels."""

    def __init__(self, network: Network, new: list[int], loader: Loader, framing: Framing) -> None:
        self.network, self.start = network.eval(), copy.deepcopy(network).fold_norms()
        self.new, self.loader, self.framing = new, loader, framing
        # Without a backbone, the head begins with the layer before the first prediction layer.
        self.first_row = len(L.BACKBONE_STRIDES) if network.backbone else max(min(network.heads) - 2, 1)
        count = len(network.rows) - self.first_row
        self.head = list(zip(network.architecture.layers[-count:], network.layers[-count:], strict=True))
        self.optimiser = muon_and_adamw(network, torch.nn.ModuleList(), PREDICTOR_RATE)
        self.no_scaler = torch.amp.GradScaler(enabled=False)
        self.batches = self.replayed()

    @torch.no_grad()
    def features(self, number: int) -> Features:
        spec = DefaultRecipe().batch_spec(FIRST_BATCH + number, SIZES_AT[number % len(SIZES_AT)], self.framing)
        batch = self.loader.batch(spec, range(HEAD_BATCH))
        maps = self.start.maps(to_input(batch.pictures))
        read = {
            source if source >= 0 else row + source
            for row, (layer, _) in enumerate(self.head, self.first_row)
            for source in L.sources_of(layer)
        }
        trunk = [maps[row] if row in read else torch.empty(0) for row in range(self.first_row)]
        return Features(trunk, predict(self.start, maps), batch.boxes, batch.class_ids)

    def replayed(self) -> Iterator[Features]:
        """A fresh batch, then some of the latest ones again, and so on."""
        kept: deque[Features] = deque(maxlen=KEPT)
        rng = random.Random(0)
        for number in itertools.count():
            kept.append(self.features(number))
            yield kept[-1]
            yield from rng.choices(kept, k=USES - 1)

    def targets(self, prediction: Prediction, batch: Features) -> Targets:
        """The labels for the new classes. The others keep their outputs, which a few pictures could only spoil."""
        is_new = torch.isin(batch.class_ids, batch.class_ids.new_tensor(self.new))
        labelled = assign(prediction, batch.boxes, batch.class_ids.where(is_new, -1))
        scores = batch.before.logits.sigmoid()
        scores[..., self.new] = labelled.scores[..., self.new]
        return Targets(labelled.boxes.where(labelled.scores.amax(-1, keepdim=True) > 0, batch.before.boxes), scores)

    def step(self, lr: float) -> dict[str, float]:
        batch = next(self.batches)
        maps = list(batch.trunk)
        for layer, module in self.head:
            inputs = [maps[source] for source in L.sources_of(layer)]
            maps.append(inputs[0] if isinstance(layer, L.Head) else module(*inputs))
        prediction = predict(self.network, maps)
        losses = grid_loss(prediction, self.targets(prediction, batch), MIN_SCORE)
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), DefaultRecipe.max_gradient_norm)
        self.optimiser.step(lr, self.no_scaler)
        return {name: loss.item() for name, loss in losses.items()}
