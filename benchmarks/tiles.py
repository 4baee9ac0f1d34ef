"""Small objects in 1080p: the default, --imgsz 1920 and --tile, on a mosaic of a clip with labelled people.

    python benchmarks/tiles.py ../shared/tracking/pets-a.mp4

The labels are beside the clip, in MOTChallenge's format. Each mosaic is twelve of its frames at 480x360, where the
people of PETS are about 50 pixels tall.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from yolocli import Detections, Detector
from yolocli.geometry.boxes import area, intersection, iou

COLUMNS, ROWS, CELL = 4, 3, (480, 360)
SETTINGS = {"default": {}, "--imgsz 1920": {"imgsz": 1920}, "--tile": {"tile": True}}


class Labelled(NamedTuple):
    picture: np.ndarray
    boxes: np.ndarray
    counts: np.ndarray  # false for a box that counts neither way


def mosaics(video: Path, count: int) -> list[Labelled]:
    """No frame is used twice, if the clip is long enough."""
    labels = np.loadtxt(video.with_suffix(".txt"), delimiter=",")
    with av.open(video) as container:
        frames = []
        for frame in container.decode(video=0):
            frames.append(cv2.resize(frame.to_ndarray(format="rgb24"), CELL, interpolation=cv2.INTER_AREA))
    scale = np.tile(np.divide(CELL, (frame.width, frame.height)), 2)
    made = []
    for numbers in np.linspace(0, len(frames) - 1, count * COLUMNS * ROWS).astype(int).reshape(-1, count).T:
        picture, boxes, counts = np.empty((ROWS * CELL[1], COLUMNS * CELL[0], 3), np.uint8), [], []
        for cell, number in enumerate(numbers):
            x, y = cell % COLUMNS * CELL[0], cell // COLUMNS * CELL[1]
            picture[y : y + CELL[1], x : x + CELL[0]] = frames[number]
            rows = labels[labels[:, 0] == number + 1]
            corners = np.hstack((rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]))
            boxes.append((corners * scale).clip(0, CELL * 2) + np.array((x, y, x, y)))
            counts.append(rows[:, 6] > 0)
        made.append(Labelled(picture, np.vstack(boxes), np.hstack(counts)))
    return made


def judge(found: Detections, truth: Labelled) -> Counter[str]:
    """Best first, a box takes the free object that it overlaps most, at IoU 0.5.

    One that gets none is a double if it lies mostly within an object that another box took, and else false.
    """
    free, verdicts, left_over = np.ones(len(truth.boxes), bool), Counter(objects=int(truth.counts.sum())), []
    for box in found.boxes:
        overlaps = iou(box, truth.boxes) * free
        if overlaps.max(initial=0) >= 0.5:
            free[overlaps.argmax()] = False
            verdicts["right"] += int(truth.counts[overlaps.argmax()])
        else:
            left_over.append(box)
    for box in left_over:
        within = intersection(box, truth.boxes) > 0.5 * area(box)
        if (within & ~free).any():
            verdicts["double"] += 1
        elif not (within & ~truth.counts).any():
            verdicts["false"] += 1
    return verdicts


def describe(verdicts: Counter[str]) -> str:
    right, boxes = verdicts["right"], verdicts["right"] + verdicts["double"] + verdicts["false"]
    return (
        f"recall {right / verdicts['objects']:6.1%} of {verdicts['objects']}  "
        f"precision {right / max(boxes, 1):6.1%}  doubles {verdicts['double']:3}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--model", default="standard")
    parser.add_argument("--frames", type=int, default=24, help="how many mosaics")
    arguments = parser.parse_args()
    truths = mosaics(arguments.video, arguments.frames)
    pictures = [truth.picture for truth in truths]
    for name, settings in SETTINGS.items():
        detector = Detector(arguments.model, classes=["person"], **settings)
        list(detector.stream(pictures[:1]))  # prepares the network
        started = time.perf_counter()
        found = [result.detections for result in detector.stream(pictures)]
        fps = len(pictures) / (time.perf_counter() - started)
        print(
            f"{name:13} {describe(sum(map(judge, found, truths, strict=True), Counter()))}  {fps:.1f} FPS", flush=True
        )


if __name__ == "__main__":
    main()
