"""int8 as training sees it: the ranges of a network's inputs, and OpenVINO's rounding simulated in torch."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from yolocli.models.blocks import Unshared
from yolocli.models.layers import Conv
from yolocli.models.network import Network, to_input
from yolocli.models.rounding import in_steps, with_level_at_zero

CLIPPED = 1e-5  # the share of a layer's inputs that may exceed its range at either end


class RoundedInput(nn.Module):
    """To the nearest of 256 levels."""

    def __init__(self, low: float, high: float) -> None:
        super().__init__()
        self.low, self.high = with_level_at_zero(low, high)

    def forward(self, x: Tensor) -> Tensor:
        step = (self.high - self.low) / 255
        return ((x.clamp(self.low, self.high) - self.low) / step).round() * step + self.low


@torch.no_grad()
def simulate_int8(network: Network, input_ranges: Sequence[tuple[float, float]]) -> Network:
    """It rounds as int8 does, and computes in floats."""
    for block, (low, high) in zip(network.fold_norms().blocks(), input_ranges, strict=True):
        if not isinstance(block.conv, Unshared):
            whole, steps = in_steps(block.conv.weight.numpy(force=True))
            block.conv.weight.copy_(torch.from_numpy(whole * steps))
            block.conv = nn.Sequential(RoundedInput(low, high), block.conv)  # type: ignore[assignment]
    return network


@torch.no_grad()
def calibrate(network: Network, batches: Iterable[Tensor]) -> tuple[tuple[float, float], ...]:
    """The range of the input of each of the table's layers with weights, over batches of pictures."""
    ends: list[Tensor] = []

    def record(block: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].flatten()
        count = 1 + int(CLIPPED * len(values))
        ends.append(torch.stack([values.topk(count, largest=largest).values[-1] for largest in (False, True)]))

    hooks = [block.register_forward_pre_hook(record) for block in network.blocks()]
    for pictures in batches:
        network(to_input(pictures))
    for hook in hooks:
        hook.remove()
    return tuple(
        (min(low, 0.0), max(high, 1e-6)) for low, high in torch.stack(ends).view(-1, len(hooks), 2).mean(0).tolist()
    )


def suits_int8(network: Network) -> bool:
    """Plain convolutions over ReLU outputs, as in `fast`, lose little. Depthwise networks lose more and gain less."""
    plain = all(isinstance(block.spec, Conv) and block.spec.groups == 1 for block in network.blocks())
    return plain and not network.backbone and all(block.spec.activation == "relu" for block in network.blocks()[:-1])
