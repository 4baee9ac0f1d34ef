"""From the settings of an image processor of Transformers' to our framing, and to the steps inside the graph."""

from typing import Any, NamedTuple

from yolocli.geometry.framing import STRIDE, Framing

# DETR and YOLOS learn from many sizes, and their processors ask for one of the largest, which is slow on a CPU.
MAX_DEFAULT_IMGSZ = 800
USUAL_ASPECT = 4 / 3


class Preprocessing(NamedTuple):
    framing: Framing
    mean: tuple[float, ...]  # of RGB from 0 to 1
    std: tuple[float, ...]
    canvas: tuple[int, int] | None  # the shape to which the picture is padded; boxes are then shares of that
    pads_first: bool  # with black, before it normalises; or else with zeros, afterwards


def by_channel(value: Any) -> tuple[float, ...]:
    return tuple(map(float, value)) if isinstance(value, list | tuple) else (float(value),) * 3


def whole_cells(side: float) -> int:
    return max(round(side / STRIDE), 2) * STRIDE


def read_preprocessing(processor: Any, pads_first: bool) -> Preprocessing:
    size = processor.size
    padded = (size if pads_first else processor.pad_size) if processor.do_pad else None
    # do_rescale is off where the training code scaled to 0..1 itself.
    scale = processor.rescale_factor * 255 if processor.do_rescale else 1
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    mean, std = (tuple(value / scale for value in by_channel(values)) for values in (mean, std))

    canvas = None
    if padded:
        canvas = (padded.width, padded.height)
        grey = 0 if pads_first else round(255 * sum(mean) / 3)
        framing = Framing(canvas, "letterbox", grey=grey, centred=False)
    elif size.height:
        framing = Framing((size.width, size.height), "stretch")
    elif size.max_height:
        framing = Framing((whole_cells(max(size.max_width, size.max_height)),) * 2)
    else:
        longer = min(size.shortest_edge * USUAL_ASPECT, size.longest_edge or MAX_DEFAULT_IMGSZ, MAX_DEFAULT_IMGSZ)
        framing = Framing((whole_cells(longer),) * 2)
    return Preprocessing(framing, mean, std, canvas, pads_first)
