"""How the outputs of a converted network become boxes and scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yolocli.geometry.scores import sigmoid
from yolocli.models.formats.onnx.layouts import Decoded, Layout, Size


class Scored(Layout):
    every_cell = False  # RT-DETR and D-FINE sort their queries by score

    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        return outputs[0], outputs[1]


@dataclass(frozen=True, eq=False)
class ByName(Layout):
    vectors: np.ndarray  # [names, D]
    names_scenes = True

    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        boxes, rows = outputs
        # Not by BLAS, whose threads would go on spinning on the network's cores.
        logits = np.einsum("nd,cd->nc", rows[:, :-1], self.vectors) + rows[:, -1:]
        # As in Transformers, a box has only its likeliest name.
        return boxes, np.where(logits == logits.max(1, keepdims=True), sigmoid(logits), np.float32(0))
