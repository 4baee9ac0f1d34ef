"""Searching a recording without decoding all of it.

Whatever stays in view for `min_time` is in one of the key frames, if those are no further apart. So key frames go to
the detector first. A stretch between two is decoded, and sampled a few times a second, only if something that was
found at either end has come, gone or moved. Where key frames are too far apart, all is decoded.
"""

import math
import queue
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from yolocli.analysis.change import Thumbnail
from yolocli.analysis.visits import MAX_PATIENCE, SAME_PLACE
from yolocli.base.machine import allowed_cores
from yolocli.base.threads import worked_ahead
from yolocli.geometry.boxes import iou
from yolocli.geometry.places import Area
from yolocli.media.frame import Frame
from yolocli.media.sources.source import Source
from yolocli.media.sources.video_file import VideoFile
from yolocli.media.stretches import KeyFrames, Stretch, split
from yolocli.media.timeline import FrameClock
from yolocli.runtime.pipeline import Stage
from yolocli.runtime.result import Result

SAMPLE_SECONDS = 0.25
REST_SECONDS = 1.0  # once the picture has not changed for so long, samples are so far apart
MAX_STRETCH = 10.0  # seconds, whose packets are held
AHEAD = 4  # key frames that go to the detector before a stretch is decided. The decision needs two.
MAX_KEY_DECODERS = 4
MAX_REUSE = 30.0  # seconds for which a key frame's detections stand for later ones that look the same


@dataclass(eq=False)
class Probe:
    """A stretch, and what is known of its first frame."""

    stretch: Stretch
    frame: Frame | None
    thumbnail: Thumbnail | None
    same_as: Probe | None = None  # an earlier one that looks the same, and went to the detector
    result: Result | None = None
    is_news: bool = False  # it has a sure detection that has just come, or where the key frames before it had none


class Skim(Source):
    """Gives key frames ahead of their turn, and learns from `Unskimming` what was found in them."""

    batchable = False

    def __init__(self, video: VideoFile, min_time: float, conf: float, resolution: float, within: Area) -> None:
        self.video, self.min_time, self.conf, self.resolution, self.within = video, min_time, conf, resolution, within
        self.label, self.rate, self.total = video.label, video.rate, video.total
        # There is no encoder to share the cores with.
        video.decoder.codec.thread_count = min(2 * video.decoder.threads, allowed_cores())
        self.key_frames = KeyFrames(video.demuxer)
        self.step = min(SAMPLE_SECONDS, min_time / 5)
        # Shared with the stage
        self.probed: set[Frame] = set()
        self.answers: queue.SimpleQueue[Result | None] = queue.SimpleQueue()
        # What has its turn without the detector: key frames that stand for their stretches, and unchanged samples.
        self.quiet: list[Result | Frame] = []
        self.inserted_before: dict[Frame, list[Result | Frame]] = {}
        # Deciding
        self.known = np.empty((0, 5))  # boxes of sure detections in key frames, and when each was last seen
        self.answered: Probe | None = None  # the latest that came back from the detector
        self.was_active = self.stopped = False
        # Decoding
        self.clock: FrameClock | None = None  # while stretches are being decoded
        self.sampled = self.changed = self.shown = -math.inf  # when a frame was last looked at, differed, was given
        self.thumbnail: Thumbnail | None = None  # of the last one given
        self.spared: Frame | None = None  # the latest sample, if it was not given

    def __iter__(self) -> Generator[Frame]:
        stretches = split(self.video.demuxer.packets(), min(self.min_time, MAX_STRETCH))
        waiting: deque[Probe] = deque()
        detected: Probe | None = None  # the latest that went to the detector
        for probed in worked_ahead(self.probe, stretches, min(allowed_cores(), MAX_KEY_DECODERS)):
            waiting.append(probe := probed.result())
            if (
                detected
                and probe.stretch.start - detected.stretch.start < MAX_REUSE
                and not has_changed(detected, probe)
            ):
                probe.same_as = detected
            elif probe.frame:
                detected = probe
                self.probed.add(probe.frame)
                yield self.in_turn(probe.frame)
            if len(waiting) > AHEAD:
                yield from self.take_first(waiting)
        while waiting:
            yield from self.take_first(waiting)
        yield from self.stop_decoding()
        self.video.decoder.lost = 0  # frames are left out on purpose, so only errors count
        self.video.report_losses(self.video.demuxer.count, read_to_end=not self.stopped)

    def interrupt(self) -> None:
        self.stopped = True
        self.answers.put(None)

    def close(self) -> None:
        self.video.close()

    def probe(self, stretch: Stretch) -> Probe:
        frame = self.key_frames.decode(stretch)
        return Probe(stretch, frame, Thumbnail(frame, self.resolution) if frame else None)

    def in_turn(self, frame: Frame) -> Frame:
        if self.quiet:
            self.inserted_before[frame], self.quiet = self.quiet, []
        return frame

    def take_first(self, waiting: deque[Probe]) -> Iterator[Frame]:
        first, second, third = [*waiting, None, None][:3]
        assert first
        for probe in filter(None, (first, second, third)):
            if probe.frame and not probe.result and not self.stopped:
                self.receive(probe)
        waiting.popleft()
        if self.stopped:
            return
        # The detector can miss an object in one key frame, so any change beside an active stretch is looked into.
        active, was_active = self.is_active(first, second), self.was_active
        self.was_active = active
        beside_active = was_active or (second is not None and self.is_active(second, third))
        if active or (beside_active and has_changed(first, second)):
            yield from self.decode(first.stretch)
        else:
            assert first.result
            yield from self.stop_decoding()
            self.quiet.append(first.result)

    def receive(self, probe: Probe) -> None:
        if probe.same_as:
            assert probe.same_as.result and probe.frame
            probe.result = replace(probe.same_as.result, captured=probe.frame)
        elif result := self.answers.get():
            probe.result = result
            boxes = self.boxes(probe, self.conf)
            same = iou(boxes[:, None], self.known[None, :, :4]) > SAME_PLACE
            probe.is_news = not same.any(1).all() or self.has_arrival(probe)
            self.answered = probe
            kept = self.known[~same.any(0) & (self.known[:, 4] > result.time - MAX_PATIENCE)]
            self.known = np.vstack((kept, np.column_stack((boxes, np.full(len(boxes), result.time)))))

    def has_arrival(self, probe: Probe) -> bool:
        """Something has come since the last key frame, though perhaps to where another object stood before."""
        if self.answered is None:
            return False
        assert probe.thumbnail and self.answered.thumbnail
        boxes = self.boxes(probe, self.conf)
        stayed = iou(boxes[:, None], self.boxes(self.answered)[None]) > SAME_PLACE
        return probe.thumbnail.differs_within(self.answered.thumbnail, boxes[~stayed.any(1)])

    def boxes(self, probe: Probe, conf: float = 0) -> np.ndarray:
        assert probe.result
        found = probe.result.raw
        return found.boxes[self.within.holds(found.boxes, probe.result.captured.size) & (found.scores > conf)]

    def is_active(self, start: Probe, end: Probe | None) -> bool:
        if not start.thumbnail or start.is_news:
            return True
        if end is None:  # the video ends, perhaps after its objects have gone
            return len(self.boxes(start)) > 0
        if not end.thumbnail:
            return True
        before, after = self.boxes(start), self.boxes(end)
        stayed = iou(before[:, None], after[None]) > SAME_PLACE
        return start.thumbnail.differs_within(end.thumbnail, np.vstack((before[~stayed.any(1)], after[~stayed.any(0)])))

    def decode(self, stretch: Stretch) -> Iterator[Frame]:
        if self.clock is None:
            self.clock, self.changed = FrameClock(), stretch.start
            self.clock.end, self.sampled = stretch.start, stretch.start - self.step
            # Frames that no others depend on need no decoding, if enough are left.
            spares = stretch.keyed and (self.rate or 0) * self.step >= 4
            self.video.decoder.codec.skip_frame = "NONREF" if spares else "DEFAULT"
        for packet in stretch.packets:
            yield from self.sample(self.video.decoder.decode(packet))

    def stop_decoding(self) -> Iterator[Frame]:
        if self.clock:
            yield from self.sample(self.video.decoder.restart())
            yield from self.end_rest()
        self.clock = None

    def sample(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            assert self.clock
            frame.time = time = self.clock.place(frame.time, frame.duration)
            if time + frame.duration / 2 < self.sampled + self.step:
                continue
            self.sampled, thumbnail = time, Thumbnail(frame, self.resolution)
            frame.index = round(time * (self.rate or 25))
            if self.thumbnail is None or thumbnail.differs(self.thumbnail):
                self.changed = time
                yield from self.end_rest()
            elif self.spared:  # the tracker needs many sightings to believe in a weak detection
                self.quiet.append(self.spared)
            if time - self.changed < REST_SECONDS or time - self.shown >= min(REST_SECONDS, self.min_time / 2):
                self.shown, self.thumbnail, self.spared = time, thumbnail, None
                yield self.in_turn(frame)
            else:
                self.spared = frame

    def end_rest(self) -> Iterator[Frame]:
        """The last frame of a rest is looked at after all, since a visit may end with it."""
        if self.spared:
            spared, self.spared = self.spared, None
            yield self.in_turn(spared)


def has_changed(start: Probe, end: Probe | None) -> bool:
    return not (end and start.thumbnail and end.thumbnail) or start.thumbnail.differs(end.thumbnail)


class Unskimming(Stage):
    """Tells a `Skim` what was found in its key frames, and puts its results in order."""

    def __init__(self) -> None:
        self.skim: Skim | None = None
        self.latest: Result | None = None  # in the recording's order

    def process(self, result: Result) -> Iterable[Result]:
        assert isinstance(result.origin, Skim)
        skim = self.skim = result.origin
        ready, result = skim.inserted_before.pop(result.captured, []), replace(result, origin=skim.video)
        if result.captured not in skim.probed:
            return self.filled([*ready, result])
        skim.probed.remove(result.captured)
        skim.answers.put(result)
        return self.filled(ready)

    def filled(self, ordered: list[Result | Frame]) -> list[Result]:
        """A bare frame looks like the one before it, and gets its detections."""
        results = []
        for item in ordered:
            if isinstance(item, Frame):
                assert self.latest
                self.latest = replace(self.latest, captured=item)
            else:
                self.latest = item
            results.append(self.latest)
        return results

    def flush(self) -> Iterable[Result]:
        return self.filled(self.skim.quiet) if self.skim and not self.skim.stopped else ()
