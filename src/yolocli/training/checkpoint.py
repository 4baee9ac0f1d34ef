"""A run's whole state in one file. It is also a weights file, holding the averaged model."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from yolocli.base.errors import YoloError
from yolocli.base.files import RUNS
from yolocli.models.formats import weights
from yolocli.models.model import ModelInfo
from yolocli.training.settings import Settings

LAST, BEST = "last.safetensors", "best.safetensors"
DEFAULT_FOLDER = RUNS / "train"


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    validated: float = 0.0  # the share of the run that was done at the latest validation
    best_score: float = -1.0  # of the model that is kept as the best
    best_step: int | None = None
    peak_score: float = -1.0  # of any so far
    best_ap: dict[str, float] = field(default_factory=dict)  # of the kept model, by class
    best_counts: dict[str, Sequence[int]] = field(default_factory=dict)  # and its `Counts` at its threshold
    new_classes: list[int] = field(default_factory=list)  # those that the starting model could not find
    head_lr: float = 0.0  # for fitting the head to them; 0 once that is done
    shifts: list[float] = field(default_factory=list)  # of the classes' logits: in the saved model, not in training


@dataclass
class Run:
    """A run's folder, and what its checkpoint holds besides tensors."""

    folder: Path
    settings: Settings
    info: ModelInfo
    position: Position


def save_checkpoint(run: Run, parts: dict[str, Any]) -> None:
    """`parts` are modules and optimisers, by name."""
    training = json.dumps({"settings": asdict(run.settings), "position": asdict(run.position)})
    groups = {name: part.state_dict() for name, part in parts.items()}
    weights.save(run.folder / LAST, run.info, groups, training=training)


def read_checkpoint(folder: Path) -> tuple[Settings, Position]:
    path = folder / LAST
    metadata = weights.read_metadata(path) if path.is_file() else {}
    if "training" not in metadata:
        raise YoloError(f"There is no checkpoint at {path}. Name the run's folder with -o, or start anew.")
    saved = json.loads(metadata["training"])
    settings: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in saved["settings"].items()
    }
    return Settings(**settings), Position(**saved["position"])


def restore(folder: Path, parts: dict[str, Any]) -> None:
    for name, part in parts.items():
        # The tensors map the file, and an optimiser would keep them. Windows refuses to replace a file that is mapped.
        tensors = weights.read_tensors(folder / LAST, name)
        part.load_state_dict({key: tensor.clone() for key, tensor in tensors.items()})
