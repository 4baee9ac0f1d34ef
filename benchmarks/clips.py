"""Making the videos that benchmarks run on."""

from collections.abc import Iterable
from pathlib import Path

import av

SOURCE_FRAMES = 120


def count_frames(video: Path) -> int:
    with av.open(video) as container:
        return sum(packet.size > 0 for packet in container.demux(video=0))


def encode(frames: Iterable[av.VideoFrame], path: Path, size: tuple[int, int]) -> Path:
    """H.264 much as a camera writes it."""
    with av.open(path, "w") as container:
        track = container.add_stream("libx264", 30, {"preset": "veryfast", "g": "60"}, width=size[0], height=size[1])
        track.codec_context.thread_type = "AUTO"
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base, frame.pict_type = number, 1 / track.codec_context.framerate, 0
            container.mux(track.encode(frame))
        container.mux(track.encode(None))
    return path


def resized(video: Path, path: Path, height: int, frames: int) -> Path:
    """The start of the video at 16:9, repeated to about so many frames."""
    with av.open(video) as source:
        start = (frame for frame, _ in zip(source.decode(video=0), range(SOURCE_FRAMES), strict=False))
        once = encode(start, path.with_stem("once"), (height * 16 // 9, height))
    with av.open(path, "w") as container:
        with av.open(once) as source:
            track, length = container.add_stream_from_template(source.streams.video[0]), source.streams[0].duration
        for repeat in range(max(frames // SOURCE_FRAMES, 1)):
            with av.open(once) as source:
                for packet in source.demux():
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + repeat * length, packet.dts + repeat * length
                        packet.stream = track
                        container.mux(packet)
    return path
