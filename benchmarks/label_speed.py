"""`yolo label` beside FFmpeg only saving a frame a second, and beside YOLO26n on as many. Needs FFmpeg.

    python benchmarks/label_speed.py street.mp4 FOLDER /tmp/peer/bin/python

The footage is made in FOLDER: a minute of the video at 1080p and 30 FPS, slowly turning so that all its frames differ.
It has a key frame every second, as from a phone, or every ten. The peer's time is its loop alone.
"""

import sys
from pathlib import Path

from memory import ffmpeg
from peer import our_cost, peer_cost, run

RATE, SECONDS = 30, 60


def main() -> None:
    video, folder, peer = (Path(name).absolute() for name in sys.argv[1:])
    folder.mkdir(exist_ok=True)
    clips = {apart: folder / f"keys-{apart}.mp4" for apart in (1, 10)}
    for apart, clip in clips.items():
        if not clip.exists():
            filters = f"rotate=t/20,fps={RATE},scale=1920:1080:flags=fast_bilinear"
            coding = ("-preset", "ultrafast", "-coder", "cabac", "-bf", 2, "-b:v", "6M", "-g", apart * RATE)
            ffmpeg("-stream_loop", -1, "-i", video, "-t", SECONDS, "-an", "-vf", filters, *coding, clip)
    our_cost("label", clips[1], "--every", "10s", "--device", "cpu")  # fills the cache
    for apart, clip in clips.items():
        costs = {
            "yolo label": our_cost("label", clip, "--device", "cpu"),
            "FFmpeg": run("ffmpeg", "-nostdin", "-i", clip, "-vf", "fps=1", "%03d.jpg")[0],
            "YOLO26n": peer_cost(peer, clip, vid_stride=RATE, save_txt=True),
        }
        print(f"Key frames {apart} s apart:", ", ".join(f"{name} {cost.seconds:.1f} s" for name, cost in costs.items()))


if __name__ == "__main__":
    main()
