"""What a run has done so far, for its progress display and its summary."""

import logging
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import av

from yolocli.base.errors import YoloError
from yolocli.outputs.small_objects import SmallObjects
from yolocli.runtime.pipeline import Outcome, Sink
from yolocli.runtime.result import Result

log = logging.getLogger("yolocli")


@dataclass
class Tally:
    sources: int = 0  # in the run
    ended: int = 0  # of them
    failures: int = 0
    running: dict[int, SourceTally] = field(default_factory=dict)  # by number, from their first frame
    started: float = field(default_factory=monotonic)
    finished: float | None = None  # when the last source's outputs were closed
    first_frame: float | None = None  # when it was done
    frames: int = 0
    video_seconds: float = 0.0  # up to the last frame of each source that has ended
    dropped: int = 0
    saved: int = 0
    last_saved: Path | None = None
    records: Path | None = None
    crops: int = 0
    small_objects: SmallObjects | None = None
    detections: Counter[str] = field(default_factory=Counter)
    distinct: Counter[str] = field(default_factory=Counter)  # tracked objects of the sources that have ended
    latencies: Counter[int] = field(default_factory=Counter)  # live frames by milliseconds from arrival to drawn
    interval: float = 0.0  # recent seconds between frames
    latency: float = 0.0  # recent seconds
    counted: float = 0.0

    def count(self, result: Result) -> None:
        now = monotonic()
        self.first_frame = self.first_frame or now
        self.frames += 1
        self.detections.update(result.detections.names)
        if self.small_objects:
            self.small_objects.add(result)
        weight = max(1 / self.frames, 0.1)
        self.interval += weight * (now - (self.counted or self.started) - self.interval)
        self.counted = now
        if result.origin.live:
            self.latency += weight * (now - result.captured.arrived - self.latency)
            self.latencies[round(1000 * (now - result.captured.arrived))] += 1

    def count_saved(self, path: Path) -> None:
        self.saved, self.last_saved = self.saved + 1, path

    def count_crop(self) -> None:
        self.crops += 1

    @property
    def recent_fps(self) -> float:
        """It falls while no frame comes."""
        return 1 / max(self.interval, (monotonic() - self.counted) / 2, 1e-6) if self.frames else 0.0

    def speed(self) -> str:
        live = f"  {1000 * self.latency:.0f} ms  {self.dropped:,} dropped" if self.latencies else ""
        return f"{self.recent_fps:.0f} FPS{live}"

    def latency_percentile(self, percent: float) -> int:
        left = percent / 100 * self.latencies.total()
        for milliseconds, count in sorted(self.latencies.items()):
            left -= count
            if left <= 0:
                return milliseconds
        return 0


class SourceTally(Sink):
    """Counts one source, and reports its error. It is a route's last sink, so that it learns of the others' too."""

    def __init__(self, tally: Tally, number: int, label: str, counts_tracks: bool = True) -> None:
        self.tally, self.number, self.label, self.counts_tracks = tally, number, label, counts_tracks
        self.frames = 0
        self.latest: Result | None = None
        self.tracks: dict[int, str] = {}  # each one's class

    def write(self, result: Result) -> None:
        if result.origin.live:
            self.tally.dropped += result.frame - (self.latest.frame + 1 if self.latest else 0)
        self.frames, self.latest = self.frames + 1, result
        if self.counts_tracks and (found := result.detections).track_ids is not None:
            self.tracks.update(zip(found.track_ids.tolist(), found.names, strict=True))
        self.tally.running[self.number] = self
        self.tally.count(result)

    def close(self, outcome: Outcome) -> None:
        tally = self.tally
        tally.running.pop(self.number, None)
        tally.video_seconds += self.latest.time + self.latest.captured.duration if self.latest else 0
        tally.distinct.update(self.tracks.values())
        tally.ended += outcome.complete or outcome.error is not None
        if error := outcome.error:
            tally.failures += 1
            log.error("%s", explain(error, self.label))


def explain(error: Exception, label: str) -> str:
    if isinstance(error, YoloError):
        return str(error)
    if isinstance(error, av.FFmpegError):
        return f"Cannot process {label}: {error.strerror}. Convert it with FFmpeg, and try that."
    where = traceback.extract_tb(error.__traceback__)[-1]
    return f"Cannot process {label}: {error!r} at {Path(where.filename).name}:{where.lineno}. Please report this fault."
