"""An ImageNet network from timm, as the first rows of a table."""

import logging
from functools import cached_property
from typing import Any, cast

import timm
import torch
from torch import Tensor, nn

from yolocli.errors import YoloError
from yolocli.models.layers import BACKBONE_STRIDES


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        # timm also takes "hf-hub:" and "local-dir:" names, which a weights file must not make us open.
        if ":" in name or not timm.is_model(name):
            raise YoloError(f"Unknown backbone '{name}'. Use a timm name, such as resnet18.a1_in1k.")
        logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier goes unused
        try:
            body = timm.create_model(name, pretrained, features_only=True, out_indices=(-3, -2, -1))
        except (OSError, RuntimeError) as error:
            reason = str(error).partition("\n")[0]
            raise YoloError(f"Cannot get backbone '{name}': {reason} Check the name and the network.") from error
        self.body: Any = cast(Any, body)
        if tuple(self.body.feature_info.reduction()) != BACKBONE_STRIDES:
            raise YoloError(f"Backbone '{name}' has no maps at strides 8, 16 and 32. Use a convolutional one.")
        self.channels: list[int] = self.body.feature_info.channels()
        for key in ("mean", "std"):
            self.register_buffer(key, torch.tensor(self.body.pretrained_cfg[key]).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.body((images - self.mean) / self.std))

    @cached_property
    def early_layers(self) -> list[nn.Module]:
        """The layers that make the stride-8 map. They hold few weights but take half of a step's time."""
        # Some of timm's feature extractors flatten "blocks.2" into "blocks_2".
        last = self.body.feature_info.module_name()[0].replace(".", "_")
        names, modules = zip(*self.body.named_modules(), strict=True)
        end = modules[[name.replace(".", "_") for name in names].index(last)]
        *_, final = end.modules()
        return [module for module in modules[: modules.index(final) + 1] if list(module.parameters(False))]
