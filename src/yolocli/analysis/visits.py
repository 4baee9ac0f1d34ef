"""From tracked objects to visits: one event for each stay of an object, however its track breaks or strays.

A moving object is followed by its track's id. One that has stood still for a while is *parked*, and is followed by its
place, since others that pass it can take its id with them.
"""

import math
from collections import Counter, deque
from dataclasses import dataclass, field

import numpy as np

from yolocli.analysis.change import Thumbnail
from yolocli.analysis.events import Event
from yolocli.geometry.boxes import area, iou
from yolocli.geometry.detections import Detections
from yolocli.geometry.places import EDGE, Area
from yolocli.media.frame import Frame

MIN_SIGHTINGS = 3
GONE_SECONDS = 4.0  # unseen for so long, an object has left. One that stood still is given longer:
PATIENCE, MAX_PATIENCE = 3.0, 300.0  # so many times as long as it stood, up to so many seconds
STITCH_SECONDS, STITCH_IOU = 1.5, 0.3  # a new track that begins so near to where one broke off continues it
VELOCITY_SECONDS = 0.5  # over which it is averaged
SAME_PLACE = 0.6  # IoU
PARKED_SECONDS = 3.0
BEFORE_SECONDS = 1.5  # a picture from so long before a visit shows its place without it
EMPTY_SECONDS = 1.5  # for which an object's place looks like that again before it has gone
DEPARTED_SECONDS = 2.0  # a track that leaves a parked object's place is that object, if the place stays empty so long


@dataclass(eq=False)
class Visit:
    event: Event
    track: int | None  # the id that it is followed by
    box: np.ndarray  # the latest
    place: np.ndarray  # the box when it last came to rest
    still_since: float
    votes: Counter[str] = field(default_factory=Counter)  # sightings by class
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels a second
    quality: float = 0.0  # of its best frame
    latest: tuple[Frame, Detections] | None = None
    before: Thumbnail | None = None  # of the picture before it came
    look: Thumbnail | None = None  # and when it was last seen
    empty_since: float = math.inf
    came_from: Visit | None = None  # the parked object that this may be

    @property
    def stood(self) -> float:
        return self.event.end - self.still_since

    @property
    def parked(self) -> bool:
        return self.stood >= PARKED_SECONDS

    def heading(self, time: float) -> np.ndarray:
        """Where its box would be by then."""
        return self.box + np.tile(self.velocity, 2) * (time - self.event.end)

    def see(self, frame: Frame, found: Detections, row: int) -> None:
        if (elapsed := frame.time - self.event.end) > 0:
            shift = (found.boxes[row] - self.box).reshape(2, 2).mean(0)
            self.velocity = self.velocity + (shift / elapsed - self.velocity) * min(elapsed / VELOCITY_SECONDS, 1)
        event, self.box, score = self.event, found.boxes[row], float(found.scores[row])
        if iou(self.box, self.place) < SAME_PLACE:
            self.place, self.still_since = self.box, frame.time
        self.votes[found.classes[found.class_ids[row]]] += 1
        event.name, event.end, event.score = self.votes.most_common(1)[0][0], frame.time, max(event.score, score)
        # The best frame shows the object clearly, large and whole.
        cut = bool((self.box[:2] <= EDGE).any() or (self.box[2:] >= np.subtract(frame.size, EDGE)).any())
        quality = score * float(area(self.box)) ** 0.25 * (0.7 if cut else 1)
        alone = Detections(found.boxes[[row]], found.scores[[row]], found.class_ids[[row]], found.classes)
        self.latest = (frame, alone)
        if quality > self.quality:
            self.quality, event.best = quality, self.latest

    def forget_best(self) -> None:
        """From here on, only later frames compete."""
        assert self.latest
        self.quality, self.event.best, self.event.score = 0.0, self.latest, float(self.latest[1].scores[0])

    def absorb(self, later: Visit) -> None:
        self.track, self.box, self.place, self.still_since = later.track, later.box, later.place, later.still_since
        self.votes, self.latest = self.votes + later.votes, later.latest
        self.event.end, self.event.score = later.event.end, max(self.event.score, later.event.score)


def nearest(box: np.ndarray, boxes: np.ndarray, free: np.ndarray, min_iou: float) -> int | None:
    overlaps = iou(box[None], boxes) * free
    return int(overlaps.argmax()) if overlaps.max(initial=0) > min_iou else None


class Visits:
    """One video's. A visit is an event if it lasts `min_time`, less the margin of its two ends."""

    def __init__(self, min_time: float, within: Area, source: str = "") -> None:
        self.min_length, self.within, self.source = max(min_time - 1, min_time / 2), within, source
        self.visits: list[Visit] = []
        self.ended: list[Event] = []
        self.thumbnails: deque[tuple[float, Thumbnail]] = deque()  # back to the last that is `BEFORE_SECONDS` old

    def update(self, frame: Frame, tracked: Detections, raw: Detections, thumbnail: Thumbnail) -> None:
        """Frames may be seconds apart where nothing changes. The tracker can miss things then, so `raw` counts too."""
        self.end_those_gone(frame.time)
        self.thumbnails.append((frame.time, thumbnail))
        while len(self.thumbnails) > 2 and frame.time - self.thumbnails[1][0] >= BEFORE_SECONDS:
            self.thumbnails.popleft()
        tracked = tracked if tracked.predicted is None else tracked[~tracked.predicted]
        tracked, raw = (found[self.within.holds(found.boxes, frame.size)] for found in (tracked, raw))
        assert tracked.track_ids is not None
        ids, free = tracked.track_ids.tolist(), np.ones(len(tracked), bool)

        def take(visit: Visit, row: int | None) -> None:
            if row is not None:
                visit.track, free[row] = ids[row], False
                visit.see(frame, tracked, row)

        moving = [visit for visit in self.visits if not visit.parked]
        arriving = np.isin(ids, [visit.track or 0 for visit in moving])
        for visit in self.visits:
            if visit.parked:
                # What moves into a place that has been empty for a while is another object.
                was_empty = frame.time - visit.event.end > STITCH_SECONDS
                take(visit, nearest(visit.place, tracked.boxes, free & ~(arriving & was_empty), SAME_PLACE))
        for visit in moving:
            # The tracker may know an object again that has been away, which is another visit.
            is_recent = frame.time - visit.event.end <= STITCH_SECONDS
            row = ids.index(visit.track) if visit.track in ids else None
            if row is not None and free[row] and (is_recent or iou(visit.box, tracked.boxes[row]) > STITCH_IOU):
                take(visit, row)
        for visit in moving:
            if 0 < frame.time - visit.event.end <= STITCH_SECONDS:
                alike = free & (tracked.names == visit.event.name)
                take(visit, nearest(visit.heading(frame.time), tracked.boxes, alike, STITCH_IOU))
        for row in free.nonzero()[0].tolist():
            self.begin(frame, tracked, row, ids[row])
        self.sustain(frame, raw)
        self.settle_departures(frame.time)
        for visit in self.visits:
            if visit.event.end == frame.time:
                visit.look, visit.empty_since = thumbnail, math.inf
            elif visit.stood >= 1:  # one that moved may be behind what is there now
                visit.empty_since = min(visit.empty_since, frame.time) if self.is_empty(visit) else math.inf

    def is_empty(self, visit: Visit) -> bool:
        """Whether the place of an object that is not seen shows that it has gone, and not that it is hidden."""
        assert visit.look
        (_, previous), (_, now), box = self.thumbnails[-2], self.thumbnails[-1], visit.box[None]
        if visit.before and visit.look.differs_within(visit.before, box):
            return not now.differs_within(visit.before, box)
        return now.shows_new_object(visit.look, visit.box) and not now.differs_within(previous, box)

    def begin(self, frame: Frame, tracked: Detections, row: int, track: int) -> None:
        event = Event(tracked.names[row], track, frame.time, frame.time, 0.0, self.source)
        visit = Visit(event, track, tracked.boxes[row], tracked.boxes[row], frame.time)
        for other in self.visits:
            is_beside = other.track == track or iou(other.place, visit.box) > STITCH_IOU
            if other.parked and other.event.end < frame.time and is_beside:
                visit.came_from = other
            if other.track == track:
                other.track = None
        if frame.time - self.thumbnails[0][0] >= BEFORE_SECONDS:
            visit.before = self.thumbnails[0][1]
        visit.see(frame, tracked, row)
        self.visits.append(visit)

    def sustain(self, frame: Frame, raw: Detections) -> None:
        """A detection that is nobody else's, where an object was last seen, is that object."""
        if missed := [visit for visit in self.visits if visit.event.end < frame.time]:
            seen = np.array([visit.box for visit in self.visits if visit not in missed]).reshape(-1, 4)
            free = iou(raw.boxes[:, None], seen[None]).max(1, initial=0) < SAME_PLACE
            for visit in missed:
                alike = free & (raw.names == visit.event.name)
                if (row := nearest(visit.box, raw.boxes, alike, SAME_PLACE)) is not None:
                    free[row] = False
                    visit.see(frame, raw, row)

    def settle_departures(self, time: float) -> None:
        for visit in list(self.visits):
            if origin := visit.came_from:
                if origin not in self.visits or origin.event.end > visit.event.start + DEPARTED_SECONDS / 4:
                    visit.came_from = None
                elif time - visit.event.start > DEPARTED_SECONDS:
                    origin.absorb(visit)
                    self.visits.remove(visit)

    def end_those_gone(self, time: float) -> None:
        for visit in list(self.visits):
            # Without a picture of the empty place, what stands still in front of the object looks the same.
            is_empty = time - visit.empty_since >= (EMPTY_SECONDS if visit.before else GONE_SECONDS)
            has_gone = is_empty and not any(other.came_from is visit for other in self.visits)
            if has_gone or time - visit.event.end > GONE_SECONDS + min(PATIENCE * visit.stood, MAX_PATIENCE):
                self.visits.remove(visit)
                if self.is_event(visit):
                    self.ended.append(visit.event)

    def bridge(self, seconds: float) -> None:
        """The camera was down for so long. Its objects are where they were, for all that is known."""
        for visit in self.visits:
            visit.event.start, visit.event.end = visit.event.start + seconds, visit.event.end + seconds
            visit.still_since, visit.empty_since = visit.still_since + seconds, math.inf

    def is_event(self, visit: Visit) -> bool:
        return visit.votes.total() >= MIN_SIGHTINGS and visit.event.end - visit.event.start >= self.min_length

    def finish(self) -> None:
        self.settle_departures(math.inf)
        self.end_those_gone(math.inf)

    def take_ended(self) -> list[Event]:
        ended, self.ended = self.ended, []
        return ended
