"""The networks of the YOLO papers, row for row as their authors released them."""

from functools import partial

from yolocli.models.layers import (
    Anchors,
    Architecture,
    AvgPool,
    Classifier,
    Connected,
    Conv,
    Crop,
    Dropout,
    Layer,
    Local,
    MaxPool,
    Route,
    Shortcut,
    Upsample,
    YoloV1,
)

M = MaxPool()
conv = partial(Conv, activation="leaky")
V2_TINY_ANCHORS = tuple(32 * cells for cells in (1.08, 1.19, 3.42, 4.41, 6.63, 11.38, 9.42, 5.11, 16.62, 10.52))
V3_TINY_ANCHORS = (10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319)
# The published weights learnt with the mask 1,2,3 on the finer grid, and lose much of their mAP with 0,1,2.
V3_TINY_AS_TRAINED = V3_TINY_ANCHORS[2:8] + V3_TINY_ANCHORS[6:]
V3_ANCHORS = (10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326)


def trunk(norm: bool) -> list[Layer]:
    """The 24 convolutions of the first paper's figure 3. Pretraining ends before the last four."""
    c = partial(conv, norm=norm)
    return [
        *(c(64, 7, 2), M),
        *(c(192, 3), M),
        *(c(128, 1), c(256, 3), c(256, 1), c(512, 3), M),
        *(*4 * (c(256, 1), c(512, 3)), c(512, 1), c(1024, 3), M),
        *2 * (c(512, 1), c(1024, 3)),
        *(c(1024, 3), c(1024, 3, 2), c(1024, 3), c(1024, 3)),
    ]


def tiny_trunk(norm: bool) -> list[Layer]:
    c = partial(conv, norm=norm)
    return [c(16), M, c(32), M, c(64), M, c(128), M, c(256), M, c(512)]


def v1_network(layers: list[Layer], head: YoloV1) -> Architecture:
    return Architecture((*layers, Connected(head.outputs, "linear"), head), size=(448, 448))


def yolov1_paper(classes: int = 20, side: int = 7, boxes: int = 2) -> Architecture:
    return v1_network([Crop(448, 448), *trunk(norm=False), Connected(4096), Dropout()], YoloV1(classes, side, boxes))


def yolov1_fast_paper(classes: int = 20, side: int = 7, boxes: int = 2) -> Architecture:
    convolutions = [*tiny_trunk(norm=False), M, *3 * [conv(1024, norm=False)]]
    connected = [Connected(256, "linear"), Connected(4096)]
    return v1_network([Crop(448, 448), *convolutions, *connected, Dropout()], YoloV1(classes, side, boxes))


def yolov1(classes: int = 20, side: int = 7, boxes: int = 3) -> Architecture:
    """What the authors released a year after the paper: batch norm, and a local layer for the large connected one."""
    return v1_network([*trunk(norm=True), Local(256), Dropout()], YoloV1(classes, side, boxes))


def yolov1_tiny(classes: int = 20, side: int = 7, boxes: int = 2) -> Architecture:
    return v1_network([*tiny_trunk(norm=True), M, conv(1024), conv(256)], YoloV1(classes, side, boxes))


def predict(head: Anchors) -> tuple[Conv, Anchors]:
    return Conv(head.outputs, 1, activation="linear", norm=False), head


def yolov2_tiny(classes: int = 20) -> Architecture:
    head = Anchors(classes, V2_TINY_ANCHORS, mask=(0, 1, 2, 3, 4), softmax=True)
    return Architecture((*tiny_trunk(True), MaxPool(2, 1), conv(1024), conv(1024), *predict(head)), size=(416, 416))


def yolov3_tiny(classes: int = 80, anchors: tuple[float, ...] = V3_TINY_ANCHORS) -> Architecture:
    head = partial(Anchors, classes, anchors)
    layers = (
        *(*tiny_trunk(norm=True), MaxPool(2, 1), conv(1024)),
        *(conv(256, 1), conv(512), *predict(head((3, 4, 5)))),
        *(Route((13,)), conv(128, 1), Upsample(), Route((19, 8)), conv(256), *predict(head((0, 1, 2)))),
    )
    return Architecture(layers, size=(416, 416))


def yolov3(classes: int = 80) -> Architecture:
    darknet53: list[Layer] = [conv(32)]
    for width, repeats in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        darknet53 += [conv(width, 3, 2), *repeats * (conv(width // 2, 1), conv(width), Shortcut(-3))]

    def scale(width: int, mask: tuple[int, ...]) -> tuple[Layer, ...]:
        return *3 * (conv(width, 1), conv(2 * width)), *predict(Anchors(classes, V3_ANCHORS, mask))

    layers = (
        *darknet53,
        *scale(512, (6, 7, 8)),
        *(Route((79,)), conv(256, 1), Upsample(), Route((85, 61)), *scale(256, (3, 4, 5))),
        *(Route((91,)), conv(128, 1), Upsample(), Route((97, 36)), *scale(128, (0, 1, 2))),
    )
    return Architecture(layers, size=(416, 416))


def classifier(detector: Architecture, classes: int) -> Architecture:
    """Section 2.2: a YOLOv1's first 20 convolutions, then average pooling and a connected layer, at 224 pixels."""
    rows = [row for row, layer in enumerate(detector.layers) if isinstance(layer, Conv)][:20]
    layers = [Crop(224, 224) if isinstance(layer, Crop) else layer for layer in detector.layers[: rows[-1] + 1]]
    return Architecture((*layers, AvgPool(), Connected(classes, "linear"), Classifier(classes)), size=(224, 224))
