"""What `yolo models` says of each named model."""

from typing import TypedDict

from yolocli.geometry.class_names import COCO
from yolocli.models.catalog import ALIASES, BUNDLED, CATALOG, HUB, YOLOX, bundled_file
from yolocli.models.formats.hub import is_converted


class Listed(TypedDict):
    name: str
    aliases: list[str]
    bytes: int | None
    classes: int | None  # None if it finds things by name
    imgsz: int
    map: str
    iou: str  # the thresholds at which `map` is measured
    licence: str
    weights: str


def download_state(on_disk: bool) -> str:
    return "on disk" if on_disk else "not downloaded"


def with_table(name: str) -> Listed:
    entry = CATALOG[name]
    size, licence, state = None, "", "none: train it"
    if name in BUNDLED:
        size, licence, state = bundled_file(name).stat().st_size, "MIT", "bundled"
    elif entry.releases:
        release = entry.releases[0]
        size, licence, state = release.download.size, "public domain", download_state(release.path.exists())
    return Listed(
        name=name,
        aliases=[],
        bytes=size,
        classes=len(entry.classes),
        imgsz=entry.imgsz,
        map=entry.accuracy,
        iou="0.5",
        licence=licence,
        weights=state,
    )


def yolox(name: str) -> Listed:
    entry = YOLOX[name]
    return Listed(
        name=name,
        aliases=[alias for alias, target in ALIASES.items() if target == name],
        bytes=entry.download.size,
        classes=len(COCO),
        imgsz=entry.imgsz,
        map=entry.accuracy,
        iou="0.5:0.95",
        licence="Apache 2.0",
        weights=download_state(entry.path.exists()),
    )


def on_hub(name: str) -> Listed:
    entry = HUB[name]
    return Listed(
        name=name,
        aliases=[],
        bytes=entry.megabytes * 10**6,
        classes=entry.classes,
        imgsz=entry.imgsz,
        map=entry.accuracy,
        iou="0.5:0.95",
        licence="Apache 2.0",
        weights=download_state(is_converted(name)),
    )


def list_models() -> list[Listed]:
    papers = [name for name in CATALOG if name not in BUNDLED]
    return [*map(with_table, BUNDLED), *map(yolox, YOLOX), *map(with_table, papers), *map(on_hub, HUB)]
