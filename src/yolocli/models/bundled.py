"""The tables for a new `standard` or `fast`. A weights file holds the table that it was made with."""

from yolocli.models.layers import Architecture, Conv, Grid, MaxPool, Route, Shortcut, Upsample

BACKBONE = "mobilenetv3_large_100.ra_in1k"  # `standard`'s


def predict(classes: int, size: int) -> tuple[Conv, Grid]:
    return Conv(4 + classes, size, activation="linear", norm=False), Grid(classes)


def standard(classes: int, backbone: str = BACKBONE) -> Architecture:
    """An ImageNet backbone under a top-down head that predicts at three scales, as YOLOv3's does."""
    layers = (
        Conv(192, 1),
        Conv(192, 3),
        Conv(192, 3),
        *predict(classes, 1),  # stride 32
        Route((-3,)),
        Upsample(),
        Route((-1, 1)),
        Conv(128, 1),
        Conv(128, 3),
        Conv(128, 3),
        *predict(classes, 1),  # stride 16
        Route((-3,)),
        Upsample(),
        Route((-1, 0)),
        Conv(96, 1),
        Conv(96, 5, groups=96),  # a full 3x3 convolution on this grid would cost half the head
        Conv(96, 1),
        *predict(classes, 1),  # stride 8
    )
    return Architecture(layers, backbone)


def fast(classes: int) -> Architecture:
    """Fast YOLO: nine convolutions. Most work on coarse grids, where a FLOP buys the most parameters."""
    layers = (
        Conv(32, 7, stride=4),  # 1
        Conv(96, 3, stride=2),  # 2
        Conv(192, 3, stride=2),  # 3: stride 16
        Conv(192, 3),  # 4
        Shortcut(-2),
        Conv(384, 3, stride=2),  # 5: stride 32
        Conv(384, 3),  # 6
        Shortcut(-2),
        Conv(448, 3),  # 7
        MaxPool(5, stride=1),  # lets a cell see an object that fills the frame
        Route((-1, -2)),
        Upsample(),
        Route((-1, 4)),
        Conv(256, 1),  # 8: stride 16
        *predict(classes, 3),  # 9
    )
    return Architecture(layers)
