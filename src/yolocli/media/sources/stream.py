"""A live network source."""

import itertools
import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from time import monotonic

import av

from yolocli.base.errors import YoloError
from yolocli.media.decoding import Decoder
from yolocli.media.demuxing import Demuxer
from yolocli.media.frame import Frame
from yolocli.media.sound_feed import SHORT_BACKLOG, SoundFeed
from yolocli.media.sources.source import Source
from yolocli.media.timeline import FrameClock

FIRST_RETRY, LAST_RETRY = 0.5, 8.0  # seconds; the wait doubles from one to the other
MAX_DRIFT = 2.0  # seconds between the sender's clock and ours
MAX_PLAYLIST_DRIFT = 60.0  # the same for a playlist, whose frames come a segment at a time
UNTIMED_FORMATS = ("mpjpeg", "mjpeg")  # FFmpeg makes up 25 FPS for these
REPORT_EVERY = 60.0  # seconds between warnings of frames that cannot be decoded
MAX_BEFORE_KEY_FRAME = 300  # frames

log = logging.getLogger("yolocli")


class Stream(Source):
    """RTSP, HLS, HTTP MJPEG or any other live address that FFmpeg opens. It reconnects until it is stopped.

    Times are the sender's, which are even, kept near our own clock, which spans the gaps between connections.
    """

    live = True

    def __init__(self, demuxer: Demuxer, sound: bool = True) -> None:
        self.demuxer, self.stopped = demuxer, threading.Event()
        self.label, self.rate = demuxer.label, demuxer.rate
        if sound:
            self.sound = SoundFeed(SHORT_BACKLOG)
            demuxer.send_sound_to(self.sound)
        self.began = math.nan  # when time 0 was, on our clock
        self.shift = math.nan  # from stamps to times, on the previous connection
        self.key_frames: deque[tuple[float, int]] = deque(maxlen=200)  # the latest ones' stamps and sizes
        self.pace = math.nan  # when time 0 is due on our clock, for a playlist
        self.clock, self.indices = FrameClock(), itertools.count()
        self.next_report = 0.0
        self.on_packet: Callable[[Demuxer, av.Packet, float], None] | None = None  # gets each with its time

    def packets(self) -> Iterator[av.Packet]:
        """One connection's packets, on the stream's clock."""
        demuxer, clock, is_first = self.demuxer, self.demuxer.clock, True
        max_drift = MAX_PLAYLIST_DRIFT if demuxer.is_playlist else MAX_DRIFT
        for packet in demuxer.read():
            if math.isnan(self.began):
                self.began = monotonic()
            stamp, elapsed = demuxer.stamp_of(packet), monotonic() - self.began
            if is_first and not math.isnan(stamp):
                resumes = demuxer.is_playlist and self.resumes(stamp, packet.size, elapsed)
                clock.start(stamp, stamp + self.shift if resumes else max(elapsed, self.clock.end))
                demuxer.sound_clock.shift, is_first = clock.shift, False
            elif (time := stamp + clock.shift) < elapsed - max_drift or time > max(elapsed, clock.end) + max_drift:
                clock.join(stamp, max(elapsed, clock.end))
            if packet.is_keyframe:
                self.key_frames.append((stamp, packet.size))
            time, self.shift = demuxer.place(packet), clock.shift
            if self.on_packet:
                self.on_packet(demuxer, packet, time)
            yield packet
        demuxer.pass_sound_on(ended=True)

    def resumes(self, stamp: float, size: int, elapsed: float) -> bool:
        """Whether a playlist that starts with this packet is the one that was lost, and not a new one."""
        time = stamp + self.shift
        is_known_or_later = (stamp, size) in self.key_frames or time > self.clock.latest
        return is_known_or_later and abs(time - elapsed) < MAX_PLAYLIST_DRIFT

    def wait_until_due(self, frame: Frame) -> None:
        """A segment's frames arrive all at once, and most would be dropped."""
        early = self.pace + frame.time - monotonic()
        if -MAX_DRIFT < early < frame.duration + MAX_DRIFT:
            self.stopped.wait(max(early, 0))
        else:
            self.pace = monotonic() - frame.time

    def receive(self) -> Iterator[Frame]:
        """One connection's frames."""
        decoder, reported = Decoder(self.demuxer), 0
        timed, paced = self.demuxer.container.format.name not in UNTIMED_FORMATS, self.demuxer.is_playlist
        shown = self.clock.latest
        for packet in self.packets():
            arrived = monotonic()
            for frame in decoder.decode(packet):
                if paced:
                    if frame.time <= shown + 0.001:  # a playlist starts again a few segments back
                        continue
                    self.wait_until_due(frame)
                    arrived = monotonic()
                time = frame.time if timed and not math.isnan(frame.time) else arrived - self.began
                frame.time = self.clock.place(time, frame.duration)
                frame.index, frame.arrived = next(self.indices), arrived
                yield frame
            lost = max(decoder.refused, decoder.lost)
            # Errors are usual until the first key frame, which cameras send every few seconds.
            if lost > reported and (decoder.decoded or lost > MAX_BEFORE_KEY_FRAME) and arrived >= self.next_report:
                log.warning("%d frames of %s could not be decoded.", lost - reported, self.label)
                reported, self.next_report = lost, arrived + REPORT_EVERY

    def __iter__(self) -> Generator[Frame]:
        wait = FIRST_RETRY
        while True:
            with closing(self.demuxer):
                for frame in self.receive():
                    wait = FIRST_RETRY
                    yield frame
            if self.stopped.is_set():
                return
            log.warning("Lost %s. Reconnecting.", self.label)
            told = set()
            while not self.stopped.wait(wait):
                wait = min(2 * wait, LAST_RETRY)
                try:
                    self.reconnect()
                    break
                except YoloError as error:
                    if wait == LAST_RETRY and str(error) not in told:  # a short outage needs no more words
                        told.add(str(error))
                        log.warning("%s It is tried again.", error)
            else:
                return

    def reconnect(self) -> None:
        demuxer = Demuxer(self.demuxer.address)
        if demuxer.is_playlist and demuxer.container.duration:
            demuxer.close()
            raise YoloError(f"{self.label} has ended.")  # its sender may start again
        self.demuxer = demuxer
        if self.sound:
            demuxer.send_sound_to(self.sound)
        log.info("Reconnected to %s.", self.label)

    def interrupt(self) -> None:
        self.stopped.set()

    def close(self) -> None:
        self.demuxer.close()
