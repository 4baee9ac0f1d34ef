"""Every model that has a name, and where its weights come from."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

from yolocli.base.downloads import Download
from yolocli.base.files import cache_folder
from yolocli.geometry.class_names import COCO, VOC
from yolocli.geometry.framing import Framing
from yolocli.models import bundled, papers
from yolocli.models.layers import Architecture
from yolocli.models.model import ModelInfo
from yolocli.models.shapes import takes_any_size

BUNDLED = ("standard", "fast")
SAMPLE_CLIP = Path(__file__).parents[1] / "sample.mp4"

NEW, OLD = "https://data.pjreddie.com/files/", "https://pjreddie.com/media/files/"
MIRROR = "https://github.com/hank-ai/darknet/releases/download/v2.0/"
ARCHIVE = "https://web.archive.org/web/20170124044651id_/http://pjreddie.com/media/files/"
YOLOX_RELEASE = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/"


def downloaded_file(download: Download) -> Path:
    return cache_folder() / "weights" / download.name


class Release(NamedTuple):
    """A file that the authors published, and the table that it fits."""

    download: Download
    architecture: Architecture

    @property
    def path(self) -> Path:
        return downloaded_file(self.download)


class OnnxRelease(NamedTuple):
    """An ONNX file of COCO's classes that its authors published."""

    download: Download
    imgsz: int
    accuracy: str  # AP at IoU 0.5:0.95

    @property
    def path(self) -> Path:
        return downloaded_file(self.download)


@dataclass(frozen=True)
class Entry:
    table: Callable[..., Architecture]  # from the number of classes
    classes: tuple[str, ...]
    imgsz: int
    mode: Literal["aspect", "stretch", "letterbox"]
    accuracy: str
    releases: tuple[Release, ...] = ()  # in order of preference

    def describe(self, architecture: Architecture, classes: tuple[str, ...]) -> ModelInfo:
        fixed, ours = not takes_any_size(architecture), self.mode == "aspect"
        framing = Framing((self.imgsz, self.imgsz), self.mode, fixed, antialias=ours)
        return ModelInfo(architecture, classes, framing, conf=0.2 if framing.fixed else 0.3)


def release(architecture: Architecture, name: str, size: int, digest: str | None, *urls: str) -> Release:
    """A URL that ends in / gets the file's name."""
    return Release(Download(name, size, digest, tuple(url + name * url.endswith("/") for url in urls)), architecture)


YOLOV1 = (
    release(
        papers.yolov1(),
        "yolov1.weights",
        789_312_988,
        "sha256:df414df832ed10e3f2788df1e0e0ae573976573b97b5eec2c824ab9e5a8ae6d6",
        NEW + "yolov1/",
        OLD + "yolov1/",
    ),
    # Another file of the same name was published earlier, with two boxes a cell.
    release(
        papers.yolov1(boxes=2),
        "yolov1.weights",
        777_018_888,
        "sha256:624895936c71a41b967fd851a8fbc0fd5c88bcb9f8346b9834ad2cf605826319",
        ARCHIVE,
    ),
)
YOLOV1_TINY = release(papers.yolov1_tiny(), "tiny-yolov1.weights", 108_399_816, None, NEW + "yolov1/", OLD + "yolov1/")
YOLOV2_TINY = release(
    papers.yolov2_tiny(),
    "yolov2-tiny-voc.weights",
    63_471_556,
    "sha1:24b4bd049fc4fa5f5e95f684a8967e65c625dff9",
    NEW,
    OLD,
)
YOLOV3 = release(
    papers.yolov3(),
    "yolov3.weights",
    248_007_048,
    "sha256:523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297",
    NEW,
    MIRROR,
    "https://github.com/AlexeyAB/darknet/releases/download/darknet_yolo_v3_optimal/",
)
YOLOV3_TINY = release(
    papers.yolov3_tiny(anchors=papers.V3_TINY_AS_TRAINED),
    "yolov3-tiny.weights",
    35_434_956,
    "sha256:dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
    NEW,
    MIRROR,
)

CATALOG = {
    "standard": Entry(bundled.standard, VOC, 480, "aspect", "73.9 VOC07 test/3"),
    "fast": Entry(bundled.fast, VOC, 352, "aspect", "57.2 VOC07 test/3"),
    "yolov1-paper": Entry(papers.yolov1_paper, VOC, 448, "stretch", "63.4 VOC07, in the paper"),
    "yolov1-fast-paper": Entry(papers.yolov1_fast_paper, VOC, 448, "stretch", "52.7 VOC07, in the paper"),
    "yolov1": Entry(papers.yolov1, VOC, 448, "stretch", "not published", YOLOV1),
    "yolov1-tiny": Entry(papers.yolov1_tiny, VOC, 448, "stretch", "not published", (YOLOV1_TINY,)),
    "yolov2-tiny": Entry(papers.yolov2_tiny, VOC, 416, "letterbox", "57.1 VOC07", (YOLOV2_TINY,)),
    "yolov3": Entry(papers.yolov3, COCO, 416, "letterbox", "55.3 COCO", (YOLOV3,)),
    "yolov3-tiny": Entry(papers.yolov3_tiny, COCO, 416, "letterbox", "33.1 COCO", (YOLOV3_TINY,)),
}


def yolox(name: str, size: int, sha256: str, imgsz: int, accuracy: str) -> OnnxRelease:
    return OnnxRelease(Download(name, size, f"sha256:{sha256}", (YOLOX_RELEASE + name,)), imgsz, accuracy)


YOLOX = {
    "yolox-nano": yolox(
        "yolox_nano.onnx",
        3_659_407,
        "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
        416,
        "25.8 COCO",
    ),
    "yolox-tiny": yolox(
        "yolox_tiny.onnx",
        20_219_662,
        "427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7",
        416,
        "32.8 COCO",
    ),
    "yolox-s": yolox(
        "yolox_s.onnx", 35_858_002, "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063", 640, "40.5 COCO"
    ),
}
ALIASES = {"coco": "yolox-tiny"}


class Suggestion(NamedTuple):
    """A detector on the Hugging Face hub, under the Apache licence."""

    megabytes: int
    classes: int | None  # None if it finds things by name
    imgsz: int
    accuracy: str  # AP at IoU 0.5:0.95, as its authors give it


OPEN_VOCABULARY = "hf:google/owlvit-base-patch32"  # OWLv2 is more accurate, and takes eight times the arithmetic
HUB = {
    "hf:ustc-community/dfine-nano-coco": Suggestion(15, 80, 640, "42.8 COCO"),
    "hf:ustc-community/dfine-small-coco": Suggestion(42, 80, 640, "48.5 COCO"),
    "hf:PekingU/rtdetr_v2_r50vd": Suggestion(172, 80, 640, "53.4 COCO"),
    "hf:facebook/detr-resnet-50": Suggestion(167, 80, 800, "42.0 COCO"),
    OPEN_VOCABULARY: Suggestion(613, None, 768, "19.3 LVIS"),
}


def onnx_release(name: object) -> OnnxRelease | None:
    return YOLOX.get(ALIASES.get(name, name)) if isinstance(name, str) else None


def is_name(model: object) -> bool:
    """A name goes before a file or folder of that name, such as a data set called coco."""
    return model in CATALOG or onnx_release(model) is not None


def bundled_file(name: str) -> Path:
    return Path(str(files("yolocli.weights") / f"{name}.safetensors"))
