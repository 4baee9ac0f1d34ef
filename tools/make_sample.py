"""Make src/yolocli/sample.mp4 from two photographs that come with scikit-image.

    pip install scikit-image && python tools/make_sample.py

The astronaut is Eileen Collins, photographed by NASA (public domain). The cat is by Stefan van der Walt (CC0).
"""

import av
import cv2
import numpy as np
from skimage import data

from yolocli.models.catalog import SAMPLE_CLIP

WIDTH, HEIGHT, FPS, SECONDS = 768, 432, 30, 5


def view(photo: np.ndarray, width: int, zoom: float, pan: float) -> np.ndarray:
    """A window on the photograph. `pan` runs from 0 at its left edge to 1 at its right."""
    scale = zoom * max(width / photo.shape[1], HEIGHT / photo.shape[0])
    left, top = pan * (photo.shape[1] * scale - width), 0.2 * (photo.shape[0] * scale - HEIGHT)
    matrix = np.array([[scale, 0, -left], [0, scale, -top]])
    return cv2.warpAffine(photo, matrix, (width, HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def main() -> None:
    astronaut, cat = data.astronaut(), data.chelsea()
    with av.open(SAMPLE_CLIP, "w", container_options={"movflags": "faststart"}) as clip:
        track = clip.add_stream("libx264", FPS, {"crf": "25"}, width=WIDTH, height=HEIGHT)
        for phase in np.linspace(0, 2 * np.pi, FPS * SECONDS, endpoint=False):
            sway = (1 - np.cos(phase)) / 2
            border = round(340 + 40 * sway)
            left = view(astronaut, border, 1 + 0.1 * sway, 0.15 + 0.2 * sway)
            right = view(cat, WIDTH - border, 1.0, 0.45 + 0.15 * sway)
            clip.mux(track.encode(av.VideoFrame.from_ndarray(np.hstack((left, right)), "rgb24")))
        clip.mux(track.encode(None))


if __name__ == "__main__":
    main()
