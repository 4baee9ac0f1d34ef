"""Faster ways to compute the same network, for inference only. Each changes a network with folded batch norms."""

import torch
from torch import Tensor, nn

from yolocli.models import layers as L
from yolocli.models.blocks import Block
from yolocli.models.network import Network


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
