"""Whether 8 or 16 bits work on this machine. On some, they give nonsense and no error."""

import logging
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from yolocli.engines.base import Engine
from yolocli.engines.cache import remembered
from yolocli.geometry.boxes import iou
from yolocli.media.sources.opening import open_source
from yolocli.models.catalog import SAMPLE_CLIP
from yolocli.models.formats.onnx import OnnxModel
from yolocli.models.model import Model

# Far more than rounding does, and far less than a fault does.
MAX_SCORE_ERROR = 0.3
MAX_BOX_ERROR = 0.2  # of a typical box, as a share of its size
CONFIDENT = 0.5

log = logging.getLogger("yolocli")


class Answer(NamedTuple):
    """What a network says of the first frame of the sample clip."""

    boxes: np.ndarray  # [N, 4]
    scores: np.ndarray  # [N, classes]

    def in_brief(self) -> Answer:
        """With only each class's best score, which is enough to compare boxes that are in the same order."""
        return Answer(self.boxes, self.scores.max(0, keepdims=True))


def agree(found: Answer, expected: Answer, same_order: bool) -> bool:
    """Models that give only their best boxes may give them in another order."""
    for ours, theirs in ((found.boxes, expected.boxes), (found.scores, expected.scores)):
        if not np.isfinite(theirs).all():
            return True  # the model is at fault, and more bits would not help
        if not np.isfinite(ours).all():
            return False
    best_found, best_expected = (one.scores.max(0, initial=0) for one in (found, expected))
    if abs(best_found - best_expected).max() > MAX_SCORE_ERROR:
        return False
    if same_order:
        sizes = abs(expected.boxes[:, 2:] - expected.boxes[:, :2]).max(1) + 1
        return bool(np.median(abs(found.boxes - expected.boxes).max(1) / sizes) < MAX_BOX_ERROR)
    confident = expected.boxes[expected.scores.max(1) > CONFIDENT]
    return not len(confident) or bool(np.median(iou(confident[:, None], found.boxes[None]).max(1, initial=0)) > 0.5)


def answer_of(engine: Engine) -> Answer:
    with closing(open_source(SAMPLE_CLIP)) as source:
        frame = next(iter(source))
    runner = engine.open(frame, parallel=True)
    (found,) = runner.infer([runner.prepare(frame)])
    return Answer(found.boxes, found.scores)


def works_here(engine: Engine, model: Model, machine: str, expected: Callable[[], Answer]) -> bool:
    """Whether its answer is the expected one. Later runs only look that up.

    `machine` names the hardware and the libraries, so that a change of either brings a new check.
    """

    def compare() -> bool:
        same_order = not isinstance(model, OnnxModel) or model.layout.every_cell
        return agree(answer_of(engine), expected(), same_order)

    return model.file is None or remembered(model.file, f"{engine} {machine} {model.info.architecture}", compare)


def note_step_down(engine: Engine, model: Model) -> None:
    log.warning("Using float32, as %s gives wrong results for %s on this machine.", engine, model.name)
