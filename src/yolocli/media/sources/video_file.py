"""A recording, from a file, a pipe or a web server: every frame, in order, with its time."""

import logging
import math
from collections.abc import Generator, Iterator

import av

from yolocli.base.errors import YoloError
from yolocli.base.machine import codec_threads
from yolocli.media.containers import STANDARD_INPUT
from yolocli.media.decoding import Decoder
from yolocli.media.demuxing import Demuxer
from yolocli.media.frame import Frame
from yolocli.media.sound_feed import SoundFeed
from yolocli.media.sources.source import WHOLE, Excerpt, Source
from yolocli.media.timeline import FrameClock

SHORTFALL = 0.25  # seconds that an undamaged file may fall short of its stated length, besides one frame
MAX_SOUND_LAG = 30.0  # seconds of picture that are read past an excerpt, in search of the rest of its sound

log = logging.getLogger("yolocli")

Packets = Iterator[tuple[av.Packet, float]]


class VideoFile(Source):
    def __init__(self, demuxer: Demuxer, excerpt: Excerpt = WHOLE, files_at_once: int = 1, sound: bool = True) -> None:
        self.demuxer, self.excerpt, self.files_at_once = demuxer, excerpt, files_at_once
        self.decoder = Decoder(demuxer, codec_threads(files_at_once))
        self.label, self.rate = demuxer.label, demuxer.rate
        self.name = "Standard input" if demuxer.address == STANDARD_INPUT else self.label  # to begin a message
        if sound:
            self.sound = SoundFeed()
            demuxer.send_sound_to(self.sound)

        container, track = demuxer.container, demuxer.track
        self.length = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg shortens a cut AVI's duration to fit, but not its frame count
            self.length = max(self.length, track.frames * demuxer.tick)
        self.passed_over = 0  # frames before the excerpt that were not decoded
        self.ends = 0.0  # the time at which the excerpt's latest frame does
        self.last_index: int | None = None  # of the last frame that it gave, once it has given them all
        if excerpt.start == 0 and excerpt.end >= self.length and track.frames:
            self.total = math.ceil(track.frames / excerpt.stride)
        elif self.length and self.rate:
            self.total = max(round((min(excerpt.end, self.length) - excerpt.start) * self.rate / excerpt.stride), 0)

    def from_key_frame(self, packets: Packets) -> Packets:
        """Pass over what comes before the start's key frame. Counting packets, unlike seeking, numbers frames."""
        held: list[tuple[av.Packet, float]] = []
        for packet, time in packets:
            early = packet.pts is not None and not self.excerpt.has_begun(time)
            if early and packet.is_keyframe:
                self.passed_over += sum(not passed.is_discard for passed, _ in held)
                held.clear()
            held.append((packet, time))
            if not early:
                yield from held
                break
        yield from packets

    def decoded(self, packets: Packets) -> Iterator[Frame]:
        if self.excerpt.start and self.demuxer.indexed:
            packets = self.from_key_frame(packets)
        for packet, _ in packets:
            yield from self.decoder.decode(packet)
        yield from self.decoder.decode(None)

    def __iter__(self) -> Generator[Frame]:
        packets, clock, inside, latest, read_to_end = self.demuxer.packets(), FrameClock(), 0, None, True
        frames = self.decoded(packets)
        for frame in frames:
            frame.index += self.passed_over
            frame.time = clock.place(frame.time, frame.duration)
            if frame.index == self.passed_over + self.decoder.before_key_frame:
                self.report_lost_start(frame)
            if self.excerpt.has_ended(frame.time):
                self.read_rest_of_sound(packets)
                read_to_end = False
                break
            if self.excerpt.has_begun(frame.time):
                if inside % self.excerpt.stride == 0:
                    latest = frame.index
                    yield frame
                inside += 1
                self.ends = frame.time + frame.duration
        self.last_index = latest
        self.report_losses(inside, read_to_end)

    def begins_with(self, frame: Frame) -> bool:
        return frame.index <= self.decoder.before_key_frame

    def end_after(self, index: int) -> float | None:
        return self.ends if index == self.last_index else None

    def read_rest_of_sound(self, packets: Packets) -> None:
        """Sound may be stored later than its picture."""
        demuxer, end = self.demuxer, self.excerpt.end
        while demuxer.feed and not demuxer.sound_clock.end >= end and demuxer.clock.end < end + MAX_SOUND_LAG:
            if next(packets, None) is None:
                break
        demuxer.pass_sound_on(ended=True)

    def close(self) -> None:
        self.demuxer.close()

    def report_lost_start(self, first: Frame) -> None:
        if (lost := self.decoder.before_key_frame) and not self.passed_over and first.time >= self.excerpt.start:
            log.warning("%s lacks its first key frame, so its first %d frames cannot be decoded.", self.name, lost)

    def missing_end(self) -> str | None:
        """What the file promises and does not hold. A length that FFmpeg has guessed is no promise."""
        demuxer, kind = self.demuxer, self.demuxer.container.format.name
        if demuxer.is_playlist:
            reached = max(demuxer.clock.end, demuxer.reached - demuxer.origin) + 0.5  # it may round its lengths
        elif not demuxer.indexed:
            return None
        else:
            reached = max(demuxer.reached, demuxer.reached - demuxer.origin)
        if (missing := self.length - reached) > SHORTFALL + 1 / (self.rate or 1):
            return f"the last {missing:.1f} s of {self.length:.1f} s are missing"
        # The sound may reach the end although the picture does not.
        if "mp4" in kind and (frames := len(demuxer.track.index_entries) - demuxer.count) > 0:
            return f"the last {frames} frames are missing"
        if kind == "avi" and (seconds := demuxer.track.frames * demuxer.tick - demuxer.clock.end) > SHORTFALL:
            return f"the last {seconds:.1f} s of its picture are missing"
        return None

    def report_losses(self, frames: int, read_to_end: bool) -> None:
        decoder, losses = self.decoder, []
        if read_to_end and (missing := self.missing_end()):
            losses.append(missing)
        elif read_to_end and self.demuxer.failure:
            losses.append(f"reading it broke off ({self.demuxer.failure})")
        if decoder.changed_codec:  # FFmpeg drops what its parser holds there, so they cannot be counted
            losses.append("frames are missing where its video codec changes")
        elif decoder.refused or decoder.lost_a_key_frame:
            losses.append(f"{max(decoder.refused, decoder.lost)} frames could not be decoded")
        elif decoder.lost:
            log.warning("%s has %d frames that could not be decoded.", self.name, decoder.lost)
        if self.demuxer.is_playlist and (gaps := self.demuxer.clock.gaps):  # FFmpeg skips a segment that it cannot get
            log.warning("%s has no picture for %.1f s in all. Segments of it may be missing.", self.name, gaps)
        if read_to_end and self.demuxer.has_other_video_track():
            log.warning("%s has another video track, which is not read. Extract it with FFmpeg.", self.name)
        if decoder.blemished:
            log.warning("%s has errors in %d of its frames, which may show.", self.name, decoder.blemished)
        if losses and not frames and self.demuxer.indexed and self.demuxer.container.size in (None, 0):
            raise YoloError(f"{self.name} can only be read in order, and this format needs seeking. Give it as a file.")
        if losses:
            remedy = "Give its parts as separate files" if decoder.changed_codec else "Copy it again"
            raise YoloError(
                f"{self.name} is damaged: {', and '.join(losses)}. {frames} frames were read. {remedy} to get the rest."
            )
        if not frames:
            if self.excerpt != WHOLE:
                raise YoloError(f"{self.name} has no frame in that excerpt. It is {self.length:.1f} s long.")
            raise YoloError(f"{self.name} has no frames. Give a file that FFmpeg plays.")
