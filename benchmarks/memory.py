"""Peak memory of `yolo detect` on one minute and on ten minutes of 1080p video with sound. Needs FFmpeg and Linux.

python benchmarks/memory.py [--fast]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from yolocli.models.catalog import SAMPLE_CLIP


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", *map(str, arguments)], check=True)


def peak_megabytes(*arguments: object) -> float:
    command = [sys.executable, "-m", "yolocli", "detect", "--device", "cpu", *sys.argv[1:], *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit("yolo detect failed")
    return usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ffmpeg(
            "-i",
            SAMPLE_CLIP,
            "-f",
            "lavfi",
            "-i",
            "sine=d=5",
            "-s",
            "1920x1080",
            "-r",
            24,
            "-preset",
            "veryfast",
            folder / "5s.mp4",
        )
        peak_megabytes("--sample", "--end", 0.1, "--no-save")  # fills the cache
        for minutes in (1, 10):
            video, out = folder / f"{minutes}.mp4", folder / f"out-{minutes}.mp4"
            ffmpeg("-stream_loop", 12 * minutes - 1, "-i", folder / "5s.mp4", "-c", "copy", video)
            peak = peak_megabytes(video, "--track", "-o", out, "--records", out.with_suffix(".jsonl"))
            print(f"{minutes} minutes: {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
