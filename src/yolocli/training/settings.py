"""What a run was asked to do, and the schedule that follows from it."""

from dataclasses import dataclass, replace
from typing import Any

from yolocli.errors import YoloError
from yolocli.sizes import fit

WARM_UP = 0.02  # shares of the run
DECAY_FROM = 0.3
PLAIN_FROM = 0.86
# Most is learnt from small inputs, which cost a third as much: (until this share of the run, share of imgsz).
SIZES = ((0.45, 0.6), (0.75, 0.72), (PLAIN_FROM, 0.86), (1.0, 0.93))


@dataclass(frozen=True)
class Settings:
    data: tuple[str, ...]  # the first names the classes, supplies the held-out pictures and ends the run
    model: str = "standard"  # a bundled model or weights file to start from
    backbone: str | None = None  # start from this ImageNet network instead
    scratch: bool = False  # start from random weights instead
    teacher: str | None = None
    seconds: float | None = None  # the run ends at whichever limit comes first
    epochs: float | None = None
    batch: int = 16
    imgsz: int | None = None
    lr: float = 2e-3
    freeze: float = 1.0  # the share of the run for which a backbone's early layers stay fixed
    seed: int = 0

    def resumed_with(self, given: dict[str, Any]) -> "Settings":
        """A run that goes on may change its length, and say where its files have moved. The rest must agree."""
        for name, value in given.items():
            if name not in ("seconds", "epochs", "data", "teacher") and value != getattr(self, name):
                raise YoloError(
                    f"This run has {name} {getattr(self, name)}, which --resume cannot change. Leave it out."
                )
        if "teacher" in given and not self.teacher:
            raise YoloError("This run has no teacher, and --resume cannot add one. Start a new run from its weights.")
        new_length: dict[str, Any] = {"seconds": None, "epochs": None} if given.keys() & {"seconds", "epochs"} else {}
        return replace(self, **new_length | given)


def rate_at(progress: float) -> float:
    """The share of the full learning rate: warm up, hold, then fall in a straight line."""
    return max(min(progress / WARM_UP, 1, (1 - progress) / (1 - DECAY_FROM)), 0.01)


def size_at(progress: float, imgsz: int) -> tuple[int, int]:
    """The training input, about 4:3. Crops are mostly enlarged, so objects reach the scale of `imgsz`."""
    share = next(share for until, share in SIZES if min(progress, 1) <= until)
    return fit((10, 7), round(imgsz * share))
