"""The vocabulary in which every network is written. Plain data: importing it does not import torch.

As in Darknet, a layer reads the one before it unless it names its sources. A negative source counts back
from the layer itself; any other counts from the top of the table.
"""

from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

Activation = Literal["leaky", "relu", "relu6", "mish", "swish", "logistic", "linear"]


@dataclass(frozen=True)
class Conv:
    """Convolution, batch norm and an activation."""

    filters: int
    size: int = 3
    stride: int = 1
    groups: int = 1
    activation: Activation = "relu"
    norm: bool = True
    padding: int | None = None  # size // 2 unless given

    @property
    def pad(self) -> int:
        return self.size // 2 if self.padding is None else self.padding


@dataclass(frozen=True)
class Local:
    """A convolution with weights of its own at every position."""

    filters: int
    size: int = 3
    stride: int = 1
    pad: int = 1
    activation: Activation = "leaky"


@dataclass(frozen=True)
class Connected:
    """Reads its input channel by channel, row by row."""

    filters: int
    activation: Activation = "leaky"
    norm: bool = False


@dataclass(frozen=True)
class MaxPool:
    """The smaller half of the padding goes at the top and left. With the usual amount, stride 1 keeps the size."""

    size: int = 2
    stride: int = 2
    padding: int | None = None  # in all; size - 1 unless given

    @property
    def pad(self) -> int:
        return self.size - 1 if self.padding is None else self.padding


@dataclass(frozen=True)
class AvgPool:
    """Over the whole map."""


@dataclass(frozen=True)
class Upsample:
    """Nearest neighbour."""

    scale: int = 2


@dataclass(frozen=True)
class Reorg:
    """YOLOv2's trade of positions for channels."""

    stride: int = 2


@dataclass(frozen=True)
class Route:
    """The sources' channels, concatenated. With `groups`, only that one of so many equal parts of each."""

    sources: tuple[int, ...]
    groups: int = 1
    group: int = 0


@dataclass(frozen=True)
class Shortcut:
    """The previous layer plus the source, over the leading channels that both have."""

    source: int
    activation: Activation = "linear"


@dataclass(frozen=True)
class Scale:
    """The source times the previous layer, which has a factor for each channel, each position, or both."""

    source: int
    activation: Activation = "linear"


@dataclass(frozen=True)
class Crop:
    """The middle of the picture, with values moved from 0..1 to -1..1 if `signed`."""

    width: int
    height: int
    signed: bool = True


@dataclass(frozen=True)
class Dropout:
    probability: float = 0.5


@dataclass(frozen=True)
class Grid:
    """The bundled models' head: in every cell, one box and a score for each class."""

    classes: int

    @property
    def outputs(self) -> int:
        return 4 + self.classes


@dataclass(frozen=True)
class YoloV1:
    """The first paper's head: S x S cells, each with B boxes and one set of C class probabilities."""

    classes: int = 20  # C
    side: int = 7  # S
    boxes: int = 2  # B
    sqrt: bool = True
    softmax: bool = False

    @property
    def outputs(self) -> int:
        return self.side**2 * (self.boxes * 5 + self.classes)


@dataclass(frozen=True)
class Anchors:
    """YOLOv3's head, and with `softmax` YOLOv2's: in every cell, a box for each anchor in `mask`."""

    classes: int
    anchors: tuple[float, ...]  # width, height, width, height… in input pixels, for all of the network's heads
    mask: tuple[int, ...]
    softmax: bool = False
    scale_xy: float = 1.0  # above 1, a centre can reach the edge of its cell
    ignore: float = 0.5  # a box that overlaps an object by more is not punished for its objectness
    new_coords: bool = False  # as in Scaled-YOLOv4, a size is its anchor times (2 sigmoid(t))², and not e^t

    @property
    def outputs(self) -> int:
        return len(self.mask) * (5 + self.classes)


@dataclass(frozen=True)
class Classifier:
    """The head for pretraining: one class for the whole picture."""

    classes: int

    @property
    def outputs(self) -> int:
        return self.classes


Weighted = Conv | Local | Connected
Head = Grid | YoloV1 | Anchors | Classifier
Layer = Weighted | MaxPool | AvgPool | Upsample | Reorg | Route | Shortcut | Scale | Crop | Dropout | Head

BACKBONE_STRIDES = (8, 16, 32)


def sources_of(layer: Layer) -> tuple[int, ...]:
    match layer:
        case Route(sources):
            return sources
        case Shortcut(source) | Scale(source):
            return (-1, source)
    return (-1,)


@dataclass(frozen=True)
class Architecture:
    """A table of layers. A timm backbone, if there is one, is rows 0 to 2: its maps at `BACKBONE_STRIDES`."""

    layers: tuple[Layer, ...]
    backbone: str | None = None
    size: tuple[int, int] = (256, 256)  # an input that it takes; one without connected layers takes others too

    @property
    def heads(self) -> list[Head]:
        return [layer for layer in self.layers if isinstance(layer, Head)]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"layers": [{"type": type(layer).__name__, **asdict(layer)} for layer in self.layers]}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Architecture:
        kinds = {kind.__name__: kind for kind in get_args(Layer)}
        layers = []
        for row in saved["layers"]:
            fields = {key: tuple(value) if isinstance(value, list) else value for key, value in row.items()}
            layers.append(kinds[fields.pop("type")](**fields))
        return cls(tuple(layers), saved["backbone"], tuple(saved["size"]))
