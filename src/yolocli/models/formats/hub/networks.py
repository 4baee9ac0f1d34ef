"""Transformers' networks with the inputs and outputs of our own exports. They are traced, so sizes are tensors."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from yolocli.models.formats.hub.preprocessing import Preprocessing


class SeparableBicubic(TorchFunctionMode):
    """A ViT scales its position embeddings to the input. OpenVINO would take ten seconds over that in each compilation.

    Within this, only two small matrices are scaled, for the rows and for the columns, and they multiply the rest.
    """

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is not functional.interpolate or kwargs.get("mode") != "bicubic" or not kwargs.get("size"):
            return function(*args, **kwargs)
        (maps,) = args
        rows, columns = (
            function(torch.eye(int(old))[None, None], **kwargs | {"size": (new, old)})[0, 0]  # [new, old]
            for old, new in zip(maps.shape[2:], kwargs["size"], strict=True)
        )
        return rows @ maps @ columns.T


class Wrapped(nn.Module):
    """Takes [1, 3, H, W] RGB from 0 to 1. Gives [1, N, 4] corners in input pixels, and what `predict` adds."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: Any, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.network, self.preprocessing = network, preprocessing
        self.register_buffer("mean", torch.tensor(preprocessing.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(preprocessing.std).view(1, 3, 1, 1))

    def predict(self, pixels: Tensor, **masking: Tensor) -> tuple[Tensor, Tensor]:
        """Centres and sizes from 0 to 1, and a row for each of those boxes."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        height, width = (torch.as_tensor(side) for side in images.shape[2:])
        pixels, masking = (images - self.mean) / self.std, {}
        if self.preprocessing.canvas:
            across, down = self.preprocessing.canvas
            scale = torch.maximum(width * down, height * across)
            margins: Any = (0, scale // down - width, 0, scale // across - height)
            width, height = scale // down, scale // across
            if self.preprocessing.pads_first:
                pixels = (functional.pad(images, margins) - self.mean) / self.std
            else:
                pixels = functional.pad(pixels, margins)
            if self.network.config.model_type == "detr":  # the others take no notice of a mask
                masking["pixel_mask"] = functional.pad(torch.ones_like(images[:, 0]), margins)
        with SeparableBicubic():
            boxes, rows = self.predict(pixels, **masking)
        corners = torch.cat((boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2), -1)
        return corners * torch.stack((width, height, width, height)).float(), rows


class Scoring(Wrapped):
    """A box's row has the scores of the classes with these ids."""

    def __init__(self, network: Any, preprocessing: Preprocessing, class_ids: list[int], softmax: bool) -> None:
        super().__init__(network, preprocessing)
        self.class_ids, self.softmax = torch.tensor(class_ids), softmax

    def predict(self, pixels: Tensor, **masking: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(pixel_values=pixels, **masking, return_dict=True)
        scores = outputs.logits.softmax(-1) if self.softmax else outputs.logits.sigmoid()
        return outputs.pred_boxes, scores.index_select(2, self.class_ids)


class Embedding(Wrapped):
    """OWL without its text encoder. A box's logit for a name is its row times the name's vector with a 1 appended."""

    def predict(self, pixels: Tensor, **masking: Tensor) -> tuple[Tensor, Tensor]:
        grid, _ = self.network.image_embedder(pixels, interpolate_pos_encoding=True)  # [1, rows, columns, D]
        features, head = grid.flatten(1, 2), self.network.class_head
        rows = torch.cat((functional.normalize(head.dense0(features), dim=-1), head.logit_shift(features)), -1)
        boxes = self.network.box_predictor(features, grid, interpolate_pos_encoding=True)
        return boxes, rows * (head.elu(head.logit_scale(features)) + 1)
