"""The ways in which ONNX detectors give their results, and how each becomes boxes and scores."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Size = tuple[int, int]  # width and height of the input
Decoded = tuple[np.ndarray, np.ndarray]  # boxes [N, 4] as corners in input pixels, and scores [N, classes]

MAX_LOG = 8.0  # of a size over its cell: beyond any picture, and far from overflow


def from_centres(rows: np.ndarray) -> np.ndarray:
    """[4, N] centre x, centre y, width and height as [N, 4] corners."""
    return np.concatenate((rows[:2] - rows[2:] / 2, rows[:2] + rows[2:] / 2)).T


def scores_by_class(pairs: np.ndarray, classes: int) -> np.ndarray:
    """[N, 2] scores and class numbers as [N, classes] scores."""
    return np.where(pairs[:, 1:].round() == np.arange(classes), pairs[:, :1], np.float32(0))


class Layout(ABC):
    every_cell = True  # it gives the boxes of all cells in a fixed order, and not only the best
    names_scenes = False  # it also names the whole picture after what is in it

    @abstractmethod
    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        """From float32 outputs, without their axis for the batch."""


class Ours(Layout):
    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        return outputs[0], outputs[1]


@dataclass(frozen=True)
class Rows(Layout):
    """YOLOv5 and v7: a row for each box, with its centre, size, objectness and class scores."""

    output: int = 0  # the exports of 2021 also give the raw grids

    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        rows = outputs[self.output]
        return from_centres(rows[:, :4].T), rows[:, 5:] * rows[:, 4:5]


class Columns(Layout):
    """YOLOv8 and later: a column for each box, with its centre, size and class scores."""

    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        return from_centres(outputs[0][:4]), outputs[0][4:].T


class EndToEnd(Layout):
    """YOLOv10, YOLO26 and exports with NMS inside: the best boxes, as x1, y1, x2, y2, score and class."""

    every_cell = False

    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        return outputs[0][:, :4], scores_by_class(outputs[0][:, 4:], classes)


@dataclass(frozen=True)
class Queries(Layout):
    """RT-DETR: a row for each query, with its centre and size from 0 to 1, then its scores."""

    best_class: bool  # the row ends in one score and its class; older exports give the score of every class
    every_cell = False

    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        rows = outputs[0]
        boxes = from_centres(rows[:, :4].T) * np.array(size * 2, np.float32)
        return boxes, scores_by_class(rows[:, 4:], classes) if self.best_class else rows[:, 4:]


@functools.lru_cache(16)
def cells_of(grids: tuple[tuple[int, ...], ...], width: int) -> tuple[np.ndarray, np.ndarray]:
    """For grids of these rows and columns, each cell's column and row as [2, N], and its stride as [N]."""
    cells = np.concatenate([np.indices(grid)[::-1].reshape(2, -1) for grid in grids], 1, dtype=np.float32)
    strides = np.concatenate([np.full(rows * columns, width / columns, np.float32) for rows, columns in grids])
    return cells, strides


class YoloxMaps(Layout):
    """A map for each stride. A cell has its box's offset and log size in cells, its objectness and class scores."""

    def decode(self, outputs: Sequence[np.ndarray], size: Size, classes: int) -> Decoded:
        cells, strides = cells_of(tuple(grid.shape[1:] for grid in outputs), size[0])
        values = np.concatenate([grid.reshape(len(grid), -1) for grid in outputs], 1)  # [5 + classes, N]
        values[:2] += cells
        values[2:4] = np.exp(np.minimum(values[2:4], MAX_LOG))
        values[5:] *= values[4]
        return from_centres(values[:4] * strides), values[5:].T
