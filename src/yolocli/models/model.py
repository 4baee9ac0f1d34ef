"""A model, whatever file it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from yolocli.geometry.framing import Framing
from yolocli.models.layers import Architecture
from yolocli.models.shapes import grids

if TYPE_CHECKING:
    from yolocli.models.network import Network


@dataclass(frozen=True)
class ModelInfo:
    architecture: Architecture
    classes: tuple[str, ...]
    framing: Framing
    conf: float = 0.3  # the default score threshold
    input_ranges: tuple[tuple[float, float], ...] = ()  # of each layer with weights, if it is to run in int8

    def grids(self, size: tuple[int, int]) -> list[tuple[int, int, int]]:
        """Rows, columns and boxes a cell of each grid, for an input of this size. Empty if they are not known."""
        return grids(self.architecture, size)


@dataclass(frozen=True)
class Model:
    """Making one reads only descriptions. The weights, and torch, are loaded by `network`."""

    name: str
    info: ModelInfo
    file: Path | None  # of the weights; None if they are random
    network: Callable[[], Network]
