"""`yolo watch` on cameras from a real mediamtx on loopback. Needs FFmpeg, mediamtx and Linux.

    python benchmarks/watch.py people.mp4 load /tmp/peer/bin/python
    python benchmarks/watch.py people.mp4 soak [MINUTES]

The cameras send 720p at 15 FPS and 2 Mbit/s, with sensor noise, made from Intel's people.mp4: busy ones a visit every
20 s, and quiet ones its empty room. The server and the senders run on the same cores, and their time is not counted.

load: CPU time, memory and lag with `standard` at five detections a second, beside Ultralytics' YOLO26n on the same
streams at the same rate. The peer gets as many cameras as it can keep up with; see peer.py for its set-up.
soak: memory, threads and open files, with two busy cameras, of which one is cut off every 36 seconds.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from cameras import publish, start, start_server
from memory import ffmpeg
from peer import IMPORTS, OFFLINE

from yolocli import Detector

CLIPS = {"busy": (70, 20), "quiet": (0, 4)}  # start and length in people.mp4
WARM_UP, SECONDS, PEER_CAMERAS = 8, 25, 2
PEER = """
model, count, due = YOLO("yolo26n.yaml"), 0, 0
for _ in model.predict(sys.argv[1], stream=True, vid_stride=3, verbose=False, device="cpu"):
    print(flush=True)
    count += 1
    if count % int(sys.argv[2]) == 0:  # by itself it takes frames as fast as they come
        time.sleep(max(due - time.monotonic(), 0))
        due = max(due, time.monotonic() - 0.2) + 0.2
"""


class Usage(NamedTuple):
    cpu_seconds: float
    megabytes: float
    threads: int
    files: int


def usage(pid: int) -> Usage:
    stat, status = (Path(f"/proc/{pid}/{name}").read_text() for name in ("stat", "status"))
    ticks = sum(map(int, stat.rpartition(")")[2].split()[11:13]))
    kilobytes, threads = (int(re.findall(rf"{name}:\s*(\d+)", status)[0]) for name in ("VmRSS", "Threads"))
    files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return Usage(ticks / os.sysconf("SC_CLK_TCK"), kilobytes * 1.024 / 1000, threads, files)


def make_clip(video: Path, folder: Path, kind: str) -> Path:
    (begin, length), path = CLIPS[kind], folder / f"{kind}.mp4"
    source = ("-ss", begin, "-t", length, "-i", video, "-f", "lavfi", "-i", f"sine=r=16000:d={length}")
    coding = ("-preset", "veryfast", "-bf", 0, "-g", 30, "-b:v", "2M")
    ffmpeg(*source, "-vf", "scale=1280:720,fps=15,noise=alls=4:allf=t", *coding, path)
    return path


def start_watching(stack: ExitStack, folder: Path, urls: list[str], *options: str) -> subprocess.Popen:
    command = (sys.executable, "-m", "yolocli", "watch", *urls, "--classes", "person", "--device", "cpu", *options)
    return start(stack, *command, "-o", tempfile.mkdtemp(dir=folder), stderr=(folder / "log").open("w"))


def summary(process: subprocess.Popen, folder: Path) -> str:
    process.send_signal(signal.SIGTERM)
    process.wait()
    return " | ".join(re.findall(r"^(?:Frames|Latency|Events) +(.*)", (folder / "log").read_text(), re.MULTILINE))


def share_of_a_core(process: subprocess.Popen) -> tuple[float, float]:
    """And the memory at the end."""
    before = usage(process.pid)
    time.sleep(SECONDS)
    after = usage(process.pid)
    return (after.cpu_seconds - before.cpu_seconds) / SECONDS, after.megabytes


def frames_done(output: Path) -> int:
    """The peer prints an empty line for each, among its warnings."""
    return output.read_text().splitlines().count("")


def load(stack: ExitStack, folder: Path, server: str, peer: Path) -> None:
    """Each sender has several viewers, since senders would take the cores. Every viewer decodes by itself."""
    for kind in CLIPS:
        publish(stack, folder / f"{kind}.mp4", f"{server}/{kind}")
    time.sleep(2)
    for kind, count, options in (("busy", 8, ("--no-skip",)), ("busy", 8, ()), ("quiet", 24, ())):
        process = start_watching(stack, folder, [f"{server}/{kind}"] * count, *options)
        time.sleep(WARM_UP)
        share, megabytes = share_of_a_core(process)
        print(f"{count} {kind} {' '.join(options)}: {share / count:.1%} of a core each, {megabytes:.0f} MB")
        print(f"  {summary(process, folder)}", flush=True)

    (folder / "cameras.streams").write_text(f"{server}/busy\n" * PEER_CAMERAS)
    environment = (
        os.environ | OFFLINE | {"YOLO_CONFIG_DIR": str(folder), "OPENCV_FFMPEG_CAPTURE_OPTIONS": "rtsp_transport;tcp"}
    )
    with (folder / "frames").open("w") as frames:
        process = start(
            stack,
            peer,
            "-c",
            IMPORTS + PEER,
            "cameras.streams",
            PEER_CAMERAS,
            cwd=folder,
            env=environment,
            stdout=frames,
        )
    time.sleep(3 * WARM_UP)
    before = frames_done(folder / "frames")
    share, megabytes = share_of_a_core(process)
    rate = (frames_done(folder / "frames") - before) / SECONDS / PEER_CAMERAS
    print(f"Ultralytics at {rate:.1f} FPS: {share / PEER_CAMERAS:.1%} of a core each, {megabytes:.0f} MB")


def soak(stack: ExitStack, folder: Path, server: str, minutes: int) -> None:
    urls = [f"{server}/steady", f"{server}/cut"]
    publish(stack, folder / "busy.mp4", urls[0])
    process, began = start_watching(stack, folder, urls, "--keep", "50MB", "--on-event", "true"), time.monotonic()
    for cut in range(1, minutes * 60 // 36 + 1):
        sender = publish(stack, folder / "busy.mp4", urls[1])
        time.sleep(max(began + 36 * cut - 2 - time.monotonic(), 0))
        if cut % 10 == 0:
            _, megabytes, threads, files = usage(process.pid)
            print(f"{cut * 36 // 60:3} min: {megabytes:.0f} MB, {threads} threads, {files} files", flush=True)
        sender.kill()
        time.sleep(2)
    print(f"{(folder / 'log').read_text().count('Reconnected')} reconnections | {summary(process, folder)}")


def main() -> None:
    Detector(device="cpu")  # fills the cache
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        for kind in CLIPS:
            make_clip(Path(sys.argv[1]), folder, kind)
        server = start_server(stack, folder)
        if sys.argv[2] == "load":
            load(stack, folder, server, Path(sys.argv[3]).absolute())
        else:
            soak(stack, folder, server, int(sys.argv[3]) if sys.argv[3:] else 60)


if __name__ == "__main__":
    main()
