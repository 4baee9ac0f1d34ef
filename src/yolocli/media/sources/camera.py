"""A camera on this machine, through OpenCV."""

import itertools
import logging
import os
import sys
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from yolocli.base.errors import YoloError
from yolocli.media.frame import Frame
from yolocli.media.sources.source import Source

# Windows' default, Media Foundation, takes seconds to open a camera and ignores the request for MJPG.
BACKEND = {"linux": cv2.CAP_V4L2, "win32": cv2.CAP_DSHOW}.get(sys.platform, cv2.CAP_ANY)
DEVICES, DEVICE_NAMES = Path("/dev"), Path("/sys/class/video4linux")
READ_PATIENCE = 3.0  # seconds of failed reads, after which a camera counts as busy or gone
# On its first use, macOS asks the user for permission, and OpenCV fails without waiting for the answer.
PERMISSION_PATIENCE = 20.0 if sys.platform == "darwin" else 0.0
READ_PAUSE, OPEN_PAUSE = 0.02, 2.0  # seconds between tries

log = logging.getLogger("yolocli")


def list_cameras() -> dict[int, str]:
    if sys.platform == "linux":
        # A camera has several nodes. The one with index 0 gives pictures, and the others metadata.
        nodes = [node for node in DEVICE_NAMES.glob("video*") if (node / "index").read_text().strip() == "0"]
        return dict(sorted((int(node.name[5:]), (node / "name").read_text().strip()) for node in nodes))
    return {index: "camera" for index in range(8) if cv2.VideoCapture(index, BACKEND).isOpened()}


def why_unavailable(device: int | str) -> YoloError:
    """OpenCV says only that it failed."""
    if sys.platform != "linux":
        return YoloError(
            f"Camera {device} is missing, busy or not allowed. See `yolo webcam --list`, close other programs "
            "that use it, and allow this terminal to use the camera in the system's privacy settings."
        )
    node = DEVICES / f"video{device}" if isinstance(device, int) else Path(device)
    if not node.exists():
        return YoloError(f"There is no camera at {node}. Plug one in, or choose from `yolo webcam --list`.")
    if not os.access(node, os.R_OK | os.W_OK):
        return YoloError(f"You may not use the camera at {node}. Join the video group, then log in again.")
    return YoloError(f"The camera at {node} is busy or gives no pictures. Close the program that is using it.")


def open_device(device: int | str) -> cv2.VideoCapture:
    deadline = time.monotonic() + PERMISSION_PATIENCE
    for attempt in itertools.count():
        handle = cv2.VideoCapture(device, BACKEND)
        if handle.isOpened():
            return handle
        handle.release()
        if time.monotonic() >= deadline:
            break
        if not attempt:
            log.warning("Waiting %g s for camera %s. If macOS asks, allow its use.", PERMISSION_PATIENCE, device)
        time.sleep(OPEN_PAUSE)
    raise why_unavailable(device)


class CameraMode(NamedTuple):
    """What a camera is asked for."""

    size: tuple[int, int] = (1280, 720)
    fps: float = 30


class Camera(Source):
    live = True

    def __init__(self, device: int | str, wanted: CameraMode) -> None:
        size, fps = wanted
        self.label = f"camera {device}"
        self.handle, self.interrupted = open_device(device), threading.Event()
        # Raw video is slow over USB. V4L2 offers sizes and rates by the format, so that comes first. DirectShow
        # forgets it when they change, so it also comes last.
        mjpg = (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        mode = ((cv2.CAP_PROP_FRAME_WIDTH, size[0]), (cv2.CAP_PROP_FRAME_HEIGHT, size[1]), (cv2.CAP_PROP_FPS, fps))
        for setting in (mjpg, *mode, mjpg):
            self.handle.set(*setting)
        pixels = self.read()  # a busy camera opens, and fails only here
        if pixels is None:
            self.handle.release()
            raise why_unavailable(device)
        self.rate = max(self.handle.get(cv2.CAP_PROP_FPS), 0) or None
        code = (int(self.handle.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF).to_bytes(4, "little")
        format = code.decode() if code.isalnum() else "an unnamed format"
        height, width = pixels.shape[:2]
        log.info("Camera %s gives %dx%d at %g FPS in %s.", device, width, height, self.rate or 0, format)

    def read(self) -> np.ndarray | None:
        """The next picture. Reads fail or come empty while a camera starts, and where USB damaged a frame."""
        deadline = None
        while True:
            with suppress(cv2.error):  # a damaged MJPG frame can raise
                works, pixels = self.handle.read()
                if works and pixels is not None and pixels.size:
                    return pixels
            deadline = deadline or time.monotonic() + READ_PATIENCE  # the failed read itself may have taken longer
            if time.monotonic() >= deadline or self.interrupted.wait(READ_PAUSE):
                return None

    def __iter__(self) -> Generator[Frame]:
        began = None
        for index in itertools.count():
            pixels = self.read()
            if self.interrupted.is_set():
                return
            if pixels is None:
                raise YoloError(f"The {self.label} stopped giving pictures. Check its cable and start again.")
            frame = Frame(Frame.wrap(pixels, bgr=True), index, duration=1 / (self.rate or 30))
            began = began or frame.arrived
            frame.time = frame.arrived - began
            yield frame

    def interrupt(self) -> None:
        self.interrupted.set()

    def close(self) -> None:
        self.handle.release()
