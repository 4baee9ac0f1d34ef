"""Whole-video speed with the output saved, beside Ultralytics' YOLO26n, taking turns.

    python -m venv /tmp/peer && /tmp/peer/bin/pip install ultralytics
    python benchmarks/against_ultralytics.py /tmp/peer/bin/python people.mp4 bird-720p.mp4

Ours is the whole command, from start to exit. The peer's is its prediction loop alone, without its start-up.
Its weights are random, so it has no boxes to draw. Both favour the peer.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import av
from peer import run_peer

PEER = """
model = YOLO("yolo26n.yaml")
started = time.monotonic()
for _ in model.predict(sys.argv[1], save=True, stream=True, verbose=False, device="cpu", project=os.getcwd()):
    pass
print(time.monotonic() - started)
"""


def ours(*arguments: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        command = [sys.executable, "-m", "yolocli", "detect", "--device", "cpu", *map(str, arguments)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", help="a Python that has ultralytics")
    parser.add_argument("videos", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for model in ("fast", "standard"):
        ours("--sample", "--end", 0.1, "--model", model)  # fills the cache
    for video in arguments.videos:
        with av.open(video) as container:
            frames = sum(packet.size > 0 for packet in container.demux(video=0))
        rounds = [
            (ours(video, "--fast"), ours(video), run_peer(arguments.peer, PEER, video)) for _ in range(arguments.rounds)
        ]
        fast, standard, peer = (frames / median(seconds) for seconds in zip(*rounds, strict=True))
        print(
            f"{video.name}: YOLO26n {peer:.1f} FPS, fast {fast:.1f} ({fast / peer:.1f}x), "
            f"standard {standard:.1f} ({standard / peer:.1f}x)"
        )


if __name__ == "__main__":
    main()
