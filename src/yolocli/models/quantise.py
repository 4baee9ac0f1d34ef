"""Eight-bit inference. Rounding is written into the torch graph, and OpenVINO turns it into integer kernels."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from yolocli.models.network import Network, to_input

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits: 2 x 255 x 63 is the most that fits.
WEIGHT_LEVELS = 63
CLIPPED = 1e-5  # the share of a layer's inputs that may exceed its range


class QuantisedConv(nn.Module):
    """Inputs in 256 steps from 0 to `input_range`; weights in whole steps of a size for each filter."""

    def __init__(self, conv: nn.Conv2d, input_range: float) -> None:
        super().__init__()
        self.conv, self.input_step = conv, input_range / 255
        self.steps = conv.weight.detach().abs().amax((1, 2, 3)).clamp(min=1e-8) / WEIGHT_LEVELS
        self.zeros = torch.zeros(len(self.steps), dtype=torch.int32)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.fake_quantize_per_tensor_affine(x, self.input_step, 0, 0, 255)
        weight = torch.fake_quantize_per_channel_affine(self.conv.weight, self.steps, self.zeros, 0, -127, 127)
        return self.conv._conv_forward(x, weight, self.conv.bias)


def quantise(network: Network, input_ranges: Sequence[float]) -> Network:
    for block, input_range in zip(network.fold_norms().blocks(), input_ranges, strict=True):
        block.conv = QuantisedConv(block.conv, input_range)  # type: ignore[assignment]
    return network


@torch.no_grad()
def calibrate(network: Network, batches: Iterable[Tensor]) -> tuple[float, ...]:
    """The range of each convolution's input over batches of pictures. Empty if int8 does not suit the network.

    It suits plain convolutions over ReLU outputs. Depthwise backbones lose accuracy and gain little speed.
    """
    if network.backbone or any(not isinstance(b.activation, nn.ReLU) for b in network.blocks()[:-1]):
        return ()
    tops: list[Tensor] = []

    def record(block: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].flatten()
        tops.append(values.topk(1 + int(CLIPPED * len(values))).values[-1])

    hooks = [block.register_forward_pre_hook(record) for block in network.blocks()]
    for pictures in batches:
        network(to_input(pictures))
    for hook in hooks:
        hook.remove()
    return tuple(torch.stack(tops).view(-1, len(hooks)).mean(0).clamp(min=1e-6).tolist())
