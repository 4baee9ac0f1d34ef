"""A camera that is watched for weeks: it is opened again for as long as it takes, and keeps its last seconds."""

import logging
import math
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from time import monotonic

import av

from yolocli.base.addresses import public_name
from yolocli.base.errors import YoloError
from yolocli.media.demuxing import Demuxer
from yolocli.media.frame import Frame
from yolocli.media.packet_ring import LiveEncoder, PacketRing, Stored, VideoFormat
from yolocli.media.sources.opening import open_source
from yolocli.media.sources.source import Source
from yolocli.media.sources.stream import FIRST_RETRY, LAST_RETRY, Stream

COPIED_CODECS = ("h264", "hevc", "av1", "vp9")  # MP4 holds these, and players play them

log = logging.getLogger("yolocli")


class Unattended(Source):
    """Making it opens nothing. Its times run on through every outage."""

    live = True

    def __init__(self, name: str, address: str | int, kept_seconds: float) -> None:
        self.label, self.address, self.ring = name, address, PacketRing(kept_seconds)
        self.began, self.stopped = monotonic(), threading.Event()
        self.opened: Source | None = None
        self.last_frame: float | None = None  # when it came
        self.problem: str | None = None  # why it could not be opened, or read, the last time
        self.connection: tuple[Demuxer, VideoFormat | None] | None = None  # the format, if its packets are copied
        self.has_key_frame = False  # whether this connection has sent one

    def __iter__(self) -> Generator[Frame]:
        wait = FIRST_RETRY
        while not self.stopped.is_set():
            try:
                with closing(source := open_source(self.address)):
                    if not source.live:
                        break
                    for frame in self.frames(source):
                        self.last_frame, self.problem, wait = frame.arrived, None, FIRST_RETRY
                        yield frame
            except (YoloError, av.FFmpegError) as error:
                problem = str(error) if isinstance(error, YoloError) else f"{error.strerror}."
                if problem != self.problem:
                    log.warning("%s: %s It is tried again until it works.", self.label, problem)
                self.problem = problem
            self.stopped.wait(wait)
            wait = min(2 * wait, LAST_RETRY)
        if not self.stopped.is_set():
            raise YoloError(f"{public_name(self.address)} is not live, so it cannot be watched. Use `yolo find`.")

    def frames(self, source: Source) -> Iterator[Frame]:
        self.opened, self.sound, self.rate, self.connection = source, source.sound, source.rate, None
        if isinstance(source, Stream):
            source.label, source.began, source.on_packet = self.label, self.began, self.keep
        encoder = None
        for frame in () if self.stopped.is_set() else source:
            if not isinstance(source, Stream):
                frame.time = frame.arrived - self.began
            if not (self.connection and self.connection[1]):
                encoder = encoder or LiveEncoder(frame)
                for stored in encoder.encode(frame):
                    self.ring.put(stored)
            yield frame

    def keep(self, demuxer: Demuxer, packet: av.Packet, time: float) -> None:
        if not self.connection or self.connection[0] is not demuxer:
            copied = demuxer.track.codec_context.codec.canonical_name in COPIED_CODECS
            self.connection = demuxer, VideoFormat(demuxer.track) if copied else None
            self.has_key_frame = False
        self.has_key_frame |= packet.is_keyframe  # the frames before it would be decoded from the last connection's
        if self.has_key_frame and (format := self.connection[1]):
            self.ring.put(Stored(packet, monotonic() - self.began if math.isnan(time) else time, format))

    def interrupt(self) -> None:
        self.stopped.set()
        if self.opened:
            self.opened.interrupt()
