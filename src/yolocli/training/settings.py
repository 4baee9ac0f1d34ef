"""What a run was asked to do."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from yolocli.base.errors import YoloError
from yolocli.models.loading import is_untrained

CHANGEABLE = {"seconds", "epochs", "data", "extra", "teacher"}  # what a resumed run may change
FINE_TUNING_LR = 3e-4


@dataclass(frozen=True)
class Settings:
    data: tuple[str, ...]
    extra: tuple[str, ...] = ()  # more pictures of the same classes, for all but the end of the run
    model: str = "standard"  # the name or file to start from
    cfg: str | None = None
    names: str | None = None
    backbone: str | None = None  # start from this ImageNet network instead
    scratch: bool = False  # start from random weights instead
    trunk: str | None = None  # start from this pretrained classifier instead
    pretrain: bool = False  # train that classifier
    side: int | None = None  # YOLOv1's S
    boxes: int | None = None  # and B
    teacher: str | None = None
    recipe: str = "default"
    seconds: float | None = None  # the run ends at whichever limit comes first
    epochs: float | None = None
    batch: int = 0  # 0 until `with_defaults`
    lr: float = 0.0
    imgsz: int | None = None
    freeze: float = 1.0  # the share of the run for which a backbone's early layers stay fixed
    seed: int = 0

    @property
    def fine_tunes(self) -> bool:
        anew = (self.backbone, self.scratch, self.trunk, self.pretrain, self.side, self.boxes)
        return not any(anew) and not is_untrained(self.model)

    @property
    def fine_tunes_gently(self) -> bool:
        """Whether the network is to stay near its start. A higher rate than the default trains it anew."""
        return self.fine_tunes and self.recipe == "default" and self.lr <= FINE_TUNING_LR

    def with_defaults(self) -> Settings:
        seconds: float | None
        epochs: float | None
        if self.recipe == "paper":
            batch, lr = 64, 1e-2
            seconds, epochs = None, 135.0
        else:
            batch, lr = 16, FINE_TUNING_LR if self.fine_tunes else 2e-3
            seconds, epochs = 600.0, 100.0
        if self.seconds or self.epochs:
            seconds, epochs = self.seconds, self.epochs
        return replace(self, batch=self.batch or batch, lr=self.lr or lr, seconds=seconds, epochs=epochs)

    def resumed_with(self, given: dict[str, Any]) -> Settings:
        """A run that goes on may change its length, and say where its files have moved. The rest must agree."""
        for name, value in given.items():
            if name not in CHANGEABLE and value != getattr(self, name):
                raise YoloError(
                    f"This run has {name} {getattr(self, name)}, which --resume cannot change. Leave it out."
                )
        for name in ("data", "extra"):
            old = getattr(self, name)
            if given.get(name, old) != old and all(Path(path).exists() for path in old):
                raise YoloError(
                    f"This run is on other {name} ({', '.join(old)}). Leave out --resume to start a new one."
                )
        if "teacher" in given and not self.teacher:
            raise YoloError("This run has no teacher, and --resume cannot add one. Start a new run from its weights.")
        if "seconds" in given or "epochs" in given:  # a new length replaces both old limits
            given = {"seconds": None, "epochs": None} | given
        return replace(self, **given)
