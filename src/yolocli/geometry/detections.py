"""What was found in one picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np

from yolocli.base.errors import YoloError
from yolocli.geometry.drawing import Labels, check_image, check_labels, draw

if TYPE_CHECKING:
    import supervision


class Detection(NamedTuple):
    name: str
    score: float
    box: tuple[float, float, float, float]  # x1, y1, x2, y2
    track: int | None = None


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one picture, best first. Iterate over it, use the arrays, or choose some with a mask."""

    boxes: np.ndarray  # [N, 4] x1, y1, x2, y2 in pixels of the upright source
    scores: np.ndarray  # [N]
    class_ids: np.ndarray  # [N] indices into `classes`
    classes: Sequence[str] = field(repr=False)
    track_ids: np.ndarray | None = None  # [N], when tracking
    predicted: np.ndarray | None = None  # [N], when tracking: true where the detector missed the object
    size: tuple[int, int] | None = None  # the picture's width and height

    @property
    def names(self) -> np.ndarray:
        """[N] class names. It is an array, so that `found.names == "dog"` is a mask."""
        return np.array([self.classes[class_id] for class_id in self.class_ids.tolist()], object)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        tracks = [None] * len(self) if self.track_ids is None else self.track_ids.tolist()
        return map(Detection, self.names, self.scores.tolist(), map(tuple, self.boxes.tolist()), tracks, strict=True)

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> Detections: ...
    def __getitem__(self, index: int | slice | Sequence[int] | np.ndarray) -> Detection | Detections:
        """A number gives one `Detection`. A mask, a slice or a list of numbers gives `Detections`."""
        if isinstance(index, bool | np.bool_):
            raise TypeError("A mask has a value for each detection, as in found[found.scores > 0.5].")
        if isinstance(index, int | np.integer):
            return next(iter(self[[index]]))
        track_ids, predicted = (None if array is None else array[index] for array in (self.track_ids, self.predicted))
        boxes, scores, class_ids = self.boxes[index], self.scores[index], self.class_ids[index]
        return Detections(boxes, scores, class_ids, self.classes, track_ids, predicted, self.size)

    def draw(self, image: np.ndarray, *, bgr: bool = False, labels: Labels = "full") -> np.ndarray:
        """Draw boxes and labels on [H, W, 3] bytes, in place, and return them. They are RGB unless `bgr`."""
        check_image(image)
        check_labels(labels)
        if not image.flags.writeable:
            raise YoloError("The image is read-only, and boxes are drawn in place. Give image.copy().")
        draw([image[..., ::-1] if bgr else image], self, labels=labels)
        return image

    def to_supervision(self) -> supervision.Detections:
        """The same detections for Roboflow's supervision, which is not installed with yolocli."""
        try:
            import supervision
        except ImportError as error:
            raise YoloError("This needs supervision. Run: pip install supervision") from error
        return supervision.Detections(
            xyxy=self.boxes.copy(),
            confidence=self.scores.copy(),
            class_id=self.class_ids.copy(),
            tracker_id=None if self.track_ids is None else self.track_ids.copy(),
            data={"class_name": self.names.astype(str)},
        )


NOTHING = Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, int), ())
