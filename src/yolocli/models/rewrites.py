"""Faster ways to compute the same network, for inference only. Each changes a network with folded batch norms."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from yolocli.models import layers as L
from yolocli.models.blocks import Block
from yolocli.models.network import Network


class Pair(nn.Module):
    def forward(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        return first, second


class TwoScales(nn.Module):
    """A 1x1 convolution of an upsampled map beside a fine one. The first one's share is worked out while small."""

    def __init__(self, conv: nn.Conv2d, coarse_channels: int, scale: int) -> None:
        super().__init__()
        self.scale, self.parts = scale, nn.ModuleList()
        weights = conv.weight.detach().tensor_split([coarse_channels], 1)
        for weight, bias in zip(weights, (None, conv.bias), strict=True):
            part = nn.Conv2d(weight.shape[1], len(weight), 1)
            part.weight, part.bias = nn.Parameter(weight.contiguous()), bias
            self.parts.append(part)

    def forward(self, maps: tuple[Tensor, Tensor]) -> Tensor:
        return functional.interpolate(self.parts[0](maps[0]), scale_factor=self.scale) + self.parts[1](maps[1])


def upsample_late(network: Network) -> Network:
    """For a CPU, where it saves a tenth of `fast`'s arithmetic."""
    layers, first_row = network.architecture.layers, len(network.rows) - len(network.layers)
    reads = [
        source if source >= 0 else row + source
        for row, layer in enumerate(layers, first_row)
        for source in L.sources_of(layer)
    ]
    for index in range(len(layers) - 2):
        row, block = first_row + index, network.layers[index + 2]
        match layers[index : index + 3]:
            case L.Upsample(scale), L.Route((-1, _), groups=1), L.Conv(size=1, stride=1, groups=1, pad=0):
                if reads.count(row) == reads.count(row + 1) == 1:
                    block.conv = TwoScales(block.conv, network.rows[row].output.channels, scale)  # type: ignore[arg-type]
                    network.layers[index], network.layers[index + 1] = nn.Identity(), Pair()
    return network


class ConvRelu(nn.Module):
    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias
        self.geometry = (conv.stride, conv.padding, conv.dilation, conv.groups)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cudnn_convolution_relu(x, self.weight, self.bias, *self.geometry)  # type: ignore[arg-type]


class ChannelsFirst(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x.contiguous()).contiguous(memory_format=torch.channels_last)


def fewer_kernels(network: Network) -> Network:
    """For CUDA, where one picture leaves the GPU waiting on each kernel's start."""
    for index, (layer, module) in enumerate(zip(network.architecture.layers, network.layers, strict=True)):
        match layer:
            case L.Conv(groups=1, activation="relu") if isinstance(module, Block):
                module.conv, module.activation = ConvRelu(module.conv), nn.Identity()  # type: ignore[arg-type, assignment]
            case L.MaxPool(stride=1):  # torch's channels-last kernel gives a small map too few threads
                network.layers[index] = ChannelsFirst(module)
    return network
