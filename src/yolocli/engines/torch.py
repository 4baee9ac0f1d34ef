"""Plain torch: the reference that the other engines are tested against."""

import numpy as np
import torch
from torch import Tensor

from yolocli.engines import Runner
from yolocli.models.model import Model
from yolocli.models.network import to_input


class TorchEngine:
    name = "torch float32"
    device = "CPU"
    lanes = 1

    def __init__(self, model: Model) -> None:
        self.network = model.network().fold_norms().to(memory_format=torch.channels_last)
        self.place, self.dtype = torch.device("cpu"), torch.float32

    @torch.inference_mode()
    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(to_input(pictures, self.dtype))

    def runner(self, size: tuple[int, int] | None, parallel: bool) -> Runner:
        def run(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            boxes, scores = self.forward(torch.tensor(picture, device=self.place)[None])
            return boxes[0].cpu().numpy(), scores[0].cpu().numpy()

        return run
