"""The vocabulary in which every network is written. Plain data: importing it does not import torch.

As in Darknet, a layer reads the one before it unless it names its sources. A negative source counts back
from the layer itself; any other counts from the top of the table.
"""

from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args


@dataclass(frozen=True)
class Conv:
    """Convolution padded by `size // 2`, batch norm and an activation."""

    filters: int
    size: int = 3
    stride: int = 1
    groups: int = 1
    activation: Literal["relu", "linear"] = "relu"
    norm: bool = True


@dataclass(frozen=True)
class MaxPool:
    """Padded by `size - 1`, the smaller half at the top and left, so stride 1 keeps the size."""

    size: int = 2
    stride: int = 2


@dataclass(frozen=True)
class Upsample:
    """Nearest neighbour."""

    scale: int = 2


@dataclass(frozen=True)
class Route:
    """The sources' channels, concatenated."""

    sources: tuple[int, ...]


@dataclass(frozen=True)
class Shortcut:
    """The previous layer plus the source."""

    source: int


@dataclass(frozen=True)
class Grid:
    """A head: reads the previous layer as one box and a score for each class in every cell."""


Layer = Conv | MaxPool | Upsample | Route | Shortcut | Grid

BACKBONE_STRIDES = (8, 16, 32)


@dataclass(frozen=True)
class Architecture:
    """A table of layers. A timm backbone, if there is one, is rows 0 to 2: its maps at `BACKBONE_STRIDES`."""

    layers: tuple[Layer, ...]
    backbone: str | None = None

    def to_dict(self) -> dict[str, Any]:
        rows = [{"type": type(layer).__name__, **asdict(layer)} for layer in self.layers]
        return {"backbone": self.backbone, "layers": rows}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Architecture":
        kinds = {kind.__name__: kind for kind in get_args(Layer)}
        layers = []
        for row in saved["layers"]:
            fields = {key: tuple(value) if isinstance(value, list) else value for key, value in row.items()}
            layers.append(kinds[fields.pop("type")](**fields))
        return cls(tuple(layers), saved["backbone"])
