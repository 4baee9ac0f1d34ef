"""A compiled graph at work."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from yolocli.engines.base import Runner
from yolocli.engines.openvino.core import ov
from yolocli.geometry.framing import Framing, Placement
from yolocli.geometry.selection import Candidates
from yolocli.media.frame import Frame
from yolocli.models.formats.onnx import OnnxModel

Prepared = tuple[np.ndarray, Placement]


@contextmanager
def explaining_errors(onnx: OnnxModel | None) -> Iterator[None]:
    """Another's graph may fail at a size that it claims to take."""
    try:
        yield
    except RuntimeError as error:
        if onnx:
            raise onnx.cannot_run("OpenVINO", error) from error
        raise


class OpenVinoRunner(Runner):
    """Our own graphs give the boxes, the scores, and each box's best score. An ONNX file's outputs are decoded."""

    def __init__(self, compiled: ov.CompiledModel, framing: Framing, onnx: OnnxModel | None) -> None:
        self.compiled, self.framing, self.onnx = compiled, framing, onnx
        self.mine = threading.local()

    def prepare(self, frame: Frame) -> Prepared:
        return frame.as_input(self.framing)

    def outputs(self, picture: np.ndarray) -> list[np.ndarray]:
        """Views of OpenVINO's memory, which last until this thread's next call."""
        if not hasattr(self.mine, "request"):
            self.mine.request = self.compiled.create_infer_request()
        with explaining_errors(self.onnx):
            return list(self.mine.request.infer(picture[None], share_inputs=True, share_outputs=True).values())

    def candidates(self, picture: np.ndarray, placement: Placement, floor: float | None) -> Candidates:
        outputs = self.outputs(picture)
        if self.onnx:
            boxes, scores = self.onnx.decode(outputs, placement.size)
            best = scores.max(1, initial=0)
        else:
            boxes, scores, best = (output[0] for output in outputs)
        rows = np.arange(len(best)) if floor is None else (best > floor).nonzero()[0]
        return Candidates(boxes[rows], scores[rows], placement, best[rows])  # copies, of few rows if there is a floor

    def infer(self, prepared: Sequence[Prepared]) -> list[Candidates]:
        return self.infer_above(prepared, None)

    def infer_above(self, prepared: Sequence[Prepared], floor: float | None) -> list[Candidates]:
        return [self.candidates(picture, placement, floor) for picture, placement in prepared]
