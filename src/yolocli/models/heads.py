"""From a prediction layer's numbers to boxes and scores. This is exported with the network."""

import math

import torch
from torch import Tensor, nn

MAX_LOG_DISTANCE = 6.0  # e^6 = 403 cells: beyond any picture, and finite in half precision


def cell_centres(raw: Tensor, stride: int) -> Tensor:
    """The centre of each cell of a [B, C, H, W] map, row by row, as [H*W, 2] input pixels."""
    rows = torch.arange(raw.shape[2], device=raw.device, dtype=torch.float32)
    columns = torch.arange(raw.shape[3], device=raw.device, dtype=torch.float32)
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack((x, y), -1).flatten(0, 1) + 0.5) * stride


class GridHead(nn.Module):
    """Each cell predicts the log distances from its centre to a box's four sides, then a logit per class.

    A class score is trained towards the box's IoU with the object, so it is the paper's
    Pr(class) x IoU (equation 1) in one number.
    """

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def forward(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        cells = raw.float().flatten(2).transpose(1, 2)  # [B, H*W, 4 + classes]
        distances = cells[..., :4].clamp(max=MAX_LOG_DISTANCE).exp() * self.stride
        centres = cell_centres(raw, self.stride)
        boxes = torch.cat((centres - distances[..., :2], centres + distances[..., 2:]), -1)
        return boxes, cells[..., 4:]

    @staticmethod
    @torch.no_grad()
    def initialise(prediction: nn.Conv2d) -> None:
        """Start with boxes five cells wide and rare objects, so empty cells do not swamp the first steps."""
        assert prediction.bias is not None
        prediction.weight.mul_(0.1)
        prediction.bias[:4] = math.log(2.5)
        prediction.bias[4:] = math.log(0.002)
