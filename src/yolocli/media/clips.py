"""Clips of a video, as MP4 with sound. They are copied from its packets if a browser can play those."""

import math
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import av

from yolocli.geometry.detections import NOTHING
from yolocli.media.canvas import annotate, even
from yolocli.media.decoding import Decoder
from yolocli.media.demuxing import Demuxer
from yolocli.media.frame import Frame
from yolocli.media.mp4 import Mp4File
from yolocli.media.sound import Soundtrack
from yolocli.media.sources.source import Excerpt, Source
from yolocli.media.sources.video_file import VideoFile
from yolocli.media.timeline import FrameClock
from yolocli.media.writer import Mp4Writer

BROWSER_CODECS, BROWSER_FORMATS = ("h264", "vp9", "av1"), ("yuv420p", "yuvj420p")
WITHOUT_SHOW_TIMES = ("avi", "h264", "obu", "av1", "asf", "mpeg")  # containers that do not time every frame
SOUND_LAG = 2.0  # seconds by which sound may be stored after its picture
MAX_REORDERING = 1.0  # seconds by which a frame may be stored ahead of its time


class Span(NamedTuple):
    start: float
    end: float
    path: Path


class Clip(Protocol):
    def write(self, packet: av.Packet, time: float) -> None:
        """The first is a key frame, at or before the clip's start."""

    def close(self) -> None: ...


class CopiedClip:
    """The frames from the key frame up to the start are in the file, and its edit list hides them."""

    def __init__(self, track: av.VideoStream, tick: float, source: Source, span: Span) -> None:
        self.span, self.tick, self.file = span, tick, Mp4File(span.path, source.label)
        with self.file.guarded():
            self.track = self.file.container.add_stream_from_template(track, opaque=True)
            if track.codec_context.codec.canonical_name == "hevc":
                self.track.codec_context.codec_tag = "hvc1"  # Apple's players take no other
        self.sound = source.sound and Soundtrack(source.sound, source.label, span.start, self.file.container)
        self.decoding_stamp: int | None = None
        self.full = False

    def write(self, packet: av.Packet, time: float) -> None:
        stamp = round((time - self.span.start) / self.tick)
        if packet.pts is not None and packet.dts is not None:
            decoding_stamp = stamp - (packet.pts - packet.dts)
        else:  # Matroska has none for its first frames
            decoding_stamp = stamp - round(MAX_REORDERING / self.tick) if self.decoding_stamp is None else -(2**62)
        if self.decoding_stamp is not None:
            decoding_stamp = max(decoding_stamp, self.decoding_stamp + 1)
        self.full = self.full or self.span.start + decoding_stamp * self.tick >= self.span.end
        if self.full:
            return
        copy = av.Packet(bytes(packet))  # other clips take the same packet
        copy.stream, copy.time_base, copy.is_keyframe = self.track, packet.time_base, packet.is_keyframe
        copy.pts, copy.dts, copy.duration = max(stamp, decoding_stamp), decoding_stamp, packet.duration
        self.decoding_stamp = decoding_stamp
        with self.file.guarded():
            self.file.container.mux_one(copy)
            if self.sound:
                self.sound.advance(min(time, self.span.end))

    def close(self, end: float = math.inf) -> None:
        """A live clip's `end` is known only now."""
        with closing(self.file), self.file.guarded():
            if self.sound:
                self.sound.finish(min(end, self.span.end))


class EncodedClip:
    def __init__(self, video: VideoFile, span: Span) -> None:
        self.video, self.path, self.excerpt = video, span.path, Excerpt(span.start, span.end)
        self.decoder, self.clock = Decoder(video.demuxer, video.decoder.threads, own_codec=True), FrameClock()
        self.writer: Mp4Writer | None = None
        self.size: tuple[int, int] | None = None

    def write(self, packet: av.Packet, time: float) -> None:
        if self.clock.latest == -math.inf and not self.clock.end:
            self.clock.end = time  # for frames that have none of their own
        if not self.excerpt.has_ended(self.clock.latest):
            self.encode(self.decoder.decode(packet))

    def encode(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            frame.time = self.clock.place(frame.time, frame.duration)
            if self.excerpt.has_begun(frame.time) and not self.excerpt.has_ended(frame.time):
                self.size = self.size or even(frame.size)
                canvas = annotate(frame, NOTHING, self.size)
                self.writer = self.writer or Mp4Writer(self.path, self.video, frame, canvas, self.excerpt)
                self.writer.write(frame, canvas)

    def close(self) -> None:
        try:
            self.encode(self.decoder.decode(None))
        finally:
            if self.writer:
                self.writer.close()


def plays_in_browsers(demuxer: Demuxer) -> bool:
    codec = demuxer.track.codec_context
    timed = demuxer.container.format.name not in WITHOUT_SHOW_TIMES
    return timed and codec.codec.canonical_name in BROWSER_CODECS and codec.pix_fmt in BROWSER_FORMATS


def feed_clips(demuxer: Demuxer, spans: Sequence[Span], open_clip: Callable[[Span], Clip]) -> None:
    """Read the video once, up to the last span, and give each clip its packets."""
    waiting = deque(sorted(spans))
    since_key_frame: list[tuple[av.Packet, float]] = []
    begun: dict[Span, Clip] = {}
    try:
        for packet, stated in demuxer.packets():
            time = demuxer.clock.end - demuxer.duration_of(packet.duration) if math.isnan(stated) else stated
            if packet.is_keyframe and not (waiting and waiting[0].start < time):
                since_key_frame = []
            while waiting and waiting[0].start <= time and (since_key_frame or packet.is_keyframe):
                span = waiting.popleft()
                begun[span] = clip = open_clip(span)
                for earlier in since_key_frame:
                    clip.write(*earlier)
            if packet.is_keyframe:
                since_key_frame = []
            if waiting and (since_key_frame or packet.is_keyframe):
                since_key_frame.append((packet, time))
            for span in list(begun):
                begun[span].write(packet, time)
                if time > span.end + SOUND_LAG:
                    begun.pop(span).close()
            if not waiting and not begun:
                break
    finally:
        with ExitStack() as stack:
            for clip in begun.values():
                stack.callback(clip.close)


def cut_clips(address: str, spans: Sequence[Span]) -> None:
    """A clip that the video has no frames for is left empty."""
    with closing(VideoFile(Demuxer(address))) as video:
        if plays_in_browsers(video.demuxer):
            feed_clips(video.demuxer, spans, partial(CopiedClip, video.demuxer.track, video.demuxer.tick, video))
            return
        # Overlapping spans are encoded once, and then copied from that.
        with tempfile.TemporaryDirectory() as folder:
            groups = overlapping(spans)
            joined = {
                Span(group[0].start, max(span.end for span in group), Path(folder, f"{number}.mp4")): group
                for number, group in enumerate(groups)
            }
            feed_clips(video.demuxer, list(joined), partial(EncodedClip, video))
            for whole, group in joined.items():
                if whole.path.exists():
                    shifted = [Span(start - whole.start, end - whole.start, path) for start, end, path in group]
                    cut_clips(str(whole.path), shifted)


def overlapping(spans: Sequence[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    end = -math.inf
    for span in sorted(spans):
        if span.start > end:
            groups.append([])
        groups[-1].append(span)
        end = max(end, span.end)
    return groups
