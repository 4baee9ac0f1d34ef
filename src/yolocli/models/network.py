"""The one builder: a table of layers becomes a torch module."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from yolocli.models.heads import GridHead, cell_centres
from yolocli.models.layers import (
    BACKBONE_STRIDES,
    Architecture,
    Conv,
    Grid,
    Layer,
    MaxPool,
    Route,
    Shortcut,
    Upsample,
)


class Shape(NamedTuple):
    channels: int
    stride: int


class Prediction(NamedTuple):
    """What the N cells of all heads say about a batch."""

    boxes: Tensor  # [B, N, 4] in input pixels
    logits: Tensor  # [B, N, classes]
    centres: Tensor  # [N, 2] in input pixels


class ConvBlock(nn.Module):
    def __init__(self, channels: int, spec: Conv) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            channels, spec.filters, spec.size, spec.stride, spec.size // 2, 1, spec.groups, bias=not spec.norm
        )
        self.norm = nn.BatchNorm2d(spec.filters, momentum=0.05) if spec.norm else nn.Identity()
        self.activation = {"relu": nn.ReLU(inplace=True), "linear": nn.Identity()}[spec.activation]

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))


class PaddedMaxPool(nn.Module):
    def __init__(self, spec: MaxPool) -> None:
        super().__init__()
        self.spec = spec

    def forward(self, x: Tensor) -> Tensor:
        if self.spec.size % 2 == 0:  # torch pads only symmetrically
            x = nn.functional.pad(x, (0, 1, 0, 1), value=-torch.inf)
        return nn.functional.max_pool2d(x, self.spec.size, self.spec.stride, (self.spec.size - 1) // 2)


class Concatenate(nn.Module):
    def forward(self, *maps: Tensor) -> Tensor:
        return maps[0] if len(maps) == 1 else torch.cat(maps, 1)


class Add(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b


def sources_of(layer: Layer) -> tuple[int, ...]:
    match layer:
        case Route(sources):
            return sources
        case Shortcut(source):
            return (-1, source)
    return (-1,)


def build_layer(layer: Layer, inputs: list[Shape]) -> tuple[nn.Module, Shape]:
    channels, stride = inputs[0]
    match layer:
        case Conv():
            return ConvBlock(channels, layer), Shape(layer.filters, stride * layer.stride)
        case MaxPool():
            return PaddedMaxPool(layer), Shape(channels, stride * layer.stride)
        case Upsample(scale):
            return nn.Upsample(scale_factor=scale), Shape(channels, stride // scale)
        case Route():
            return Concatenate(), Shape(sum(shape.channels for shape in inputs), stride)
        case Shortcut():
            return Add(), inputs[0]
        case Grid():
            return GridHead(stride), inputs[0]


class Network(nn.Module):
    """Takes [B, 3, H, W] RGB from 0 to 1. Gives boxes [B, N, 4] in input pixels and scores [B, N, classes]."""

    def __init__(self, architecture: Architecture, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = None
        self.shapes: list[Shape] = []  # of each row of the table
        if architecture.backbone:
            from yolocli.models.backbone import Backbone  # importing timm takes seconds

            self.backbone = Backbone(architecture.backbone, pretrained)
            self.shapes = list(map(Shape, self.backbone.channels, BACKBONE_STRIDES))
        self.layers = nn.ModuleList()
        self.heads: dict[int, GridHead] = {}  # by row
        for layer in architecture.layers:
            inputs = [self.shapes[source] for source in sources_of(layer)] if self.shapes else [Shape(3, 1)]
            module, shape = build_layer(layer, inputs)
            if isinstance(module, GridHead):
                module.initialise(self.get_submodule(f"layers.{len(self.layers) - 1}.conv"))
                self.heads[len(self.shapes)] = module
            self.layers.append(module)
            self.shapes.append(shape)

    def blocks(self) -> list[ConvBlock]:
        """The table's convolutions, in order."""
        return [layer for layer in self.layers if isinstance(layer, ConvBlock)]

    def fold_norms(self) -> Self:
        """Merge the table's batch norms into their convolutions, for inference."""
        for block in self.blocks():
            if isinstance(block.norm, nn.BatchNorm2d):
                block.conv, block.norm = nn.utils.fuse_conv_bn_eval(block.conv, block.norm), nn.Identity()
        return self

    def maps(self, images: Tensor) -> list[Tensor]:
        """The output of every row of the table. A head's row holds its raw input."""
        maps: list[Tensor] = self.backbone(images) if self.backbone else []
        for layer, module in zip(self.architecture.layers, self.layers, strict=True):
            inputs = [maps[source] for source in sources_of(layer)] if maps else [images]
            maps.append(inputs[0] if isinstance(layer, Grid) else module(*inputs))
        return maps

    def decode(self, maps: list[Tensor]) -> Prediction:
        boxes, logits = zip(*(head(maps[row]) for row, head in self.heads.items()), strict=True)
        centres = [cell_centres(maps[row], head.stride) for row, head in self.heads.items()]
        return Prediction(torch.cat(boxes, 1), torch.cat(logits, 1), torch.cat(centres))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        prediction = self.decode(self.maps(images))
        return prediction.boxes, prediction.logits.sigmoid()


def to_input(pictures: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """[B, H, W, 3] bytes as the network's input. The memory order stays channels-last."""
    return pictures.permute(0, 3, 1, 2).to(dtype) / 255
