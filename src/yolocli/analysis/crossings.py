"""When a tracked object has crossed a line or a zone's border, and when it is only hovering on it."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from yolocli.analysis.events import Event
from yolocli.base.errors import YoloError
from yolocli.geometry.boxes import area
from yolocli.geometry.detections import Detections
from yolocli.geometry.places import Line, Place, Size, anchors

# Depths beyond the border are in the object's own size: the geometric mean of its box's sides.
CLEAR = 0.5  # so far beyond, it has crossed
NEAR = 0.15  # so far beyond, it has crossed if it stays there
STAY_SECONDS = 1.0
GONE_SECONDS = 10.0  # unseen for so long, it has left from where it was last seen. The tracker gives up sooner.
LAST_MOMENT = 1.0  # seconds: what is in a zone this near to the end of a video has not left it
# In a crowd, an object is often hidden just as it crosses a line. So a steady course is extended at both its ends.
COURSE_SECONDS, MIN_SPEED = 1.0, 0.3  # its velocity is measured over so long, and is at least so many sizes a second
EXTENSION_SECONDS = 0.6


@dataclass
class Side:
    """One object's state at one place."""

    inside: bool  # as counted
    depth: float  # at its latest sighting
    farthest: float = 0.0  # on the counted side
    passed: float | None = None  # when it went over to the other side, if it is there now
    through: bool = True  # it did so between a line's ends
    beyond_since: float = math.inf  # when it got beyond `NEAR` there


@dataclass(eq=False)
class Followed:
    name: str
    score: float
    size: float
    course: deque[tuple[float, np.ndarray]]  # times and positions, back to the last that is `COURSE_SECONDS` old
    sides: dict[Place, Side] = field(default_factory=dict)
    is_young: bool = True  # its first position is still in `course`

    @property
    def seen(self) -> float:
        return self.course[-1][0]

    def velocity(self) -> np.ndarray | None:
        """None unless it has a steady course."""
        (then, start), (now, end) = self.course[0], self.course[-1]
        if now - then < COURSE_SECONDS or np.linalg.norm(end - start) < MIN_SPEED * self.size * (now - then):
            return None
        return (end - start) / (now - then)


def relative_depths(place: Place, positions: np.ndarray, sizes: np.ndarray, size: Size) -> list[float]:
    """In a zone that is narrow for an object, depth is by the zone's own width, or it could never be entered."""
    depths = place.depth(positions, size)
    return (depths / np.where(depths > 0, sizes.clip(max=place.room(size)), sizes)).tolist()


class Crossings:
    """An object that appears in a zone has entered it, and one that vanishes there has left it."""

    def __init__(self, places: list[Place]) -> None:
        self.places, self.lines = places, [place for place in places if isinstance(place, Line)]
        self.objects: dict[int, Followed] = {}  # by track
        self.time, self.began, self.size = 0.0, math.inf, (0, 0)

    def update(self, tracked: Detections, time: float) -> list[Event]:
        """The crossings that have become certain. Each has the time at which it happened."""
        if tracked.track_ids is None or tracked.size is None:
            raise YoloError("Counting takes tracked detections. Stream with track=True, or use a Tracker.")
        self.time, self.began, self.size = time, min(self.began, time), tracked.size
        events = self.retire(time - GONE_SECONDS)
        seen = tracked if tracked.predicted is None else tracked[~tracked.predicted]
        positions, sizes = anchors(seen.boxes), np.sqrt(area(seen.boxes)).clip(min=1)
        depths = [relative_depths(place, positions, sizes, self.size) for place in self.places]
        for row, (name, score, _, track) in enumerate(seen):
            assert track is not None
            sighting = (time, positions[row])
            followed = self.objects.setdefault(track, Followed(name, score, sizes[row], deque([sighting])))
            followed.name, followed.score, followed.size = name, max(followed.score, score), sizes[row]
            for place, depth in zip(self.places, depths, strict=True):
                events += self.follow(track, place, depth[row], *sighting)
            followed.course.append(sighting)
            if followed.is_young and time - followed.course[0][0] >= COURSE_SECONDS:
                followed.is_young = False
                events += self.extend_backwards(track)
            while time - followed.course[1][0] >= COURSE_SECONDS:
                followed.course.popleft()
        return events

    def follow(self, track: int, place: Place, depth: float, time: float, position: np.ndarray) -> list[Event]:
        followed = self.objects[track]
        appears = place not in followed.sides
        if appears:
            followed.sides[place] = Side(inside=isinstance(place, Line) and depth >= 0, depth=depth)
        side = followed.sides[place]
        before, side.depth = side.depth, depth
        if (depth >= 0) == side.inside:
            side.passed, side.beyond_since, side.farthest = None, math.inf, max(side.farthest, abs(depth))
            return []
        if side.passed is None:
            share = before / (before - depth) if before != depth else 0  # of the way since its last sighting
            then, start = followed.course[-1]
            side.passed = then + share * (time - then)
            if isinstance(place, Line):
                side.through = place.is_between_ends(start + share * (position - start), self.size)
        side.beyond_since = min(side.beyond_since, time) if abs(depth) > NEAR else math.inf
        if abs(depth) > (NEAR if appears else CLEAR) or time - side.beyond_since >= STAY_SECONDS:
            return self.cross(track, place, side.passed)
        return []

    def extend_backwards(self, track: int) -> list[Event]:
        followed, events = self.objects[track], []
        if (velocity := followed.velocity()) is not None:
            time, first = followed.course[0]
            earlier = (first - velocity * min(EXTENSION_SECONDS, time - self.began)).clip(0, self.size)
            for line in self.lines:
                before, after = line.depth(np.array([earlier, first]), self.size)
                if (before >= 0) != (after >= 0) and line.is_between_ends(first, self.size):
                    events.append(self.event(track, line, time, "in" if after >= 0 else "out"))
        return events

    def extend_forwards(self, track: int) -> list[Event]:
        followed, events = self.objects[track], []
        if (velocity := followed.velocity()) is not None:
            time, last = followed.course[-1]
            seconds = min(EXTENSION_SECONDS, self.time - time)
            later = (last + velocity * seconds).clip(0, self.size)
            for line in self.lines:
                depth = float(line.depth(later[None], self.size)[0] / followed.size)
                events += self.follow(track, line, depth, time + seconds, later)
        return events

    def event(self, track: int, place: Place, time: float, direction: Literal["in", "out"]) -> Event:
        followed = self.objects[track]
        return Event(followed.name, track, time, time, followed.score, place=place.name, direction=direction)

    def cross(self, track: int, place: Place, time: float) -> list[Event]:
        followed = self.objects[track]
        old = followed.sides[place]
        followed.sides[place] = Side(not old.inside, old.depth, abs(old.depth))
        if not old.through:  # it went round the line's end
            return []
        return [self.event(track, place, time, "out" if old.inside else "in")]

    def retire(self, before: float) -> list[Event]:
        """Settle and forget the objects that were last seen before this time."""
        events = []
        for track in [track for track, followed in self.objects.items() if followed.seen < before]:
            followed = self.objects[track]
            events += self.extend_forwards(track)
            for place, side in followed.sides.items():
                # One that never got away from the border, on either side, only stood on it.
                if side.passed is not None and max(side.farthest, abs(side.depth)) > NEAR:
                    events += self.cross(track, place, side.passed)
                has_left = followed.seen < self.time - LAST_MOMENT
                if not isinstance(place, Line) and followed.sides[place].inside and has_left:
                    events += self.cross(track, place, followed.seen)
            del self.objects[track]
        return events

    def finish(self) -> list[Event]:
        return self.retire(math.inf)
