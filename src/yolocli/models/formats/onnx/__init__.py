"""ONNX files: our own exports, YOLOX's, and Ultralytics' detection exports from YOLOv5 to YOLO26 and RT-DETR."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from yolocli.base.errors import YoloError
from yolocli.geometry.class_names import usual_names
from yolocli.geometry.framing import Framing
from yolocli.models.formats.onnx import ultralytics, yolox
from yolocli.models.formats.onnx.graph import FLOAT16, FLOAT32, Graph, declared_shape
from yolocli.models.formats.onnx.layouts import Decoded, Layout, Ours, Size, YoloxMaps
from yolocli.models.layers import Architecture
from yolocli.models.model import Model, ModelInfo

OURS = "yolocli"  # the metadata key of our own exports
TASKS = {"segment": "segmentation", "classify": "classification", "obb": "oriented-box"}
ULTRALYTICS_CONF, YOLOX_CONF = 0.25, 0.3
YOLOX_GREY, YOLOX_SIZE = 114, 640
MAX_SIDE = 4096  # of the input, which others may export for 4K video
MANY_CELLS = 64  # fewer are not expected to spread over the picture


@dataclass(frozen=True)
class OnnxInfo(ModelInfo):
    strides: tuple[int, ...] = ()  # of its grids, if they are known

    def grids(self, size: Size) -> list[tuple[int, int, int]]:
        return [(size[1] // stride, size[0] // stride, 1) for stride in self.strides]


@dataclass(frozen=True)
class OnnxModel(Model):
    """It takes [1, 3, H, W] RGB from 0 to 1. It has no table, so it cannot be trained or exported."""

    file: Path
    layout: Layout
    source: Path | bytes  # what an engine loads: the file, or its graph as rewritten
    quantised: bool

    @property
    def ours(self) -> bool:
        return isinstance(self.layout, Ours)

    def decode(self, outputs: Sequence[np.ndarray], size: Size) -> Decoded:
        floats = [output[0].astype(np.float32, copy=False) for output in outputs]
        return self.layout.decode(floats, size, len(self.info.classes))

    def cannot_run(self, engine: str, error: Exception) -> YoloError:
        reason = str(error).strip().rpartition("\n")[2].rstrip(".")
        return YoloError(f"{engine} cannot run {self.name}: {reason}. Leave out any --imgsz, or try another --engine.")

    def check(self, outputs: Sequence[np.ndarray], size: Size) -> None:
        """Refuse outputs, for any picture, that are not what the layout stands for: raw values, or other units."""
        unknown = unknown_layout(self.name, [list(output.shape) for output in outputs])
        try:
            boxes, scores = self.decode(outputs, size)
        except IndexError, ValueError:
            raise unknown from None
        if boxes.shape[1:] != (4,) or scores.shape != (len(boxes), len(self.info.classes)):
            raise unknown
        if self.ours:
            return
        reach = float(boxes.max(initial=0))
        spreads = self.layout.every_cell and len(boxes) >= MANY_CELLS
        if 0 < reach < (max(size) / 4 if spreads else 2) or ((scores < -0.01) | (scores > 1.01)).any():
            raise unknown


class Recognised(NamedTuple):
    layout: Layout
    framing: Framing
    conf: float
    names: tuple[str, ...] = ()  # of the classes, if the file has them
    class_count: int = 0  # if the graph tells
    rewritten: yolox.Rewritten | None = None


def unknown_layout(name: object, shapes: list[list[int]]) -> YoloError:
    return YoloError(
        f"{name} has outputs of {shapes}, which fit no YOLO layout that yolocli knows. Use a detection export of "
        "YOLOX, or of Ultralytics' with its box decoding and metadata."
    )


def no_network(name: object) -> YoloError:
    return YoloError(
        f"{name} is an ONNX file, which cannot be trained, exported or run by torch. "
        "Use a bundled model, or a .safetensors or .weights file."
    )


def read_graph(path: Path) -> Graph:
    graph = Graph(path.read_bytes())
    if any(tensor.external_data for tensor in graph.tensors.values()):
        import onnx

        try:
            return Graph(onnx.load(path).SerializeToString())
        except (OSError, onnx.checker.ValidationError) as error:
            raise YoloError(f"{path} keeps its weights in another file, which is missing. Copy that too.") from error
    return graph


def check_input(graph: Graph, path: Path) -> None:
    image, *others = graph.inputs
    shape = declared_shape(image)
    if (
        others
        or len(shape) != 4
        or shape[1] not in (0, 3)
        or image.type.tensor_type.elem_type not in (FLOAT32, FLOAT16)
    ):
        raise YoloError(
            f"{path} has inputs of {list(map(declared_shape, graph.inputs))}, and yolocli gives one picture as "
            "[1, 3, H, W] floats. Export it for that."
        )


def recognise(graph: Graph, path: Path, given_classes: int) -> Recognised:
    if OURS in graph.metadata:
        saved = json.loads(graph.metadata[OURS])
        names = tuple(map(str, saved["classes"]))
        return Recognised(Ours(), Framing.from_dict(saved["framing"]), float(saved["conf"]), names)
    if (task := ultralytics.task(graph)) != "detect":
        raise YoloError(
            f"{path} is a {TASKS.get(task, task)} model, and yolocli runs only detection. Export a detection model."
        )
    check_input(graph, path)
    names = ultralytics.class_names(graph)
    if head := yolox.find_head(graph):
        _, _, height, width = declared_shape(graph.inputs[0])
        rewritten = yolox.rewrite(graph, head, path.name)
        framing = Framing(
            (width or YOLOX_SIZE, height or YOLOX_SIZE),
            "letterbox",
            fixed=not rewritten.strides,
            grey=YOLOX_GREY,
            centred=False,
            stride=max(rewritten.strides, default=1),
        )
        return Recognised(YoloxMaps(), framing, YOLOX_CONF, names, head.classes, rewritten)
    if not (layout := ultralytics.find_layout(graph, len(names) or given_classes)):
        raise unknown_layout(path, graph.output_shapes)
    framing = ultralytics.find_framing(graph, layout)
    return Recognised(layout, framing, ULTRALYTICS_CONF, names, ultralytics.count_classes(graph, layout))


def open_onnx(path: Path, classes: tuple[str, ...] | None, name: str | None = None) -> OnnxModel:
    from google.protobuf.message import DecodeError

    def network() -> NoReturn:
        raise no_network(name or path)

    try:
        graph = read_graph(path)
        found = recognise(graph, path, len(classes or ()))
        found.framing.check(path, MAX_SIDE)
    except (
        ArithmeticError,
        DecodeError,
        LookupError,
        MemoryError,
        RecursionError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise YoloError(f"{path} is not an ONNX model of pictures, or is damaged. Export it again.") from error

    content, strides = found.rewritten or (None, ())
    if (batch := declared_shape(graph.inputs[0])[0]) > 1 and not strides:
        raise YoloError(f"{path} takes batches of {batch}. Export it for one picture.")
    count = len(found.names) or found.class_count
    if classes and count and len(classes) != count:
        remedy = "Leave out --names" if found.names else "Name the right one with --names"
        raise YoloError(f"{path} has {count} classes, and the names file has {len(classes)}. {remedy}.")
    if not (classes := classes or found.names or usual_names(count, path)):
        raise YoloError(f"{path} does not name its classes. Give a file with one name a line as --names.")
    info = OnnxInfo(Architecture(()), classes, found.framing, found.conf, strides=strides)
    quantised = bool(graph.nodes("QuantizeLinear", "DynamicQuantizeLinear"))
    return OnnxModel(name or str(path), info, path, network, found.layout, content or path, quantised)
