"""From a batch to its losses, as one module, which is what DistributedDataParallel wraps."""

import torch
from torch import Tensor, nn

from yolocli.data.render import Batch
from yolocli.models.network import Network, to_input
from yolocli.training.distillation import Distiller
from yolocli.training.losses import network_loss


class Objective(nn.Module):
    def __init__(self, network: Network, distiller: Distiller | None) -> None:
        super().__init__()
        self.network, self.distiller = network, distiller
        self.adapters = distiller.adapters if distiller else nn.ModuleList()

    def forward(self, batch: Batch, progress: float, half: torch.dtype | None) -> dict[str, Tensor]:
        with torch.autocast("cuda", half, enabled=half is not None):
            maps = self.network.maps(to_input(batch.pictures))
        losses = network_loss(self.network, maps, batch)  # always in float32
        return losses | (self.distiller.losses(batch.pictures, self.network, maps, progress) if self.distiller else {})
