"""How inputs and weights are rounded for int8. Importing this does not import torch."""

import numpy as np

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits: 2 x 255 x 63 is the most that fits.
WEIGHT_LEVELS = 63


def with_level_at_zero(low: float, high: float) -> tuple[float, float]:
    """The range, shifted so that one of its 256 levels is at zero."""
    step = (high - low) / 255
    low = round(low / step) * step
    return low, low + 255 * step


def balanced_round(weight: np.ndarray) -> np.ndarray:
    """Round so that each kernel keeps its sum, by sending the nearest ties the other way.

    Neighbouring inputs are alike, so the error of the sum is most of the error of the output.
    """
    rounded = weight.round()
    kernel = weight[0, 0].size
    error = (weight - rounded).reshape(-1, kernel if kernel > 1 else weight.shape[1])
    excess = error.sum(1, keepdims=True).round()
    direction = np.sign(excess)
    moves = np.empty_like(error)
    np.put_along_axis(moves, (error * -direction).argsort(1), (np.arange(error.shape[1]) < abs(excess)) * direction, 1)
    return (rounded + moves.reshape(weight.shape)).clip(-WEIGHT_LEVELS, WEIGHT_LEVELS)


def in_steps(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and for each filter the step that they are multiples of."""
    steps = abs(weight).max(tuple(range(1, weight.ndim)), keepdims=True).clip(1e-12) / WEIGHT_LEVELS
    return balanced_round(weight / steps).astype(np.int8), steps
