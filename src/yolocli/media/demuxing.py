"""Reading a container once: the picture's packets go to the caller and the sound's to a feed, on one clock."""

import math
from collections.abc import Iterator
from typing import cast

import av
from av.format import Flags
from av.stream import Disposition

from yolocli.base.addresses import public_name
from yolocli.base.errors import YoloError
from yolocli.geometry.framing import MAX_PIXELS, too_large
from yolocli.media.containers import LATE_TRACK_FORMATS, PLAYLIST_FORMATS, open_container
from yolocli.media.sound_feed import SoundFeed, SoundFormat, SoundPacket
from yolocli.media.timeline import MAX_SOUND_LEAD, MAX_WAITING, PictureClock, SoundClock

TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would play these as ANSI art
NO_TIMESTAMPS, JUMPING_TIMESTAMPS = cast(tuple[int, int], (Flags.no_timestamps.value, Flags.ts_discont.value))
MAX_RATE = 1000  # frames a second. Where a stream states no rate, FFmpeg gives that of its clock, such as 90,000.
# MPEG's clock wraps round after 26.5 hours, so a leap of over half of that is a step back.
MAX_BROADCAST_GAP, MAX_GAP = 2**32 / 90_000, 30 * 86_400
LEAP = 1.0  # seconds; one frame that is further from both its neighbours has a wrong stamp


class Demuxer:
    """The main video track of a file or stream, and its main sound track."""

    def __init__(self, address: str, find_sound_until: float = 0) -> None:
        self.address, self.label = address, public_name(address)
        self.container = container = open_container(address, find_sound_until)
        try:
            self.track = track = self.choose_track()
        except YoloError:
            container.close()
            raise
        rates = (float(rate) for rate in (track.average_rate, track.guessed_rate) if rate)
        self.rate = next((rate for rate in rates if rate <= MAX_RATE), None)
        self.tick = float(track.time_base or 0)
        self.is_playlist = container.format.name in PLAYLIST_FORMATS
        # Raw streams and broadcast formats state no length, and their stamps may restart.
        self.indexed = not container.format.flags & (NO_TIMESTAMPS | JUMPING_TIMESTAMPS)

        # Time 0 is where a player starts. If only the sound's lead-in comes before the first frame, it is that.
        self.origin = (container.start_time or 0) / av.time_base
        first = (track.start_time or 0) * self.tick
        if abs(first - self.origin) < 0.1 or (not self.indexed and first - self.origin > MAX_SOUND_LEAD):
            self.origin = first
        self.clock = PictureClock(self.origin, MAX_GAP if self.indexed else MAX_BROADCAST_GAP)
        self.sound_clock: SoundClock[av.Packet] = SoundClock(self.clock, one_clock=self.indexed)
        self.feed: SoundFeed | None = None
        self.sound_track: av.AudioStream | None = None
        self.reached = 0.0  # the end of the latest packet of any track, by its stamp
        self.count = 0  # of the picture's packets
        self.failure: str | None = None  # why reading broke off

    def choose_track(self) -> av.VideoStream:
        tracks = [t for t in self.container.streams.video if not t.disposition & Disposition.attached_pic]
        if not tracks or self.container.format.name in TEXT_FORMATS:
            raise YoloError(f"{self.label} has no video track. Give a video or a picture.")
        best = self.container.streams.best("video")
        track = next((track for track in tracks if track is best), tracks[0])
        if track.codec_context is None:
            raise YoloError(f"{self.label} is in a codec that this FFmpeg cannot decode. Convert it to H.264.")
        if track.codec_context.width * track.codec_context.height > MAX_PIXELS:
            raise too_large(self.label)
        return track

    def has_other_video_track(self) -> bool:
        """In a format where one may take over from another. Ask when all is read, since it changes the ranking."""
        if self.container.format.name not in LATE_TRACK_FORMATS:
            return False
        # PyAV lists no track that appears late, but FFmpeg ranks any other above one with this mark.
        self.track.disposition = Disposition.visual_impaired
        try:
            return self.container.streams.best("video") is not self.track
        except IndexError:
            return True

    def send_sound_to(self, feed: SoundFeed) -> None:
        tracks = [track for track in self.container.streams.audio if track.codec_context is not None]
        if tracks:
            best = self.container.streams.best("audio")  # none is, if the sound starts too late to be probed
            self.feed, self.sound_track = feed, next((track for track in tracks if track is best), tracks[0])
            feed.format = SoundFormat(self.sound_track)
        elif self.container.streams.audio:
            feed.problem = "it is in a codec that this FFmpeg cannot decode"

    def read(self) -> Iterator[av.Packet]:
        """The picture's packets with their own stamps, up to where the source ends or breaks off."""
        ticks = [float(track.time_base or 0) for track in self.container.streams]
        picture, sound = self.track.index, self.sound_track.index if self.sound_track else None
        try:
            for packet in self.container.demux():
                index, ticked = packet.stream_index, packet.dts if packet.pts is None else packet.pts
                stamp = math.nan if ticked is None else ticked * ticks[index]
                duration = (packet.duration or 0) * ticks[index]
                if stamp + duration > self.reached:
                    self.reached = stamp + duration
                if packet.size and index == picture:
                    self.count += 1
                    yield packet
                elif packet.size and index == sound:
                    self.sound_clock.add(packet, stamp, duration)
                    if len(self.sound_clock.waiting) >= MAX_WAITING:
                        self.pass_sound_on()
        except av.FFmpegError as error:
            self.failure = error.strerror

    def without_outliers(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Put a frame with a damaged stamp between its neighbours. A frame after a leap waits for the next."""
        leap, previous, held = LEAP / self.tick, None, None
        for packet in packets:
            if held is not None:
                if previous is not None and packet.dts is not None and 0 < packet.dts - previous <= leap:
                    move(held, (previous + packet.dts) // 2 - (held.dts or 0))
                previous = held.dts
                yield held
                held = None
            if previous is not None and packet.dts is not None and abs(packet.dts - previous) > leap:
                held = packet
            else:
                previous = packet.dts
                yield packet
        if held is not None:
            yield held

    def stamp_of(self, packet: av.Packet) -> float:
        ticked = packet.dts if packet.pts is None else packet.pts
        return math.nan if ticked is None else ticked * self.tick

    def duration_of(self, ticked: int | None) -> float:
        """Seconds, for a packet or a frame that may state no duration, or that of a clock's tick."""
        stated = (ticked or 0) * self.tick
        return stated if stated * MAX_RATE > 1 else 1 / (self.rate or 25)

    def place(self, packet: av.Packet) -> float:
        """Restamp a packet of the picture, so that its stamp less `origin` is its time. Gives that, or NaN."""
        decoding_stamp = math.nan if packet.dts is None else packet.dts * self.tick
        is_key = packet.is_keyframe
        time = self.clock.place(self.stamp_of(packet), decoding_stamp, self.duration_of(packet.duration), is_key)
        if moved := self.clock.shift + self.origin:
            move(packet, round(moved / self.tick))
        self.pass_sound_on()
        return time

    def pass_sound_on(self, ended: bool = False) -> None:
        if self.sound_clock.waiting and self.feed and self.feed.format:
            for packet, time in self.sound_clock.ready(ended):
                self.feed.put(SoundPacket(packet, time, self.feed.format))

    def packets(self) -> Iterator[tuple[av.Packet, float]]:
        """A recording's picture: each packet, placed, and its time."""
        for packet in self.without_outliers(self.read()):
            yield packet, self.place(packet)
        self.pass_sound_on(ended=True)

    def close(self) -> None:
        self.container.close()


def move(packet: av.Packet, ticks: int) -> None:
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks
