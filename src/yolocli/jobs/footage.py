"""What `yolo label` takes from its sources: which frames and pictures, and what an earlier run has left to do."""

import hashlib
import itertools
import os
import secrets
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yolocli.base.files import file_digest
from yolocli.data.model_labelled import Line
from yolocli.jobs.playlists import is_playlist
from yolocli.media.frame import Frame
from yolocli.media.sources.identity import identify
from yolocli.runtime.picking import DistinctFrames

DIGEST_LENGTH = 16
SAMPLES, SAMPLE_BYTES = 16, 1 << 16  # of a video, for its digest


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """The middle one of each of `count` equal parts, or all if there are no more."""
    if count >= len(items):
        return list(items)
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]


def video_digest(name: str | int) -> str | None:
    """A file's goes by its content, so that it can be moved or renamed. None for what cannot be read twice."""
    if not (identity := identify(name)):
        return None
    if not identity.version or is_playlist(path := Path(str(name))):
        return identity.place[:DIGEST_LENGTH]
    try:
        size = path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with path.open("rb") as file:
            for sample in range(SAMPLES):
                file.seek(size * sample // SAMPLES)
                digest.update(file.read(SAMPLE_BYTES))
    except OSError:  # opening it as a source gives the reason
        return None
    return digest.hexdigest()[:DIGEST_LENGTH]


def picture_digest(picture: Path) -> str:
    """Nothing if it cannot be read: opening it as a source gives the reason."""
    try:
        return file_digest(picture)[:DIGEST_LENGTH]
    except OSError:
        return ""


def folder_digest(picture: Path) -> str:
    return hashlib.sha256(os.fsencode(picture.parent.resolve())).hexdigest()[:DIGEST_LENGTH]


@dataclass(eq=False)
class Video:
    source: str | int
    digest: str | None  # None if it cannot be read twice
    session: str = field(default_factory=lambda: secrets.token_hex(DIGEST_LENGTH // 2))  # stands in for it then
    earlier: list[float] = field(default_factory=list)  # the times of its frames in the data set, in order
    distinct: list[float] = field(default_factory=list)  # the times that a survey found
    damaged: bool = False  # the survey ended in an error
    chosen: set[float] | None = None  # None for all
    limit: int | None = None

    def lacks(self, time: float, every: float) -> bool:
        at = bisect(self.earlier, time)
        return all(abs(time - other) > max(every / 2, 0.001) for other in self.earlier[max(at - 1, 0) : at + 1])


class Survey(DistinctFrames):
    """Notes the times of a recording's distinct frames, and gives the network none."""

    def __init__(self, video: Video, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.video = video

    def __iter__(self) -> Generator[Frame]:
        if self.live:
            self.video.digest = None
        else:
            self.video.distinct.extend(frame.time for frame in self.distinct())
        yield from ()


class Footage:
    """Each video and picture once, whatever its name, and without those that the `record` has."""

    def __init__(self, videos: Sequence[str | int], pictures: Sequence[Path], every: float, record: list[Line]) -> None:
        self.every, self.pictures = every, list(pictures)
        self.seen = {line["digest"] for line in record if "digest" in line}
        self.in_folders = Counter(line["folder"] for line in record if "folder" in line)
        self.finished = {line["finished"] for line in record if "finished" in line and line["every"] <= every}
        times: dict[str | None, list[float]] = defaultdict(list)
        for line in record:
            if "video" in line:
                times[line["video"]].append(line["time"])
        unique: dict[object, Video] = {}
        for source in videos:
            digest = video_digest(source)
            unique.setdefault(digest or source, Video(source, digest, earlier=sorted(times[digest])))
        self.videos = list(unique.values())

    def skip_finished(self) -> None:
        self.videos = [video for video in self.videos if video.digest not in self.finished]

    def thin(self, limit: int) -> None:
        """To `limit` in all, evenly over the pictures and the surveyed frames.

        What a video or folder has given before counts towards its share, so the same command adds nothing twice.
        Sources that cannot be surveyed share evenly with the others, and give their first frames.
        """
        unsurveyed = [video for video in self.videos if not video.digest]
        surveyed = [video for video in self.videos if video.digest]
        frames = [(video, time) for video in surveyed for time in video.distinct]
        others = sum(bool(video.distinct) for video in surveyed) + bool(self.pictures)
        reserved = limit - min(limit * others // max(others + len(unsurveyed), 1), len(frames) + len(self.pictures))
        for number, video in enumerate(unsurveyed):
            video.limit = (reserved + number) // len(unsurveyed)
            limit -= video.limit

        times, folders = defaultdict(list), defaultdict(list)
        candidates: list[tuple[Video, float] | Path] = [*frames, *self.pictures]
        for item in spread(candidates, limit):
            if isinstance(item, Path):
                folders[folder_digest(item)].append(item)
            else:
                times[item[0]].append(item[1])
        for video in surveyed:
            lacking = [time for time in times[video] if video.lacks(time, self.every)]
            video.chosen = set(spread(lacking, len(times[video]) - len(video.earlier)))
            video.limit = None if video.damaged else len(video.chosen)  # it is read up to its error, to report that
        self.videos = [video for video in self.videos if video.limit != 0]
        self.pictures = []
        for folder, pictures in folders.items():
            new = [picture for picture in pictures if picture_digest(picture) not in self.seen]
            self.pictures += spread(new, len(pictures) - self.in_folders[folder])

    def new_pictures(self, proceed: Callable[[], bool]) -> Iterator[tuple[Path, str]]:
        """With their digests."""
        for picture in itertools.takewhile(lambda _: proceed(), self.pictures):
            if not (digest := picture_digest(picture)) or digest not in self.seen:
                self.seen.add(digest)
                yield picture, digest
