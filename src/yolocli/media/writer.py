"""H.264 in MP4 that plays in a browser, even if the process is killed while writing it."""

from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path

import av
from av.video.frame import PictureType

from yolocli.base.errors import YoloError
from yolocli.base.machine import codec_threads
from yolocli.base.threads import BackgroundWorker
from yolocli.media.canvas import COLOUR_TAGS
from yolocli.media.frame import Frame, timed
from yolocli.media.mp4 import Mp4File
from yolocli.media.sound import Soundtrack
from yolocli.media.sources.source import Excerpt, Source

TICKS = 90_000  # a second; whole at all the usual frame rates
TICK = Fraction(1, TICKS)
KEY_FRAME_EVERY = 2 * TICKS  # a player can seek to every other second
MAX_FRAME_TICKS = 6 * 3600 * TICKS  # MP4 counts a frame's duration in 31 bits
X264 = {"preset": "ultrafast", "crf": "25"}  # the next preset takes longer than the fast model does


class Mp4Writer:
    """Made from the first frame and its canvas, which settle size, pixel aspect and colour."""

    def __init__(
        self, path: Path, source: Source, frame: Frame, canvas: av.VideoFrame, excerpt: Excerpt | None = None
    ) -> None:
        self.path, self.source = path, source
        excerpt = excerpt or source.excerpt
        # An excerpt starts with its first frame, so that the picture is there from the start.
        self.origin = 0.0 if not excerpt.start and source.begins_with(frame) else frame.time
        self.file = Mp4File(path, source.label)
        self.container = self.file.container
        rate = Fraction(source.rate or 30).limit_denominator(1001) / excerpt.stride
        self.track = self.container.add_stream("libx264", rate, X264, width=canvas.width, height=canvas.height)
        codec = self.track.codec_context
        self.track.time_base = codec.time_base = TICK
        codec.sample_aspect_ratio = frame.pixel_aspect
        codec.gop_size = 2**30  # key frames go by time, since a stream's rate may be unknown, or change
        codec.thread_type, codec.thread_count = "FRAME", codec_threads(source.files_at_once)
        for tag in COLOUR_TAGS:
            setattr(codec, tag, getattr(canvas, tag))
        self.sound = Soundtrack(source.sound, source.label, self.origin, self.container) if source.sound else None
        self.sound_ends = excerpt.end
        self.previous: av.VideoFrame | None = None
        self.next_key_frame = 0
        self.held: av.Packet | None = None  # a frame lasts until the next, so each is written one late
        self.ends, self.last_index = 0.0, frame.index
        self.encoding = BackgroundWorker("yolo-encoding")

    def mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            self.release(packet.pts or 0)
            self.held = packet

    def release(self, until: int) -> None:
        if self.held is not None:
            self.held.duration = max(until - (self.held.pts or 0), 1)
            self.container.mux(self.held)
            if self.sound:
                self.sound.advance(min(self.origin + until / TICKS, self.sound_ends))

    def write(self, frame: Frame, canvas: av.VideoFrame) -> None:
        """`encode`, in the background. An error comes with a later frame, or with `close`."""
        self.encoding.submit(lambda: self.encode(frame, canvas))

    def encode(self, frame: Frame, canvas: av.VideoFrame) -> None:
        pts = round((frame.time - self.origin) * TICKS)
        self.ends, self.last_index = frame.time + frame.duration, frame.index
        with self.file.guarded(), timed("encode", [frame]):
            while self.previous and pts - (shown := self.previous.pts or 0) > MAX_FRAME_TICKS:
                self.encode_at(self.previous, shown + MAX_FRAME_TICKS)
            self.encode_at(canvas, pts)

    def encode_at(self, canvas: av.VideoFrame, pts: int) -> None:
        canvas.pts, canvas.time_base, canvas.pict_type = pts, TICK, PictureType.NONE
        if pts >= self.next_key_frame:
            canvas.pict_type, self.next_key_frame = PictureType.I, pts + KEY_FRAME_EVERY
        self.previous = canvas
        self.mux(self.track.encode(canvas))

    def close(self) -> None:
        """If it raises, the file holds what plays, and is empty if nothing does."""
        try:
            self.encoding.close()
        finally:
            if not self.encoding.thread.is_alive():  # it is, if a second Ctrl-C broke off the wait
                self.close_file()

    def close_file(self) -> None:
        already_told = (YoloError,) if self.file.failed else ()
        with suppress(*already_told), closing(self.file), self.file.guarded():
            self.finish()

    def finish(self) -> None:
        """If a file's last frame was written, what follows that frame is kept too."""
        source_ends = self.source.end_after(self.last_index)
        if source_ends is not None:
            self.ends = source_ends  # with a stride, the last frame stands for those after it
        self.mux(self.track.encode(None))
        self.release(round((self.ends - self.origin) * TICKS))
        if self.sound:
            self.sound.finish(min(self.ends, self.sound_ends) if source_ends is None else self.sound_ends)
