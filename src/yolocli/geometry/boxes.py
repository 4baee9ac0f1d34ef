"""Box arithmetic. A box is `x1, y1, x2, y2` along the last axis, in continuous coordinates.

Only methods that NumPy arrays and torch tensors share are used, so training and inference run the same code.
All functions broadcast: `iou(a[:, None], b[None])` compares every pair.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor


TINY = 1e-9  # keeps the ratios of empty boxes at 0 rather than NaN


def area[Array: (np.ndarray, Tensor)](boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection[Array: (np.ndarray, Tensor)](a: Array, b: Array) -> Array:
    sides = (a[..., 2:].clip(max=b[..., 2:]) - a[..., :2].clip(min=b[..., :2])).clip(min=0)
    return sides[..., 0] * sides[..., 1]


def iou[Array: (np.ndarray, Tensor)](a: Array, b: Array) -> Array:
    """Intersection over union, from 0 to 1."""
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared + TINY)


def generalized_iou[Array: (np.ndarray, Tensor)](a: Array, b: Array) -> Array:
    """IoU less the empty share of the enclosing box, from -1 to 1. It has a slope where boxes are apart."""
    sides = a[..., 2:].clip(min=b[..., 2:]) - a[..., :2].clip(max=b[..., :2])
    enclosing = sides[..., 0] * sides[..., 1]
    union = area(a) + area(b) - intersection(a, b)
    return iou(a, b) - (enclosing - union) / (enclosing + TINY)


def shape_iou[Array: (np.ndarray, Tensor)](a: Array, b: Array) -> Array:
    """The IoU of two widths and heights, as boxes with one centre."""
    sides = a.clip(max=b)
    shared = sides[..., 0] * sides[..., 1]
    return shared / (a[..., 0] * a[..., 1] + b[..., 0] * b[..., 1] - shared + TINY)
