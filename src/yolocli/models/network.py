"""The one builder: a table of layers becomes a torch module."""

from typing import Self

import torch
from torch import Tensor, nn

from yolocli.models import layers as L
from yolocli.models.blocks import Block, Plain
from yolocli.models.heads import HeadModule, build_head
from yolocli.models.shapes import trace


class Network(nn.Module):
    """Takes [B, 3, H, W] RGB from 0 to 1. Gives boxes [B, N, 4] in input pixels and scores [B, N, classes]."""

    def __init__(self, architecture: L.Architecture, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = None
        if architecture.backbone:
            from yolocli.models.backbone import build_backbone  # importing timm takes seconds

            self.backbone = build_backbone(architecture.backbone, pretrained)
        self.rows = trace(architecture, self.backbone.channels) if self.backbone else trace(architecture)
        self.layers = nn.ModuleList()
        self.heads: dict[int, HeadModule] = {}  # by row
        self.predictors: dict[int, Block] = {}  # the layer before each head, by the head's row
        for row, (layer, source, output) in enumerate(self.rows):
            if isinstance(layer, L.Weighted):
                self.layers.append(Block(layer, source, output))
            elif isinstance(layer, L.Head):
                self.heads[row] = build_head(layer, architecture.size, source.width, source.height)
                self.initialise_predictor(row)
                self.layers.append(self.heads[row])
            elif layer:
                others = [self.rows[:row][other].output for other in L.sources_of(layer)[1:]]
                self.layers.append(Plain(layer, [source, *others]))

    @torch.no_grad()
    def initialise_predictor(self, row: int) -> None:
        block = self.layers[-1] if self.layers else None
        if isinstance(block, Block) and block.conv.bias is not None:
            self.predictors[row] = block
            block.conv.weight.mul_(0.1)
            block.conv.bias.view(-1).copy_(self.heads[row].first_bias())

    def blocks(self) -> list[Block]:
        """The table's layers with weights, in order."""
        return [layer for layer in self.layers if isinstance(layer, Block)]

    def fold_norms(self) -> Self:
        """Merge the table's batch norms into their convolutions, for inference."""
        for block in self.blocks():
            block.fold_norm()
        return self

    def for_inference(self, device: torch.device, dtype: torch.dtype) -> Self:
        """With batch norm folded and channels last. The heads go on decoding in float32."""
        self.fold_norms().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for part in (self.backbone, *self.blocks()):
            if part:
                part.to(dtype)
        return self

    def stride(self, row: int) -> int:
        return self.architecture.size[0] // self.rows[row].output.width

    def maps(self, images: Tensor) -> list[Tensor]:
        """The output of every row of the table. A head's row holds its raw input."""
        maps: list[Tensor] = self.backbone(images) if self.backbone else []
        for layer, module in zip(self.architecture.layers, self.layers, strict=True):
            inputs = [maps[source] for source in L.sources_of(layer)] if maps else [images]
            maps.append(inputs[0] if isinstance(layer, L.Head) else module(*inputs))
        return maps

    def decode(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        boxes, scores = zip(*(head(maps[row]) for row, head in self.heads.items()), strict=True)
        return torch.cat(boxes, 1), torch.cat(scores, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.decode(self.maps(images))


def to_input(pictures: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """[B, H, W, 3] bytes as the network's input. The memory order stays channels-last."""
    return pictures.permute(0, 3, 1, 2).to(dtype) / 255
