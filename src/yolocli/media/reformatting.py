"""FFmpeg's scaler, and the arrays that it may be given."""

import math
import threading

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from yolocli.base.errors import YoloError

OVER_READ = 256  # bytes; FFmpeg pads its own buffers by 64
_scalers = threading.local()


def padded_bytes(shape: tuple[int, ...]) -> np.ndarray:
    """An empty array that FFmpeg may be given: its vector code reads past the end of a picture."""
    length = math.prod(shape)
    return np.empty(length + OVER_READ, np.uint8)[:length].reshape(shape)


def plane_arrays(raw: av.VideoFrame, dtype: type = np.uint8) -> list[np.ndarray]:
    """Views of a planar frame's memory, without the padding of its rows."""
    return [np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width] for plane in raw.planes]


def reformat(raw: av.VideoFrame, purpose: str, size: tuple[int, int], format: str, **colour: int) -> av.VideoFrame:
    """Scale and convert. Setting a scaler up costs more than using it, so a thread keeps one per purpose."""
    scalers = vars(_scalers)
    if purpose not in scalers:
        scalers[purpose] = VideoReformatter()
    try:
        return scalers[purpose].reformat(raw, *size, format, threads=1, **colour)
    except av.FFmpegError as error:
        raise YoloError(
            f"FFmpeg cannot convert {raw.width} x {raw.height} pixels in {raw.format.name}: {error.strerror}. "
            "Save the source in another format."
        ) from None
