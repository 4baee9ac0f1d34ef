"""The size at which a picture enters a network, and the limits on both."""

from yolocli.errors import YoloError

STRIDE = 32  # of the coarsest grid
MAX_IMGSZ = 2048
MAX_PIXELS = 8192 * 8192  # in a picture or a frame


def fit(size: tuple[float, float], imgsz: int) -> tuple[int, int]:
    """Width and height in whole cells, the longer about `imgsz`, as near the aspect of `size` as can be.

    The picture is stretched to this by a few percent, so no time is spent on padding.
    """
    width, height = (max(round(side * imgsz / max(size) / STRIDE), 1) * STRIDE for side in size)
    return width, height


def check_imgsz(imgsz: int) -> int:
    if imgsz % STRIDE or not 2 * STRIDE <= imgsz <= MAX_IMGSZ:
        raise YoloError(f"imgsz is {imgsz}. Use a multiple of {STRIDE} from {2 * STRIDE} to {MAX_IMGSZ}.")
    return imgsz


def too_large(name: object) -> YoloError:
    return YoloError(f"{name} has more than 8192 x 8192 pixels, the limit. Scale it down first.")
