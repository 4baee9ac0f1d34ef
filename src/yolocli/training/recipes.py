"""A recipe is an optimiser, a schedule and an augmentation. `progress` runs from 0 to 1 over the run."""

import torch
from torch import nn

from yolocli.data.batches import BatchSpec
from yolocli.geometry.framing import Framing, fit
from yolocli.models.network import Network
from yolocli.training.optimiser import Optimiser, muon_and_adamw


class DefaultRecipe:
    """Made to learn the most from few steps."""

    max_gradient_norm = 10.0
    average = 0.03  # the saved model is an average over about this last share of the steps so far
    WARM_UP_STEPS = 10  # at least: until the optimiser has seen a few gradients, it moves every weight a full step
    PLAIN_FROM = 0.86
    # Most is learnt from small inputs, which cost a third as much: (until this progress, share of imgsz).
    SIZES = ((0.45, 0.6), (0.75, 0.72), (PLAIN_FROM, 0.86), (1.0, 0.93))

    def optimiser(self, network: Network, adapters: nn.Module) -> Optimiser:
        return muon_and_adamw(network, adapters)

    def rate(self, step: int, progress: float) -> float:
        """The share of the full learning rate: warm up, hold, then fall in a straight line."""
        warm_up, decay = min(progress / 0.02, step / self.WARM_UP_STEPS), (1 - progress) / 0.7
        return max(min(warm_up, 1, decay), 0.01)

    def mixup(self, epochs: float) -> float:
        """The share of blended pictures. Once the originals are well known, they give a teacher new ones to explain."""
        return 0.35 * min(epochs / 30, 1)

    def batch_spec(self, step: int, progress: float, framing: Framing) -> BatchSpec:
        """Crops are mostly enlarged, so objects reach their scale at `imgsz` in an input that is a little smaller."""
        share = next(share for until, share in self.SIZES if progress <= until)
        shape = framing.size if framing.mode == "stretch" else (10, 7)
        size = framing.size if framing.fixed else fit(shape, max(round(framing.imgsz * share), 64))
        return BatchSpec(step, size, "varied" if progress < self.PLAIN_FROM else "plain")


class PaperRecipe(DefaultRecipe):
    """Section 2.2 of "You Only Look Once"."""

    max_gradient_norm = float("inf")
    average = 0.0
    WARM_UP_STEPS = 600  # the paper says "the first epochs"; this is from its cfg
    RATES = ((75 / 135, 1.0), (105 / 135, 0.1), (float("inf"), 0.01))  # (until this progress, share of the full rate)

    def optimiser(self, network: Network, adapters: nn.Module) -> Optimiser:
        members = [*network.parameters(), *adapters.parameters()]
        groups = [
            {"params": [p for p in members if p.ndim > 1], "rate": 1.0, "weight_decay": 5e-4},
            {"params": [p for p in members if p.ndim <= 1], "rate": 1.0, "weight_decay": 0.0},  # biases and batch norm
        ]
        return Optimiser(sgd=torch.optim.SGD(groups, momentum=0.9))

    def rate(self, step: int, progress: float) -> float:
        """From 10⁻³ up to 10⁻², which lasts 75 of 135 epochs; then 10⁻³ for 30, and 10⁻⁴ for 30."""
        decayed = next(rate for until, rate in self.RATES if progress < until)
        return min(0.1 + 0.9 * step / self.WARM_UP_STEPS, decayed)

    def batch_spec(self, step: int, progress: float, framing: Framing) -> BatchSpec:
        return BatchSpec(step, framing.size, "paper")


class PretrainRecipe(DefaultRecipe):
    """A classifier has one label a picture, so it gets no mosaics."""

    def batch_spec(self, step: int, progress: float, framing: Framing) -> BatchSpec:
        return BatchSpec(step, framing.size, "paper")


def choose_recipe(name: str, pretrain: bool) -> DefaultRecipe:
    if name == "paper":
        return PaperRecipe()
    return PretrainRecipe() if pretrain else DefaultRecipe()
