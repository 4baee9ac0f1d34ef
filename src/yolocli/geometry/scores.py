"""From logits to scores."""

import numpy as np
from numpy.typing import ArrayLike


def sigmoid(logits: ArrayLike) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(np.asarray(logits) / 2)  # this form cannot overflow
