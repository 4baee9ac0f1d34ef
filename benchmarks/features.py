"""Each job with `fast`, through the command and through Python, on an input and on ten times as much of it.

    python benchmarks/features.py street.mp4 data/coco --heic photo.heic --peer /tmp/peer/bin/python [--only=JOB,JOB]

Needs FFmpeg and Linux. The small input is 120 frames of the video at 720p, or at 1080p in HDR, two copies of the HEIC
picture, or 60 of the data set's training pictures. All times are from a process's start to its exit, except the
peer's: that is YOLO26n's loop alone on the small input. It finds nothing, so it has nothing to track, count or blur.
"""

import argparse
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from peer import Cost, our_cost, peer_cost, run

FRAMES, PHOTOS, LABELLED = 120, 2, 60
SDR = ("-vf", "scale=1280:720", "-preset", "veryfast", "-g", 60)
HDR = ("-vf", "scale=1920:1080", "-pix_fmt", "yuv420p10le", "-c:v", "libx265", "-preset", "ultrafast")
HLG = ("-color_primaries", "bt2020", "-color_trc", "arib-std-b67", "-colorspace", "bt2020nc")
PRELUDE = """
import sys
from pathlib import Path
from yolocli import *
source, detector = Path(sys.argv[1]), Detector("fast", device="cpu", tile=sys.argv[2] == "--tile")

def save(results):
    with VideoWriter("out.mp4") as writer:
        for result in results:
            writer.write(result)
"""
COUNT = """
counter = ObjectCounter([Line("middle", "50%", "100%", "50%", 0)])
for result in detector.stream(source, track=True):
    counter.update(result.detections, result.time)
"""


class Job(NamedTuple):
    input: str
    command: str
    program: str | None  # the same in Python
    peer_saves: bool | None  # None where the peer has nothing alike


JOBS = {
    "detect": Job("video", "detect", "save(detector.stream(source))", True),
    "--track": Job("video", "detect --track", "save(detector.stream(source, track=True))", True),
    "--blur": Job("video", "detect --blur person,car", "save(detector.stream(source, blur=['person', 'car']))", True),
    "--tile": Job("video", "detect --tile", "save(detector.stream(source))", True),
    "count": Job("video", "count --line middle=50%,100%,50%,0", COUNT, False),
    "find": Job("video", "find --classes person,car", "list(detector.find(source))", False),
    "label": Job("video", "label --every 0.2s -o data", None, None),
    "HDR": Job("hdr", "detect", "save(detector.stream(source))", True),
    "HEIC": Job("heic", "detect --no-save", "detector.batch(sorted(source.iterdir()))", False),
    "eval": Job("data", "eval --rule coco --split all", None, None),
}


def make_input(kind: str, times: int, given: argparse.Namespace, folder: Path) -> tuple[Path, int]:
    """With its number of frames."""
    path = folder / f"{kind}-{times}"
    if kind in ("video", "hdr"):
        path, once, ffmpeg = path.with_suffix(".mp4"), folder / f"{kind}.mp4", ("ffmpeg", "-nostdin", "-y")
        if not once.exists():
            run(*ffmpeg, "-i", given.video, "-frames", FRAMES, "-an", *(SDR if kind == "video" else HDR + HLG), once)
        run(*ffmpeg, "-stream_loop", times - 1, "-i", once, "-c", "copy", path)
        return path, FRAMES * times
    path.mkdir()
    if kind == "heic":
        for number in range(PHOTOS * times):
            shutil.copy(given.heic, path / f"{number}.heic")
        return path, PHOTOS * times
    (path / "data.yaml").write_text((given.data / "data.yaml").read_text().replace("images/train", "."))
    for picture in sorted((given.data / "images/train").iterdir())[: LABELLED * times]:
        shutil.copy(picture, path)
        shutil.copy(given.data / "labels/train" / f"{picture.stem}.txt", path)
    return path, LABELLED * times


def through_python(name: str, source: Path) -> Cost:
    return run(sys.executable, "-c", PRELUDE + JOBS[name].program, source, name)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    absolute = lambda name: Path(name).absolute()  # noqa: E731
    parser.add_argument("video", type=absolute)
    parser.add_argument("data", type=absolute, help="in the YOLO layout, with images/train and labels/train")
    parser.add_argument("--heic", type=absolute, required=True)
    parser.add_argument("--peer", type=absolute, help="a Python that has ultralytics")
    parser.add_argument("--only", type=lambda names: names.split(","), default=JOBS, metavar="JOB,JOB")
    given = parser.parse_args()
    our_cost("detect", "--sample", "--fast", "--end", 0.1)  # fills the cache
    with tempfile.TemporaryDirectory() as folder:
        inputs = {
            kind: [make_input(kind, times, given, Path(folder)) for times in (1, 10)]
            for kind in {JOBS[name].input for name in given.only}
        }
        for name in given.only:
            job = JOBS[name]
            (small, few), (large, many) = inputs[job.input]
            ways = {"command": partial(our_cost, *job.command.split(), "--fast", "--device", "cpu")}
            if job.program:
                ways["Python"] = partial(through_python, name)
            for way, measure in ways.items():
                one, ten = measure(small), measure(large)
                times = f"{one.seconds:5.2f} s {ten.seconds:6.2f} s {many / ten.seconds:6.1f} FPS"
                memory = f"{one.peak_megabytes:4.0f} MB {ten.peak_megabytes:4.0f} MB"
                print(f"{name:8} {way:8} {times}  {memory}  CPU {one.cpu_seconds:5.2f} s {ten.cpu_seconds:6.2f} s")
            if given.peer and job.peer_saves is not None:
                seconds = peer_cost(given.peer, small, save=job.peer_saves).seconds
                print(f"{name:8} YOLO26n  {seconds:5.2f} s {'':8} {few / seconds:6.1f} FPS", flush=True)


if __name__ == "__main__":
    main()
