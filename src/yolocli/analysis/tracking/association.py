"""Which detection continues which track.

Each pair gets the log odds that the two are one object, from position, colour, class and score, and the assignment
with the highest total wins. As in ByteTrack (Zhang et al. 2022), a weak detection may continue a track but not
start one. Boxes are kept in the background's coordinates, so that the camera's motion is not taken for theirs.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import lap
import numpy as np

from yolocli.analysis.tracking import appearance
from yolocli.analysis.tracking.camera import NO_MOVE, CameraMotion
from yolocli.analysis.tracking.kalman import BoxFilters, noise_of, size_of, to_centres
from yolocli.analysis.tracking.pixels import Pixels
from yolocli.geometry.boxes import TINY, area, intersection
from yolocli.geometry.detections import Detections

SAME_OBJECT = 0.75  # the IoU beyond which two detections are one object, whatever their classes
SURE = 0.5  # a detection that scores less starts no track where it lies mostly on a better one of its class

# Seconds for which a missed track is kept.
REMEMBER = 5.0
REMEMBER_BRIEFLY = 0.5  # if it is unconfirmed, or has left the picture

LONGEST_STEP = 1.0  # seconds. Over more, as in a time-lapse, a prediction would be too vague to match anything.

# A track's evidence is the sum of its scores above DOUBTFUL, each times the seconds that its frame stands for.
DOUBTFUL = 0.2
LONGEST_FRAME = 0.2
CONFIRMING_EVIDENCE = 0.05
CONFIRMING_HITS = 3

# The log odds of a pair.
GATE = 5.0  # standard deviations, beyond which there is no pair
EVEN_SPREAD = 0.7  # box sizes: a prediction as vague as this speaks neither for a pair nor against it
TAILS = 8.0  # degrees of freedom of the errors' t-distribution: a box that is partly hidden jumps
EVEN_COLOUR = 0.15  # the distance of colours that is as likely for one object as for two
SAME_COLOUR = 0.05  # a smaller distance says no more
COLOUR_WEIGHT = 6.0
COLOUR_MEMORY = 2.0  # seconds
OTHER_CLASS = 3.0
SENIORITY = 10.0  # confirmed tracks choose before new ones


@dataclass(eq=False)
class Track:
    seen: float = 0.0  # the time of its latest detection
    score: float = 0.0  # of that detection
    hits: int = 0
    evidence: float = 0.0
    confirmed: bool = False
    lasting: bool = False  # it has passed the stricter test of a tracker that looks ahead
    class_id: int = 0
    votes: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    id: int = 0  # from when it is first reported

    def count(self, time: float, score: float, class_id: int, evidence: float) -> None:
        self.seen, self.score, self.hits = time, score, self.hits + 1
        self.evidence = max(self.evidence + evidence, 0)
        self.confirmed |= self.hits >= CONFIRMING_HITS and self.evidence >= CONFIRMING_EVIDENCE
        self.votes[class_id] += score
        if self.votes[class_id] > self.votes[self.class_id]:
            self.class_id = class_id


class Sighting(NamedTuple):
    """A track's detection in one frame."""

    track: Track
    box: list[float]  # as in `Observations`
    speed: float  # box sizes a second


class Observations(NamedTuple):
    """A frame's detections, as the tracker compares them."""

    boxes: np.ndarray  # [N, 4] centre, width and height, in the background's coordinates
    noise: np.ndarray  # [N, 4] their variances
    scores: np.ndarray
    class_ids: np.ndarray
    colours: np.ndarray  # [N, appearance.LENGTH], all 0 without a picture


def one_per_object(found: Detections) -> Detections:
    """The detector suppresses overlaps within a class only, so it may find an object under several."""
    if len(set(found.class_ids.tolist())) < 2:
        return found
    xywh = found.boxes.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    kept = cv2.dnn.NMSBoxes(xywh, found.scores, 0, SAME_OBJECT)  # type: ignore[arg-type]
    return found if len(kept) == len(found) else found[np.array(kept, int)]


def is_fragment(found: Detections, rows: np.ndarray) -> np.ndarray:
    """Which of these detections are probably a part of another, or a box round it and its neighbour."""
    boxes, scores = found.boxes[rows, None], found.scores[rows, None]
    covered = intersection(boxes, found.boxes) > np.minimum(area(boxes), area(found.boxes)) / 2
    better = (found.class_ids[rows, None] == found.class_ids) & (scores < np.minimum(found.scores, SURE))
    return (covered & better).any(1)


def newcomers(found: Detections, matched: np.ndarray, conf: float) -> np.ndarray:
    """The detections that start tracks."""
    free = found.scores > conf
    free[matched] = False
    rows = free.nonzero()[0]
    return rows[~is_fragment(found, rows)] if len(rows) else rows


def best_pairs(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns with the highest total, using none twice and no entry that is 0."""
    columns = lap.lapjv(-gains, extend_cost=True, return_cost=False)[0]
    rows = (columns >= 0).nonzero()[0]
    rows = rows[gains[rows, columns[rows]] > 0]
    return rows, columns[rows]


class Associator:
    """The tracks of one video. `tracks`, `filters` and `colours` have a row for each."""

    def __init__(self, conf: float) -> None:
        self.conf = conf
        self.tracks: list[Track] = []
        self.filters = BoxFilters()
        self.colours = appearance.undescribed(0)
        self.camera = CameraMotion()
        self.offset = np.zeros(4)  # added to a box in the background's coordinates, it gives one in the picture's
        self.time: float | None = None
        self.interval = 0.0  # seconds between the last two frames

    def update(self, found: Detections, time: float, pixels: Pixels | None) -> list[Sighting]:
        """Take a frame. Gives the tracks that were detected in it."""
        move = self.camera.update(pixels, found.boxes) if pixels else NO_MOVE
        self.offset = self.offset + np.array([*move.shift, 0, 0])
        if move.cut:
            self.keep([])
        self.advance(time, found.size)
        found = one_per_object(found)
        if not len(found):
            return []
        observed = self.observe(found, pixels)
        rows, columns = self.match(observed)
        self.correct(rows, observed, columns)

        if len(new := newcomers(found, columns, self.conf)):
            rows, columns = np.concatenate((rows, self.start(observed, new))), np.concatenate((columns, new))

        tracks = [self.tracks[row] for row in rows.tolist()]
        doubtful, seconds = min(self.conf, DOUBTFUL), min(self.interval, LONGEST_FRAME)
        scores, class_ids = found.scores[columns].tolist(), found.class_ids[columns].tolist()
        for track, score, class_id in zip(tracks, scores, class_ids, strict=True):
            track.count(time, score, class_id, evidence=(score - doubtful) * seconds)
        return list(
            map(Sighting, tracks, observed.boxes[columns].tolist(), self.filters.speeds(rows).tolist(), strict=True)
        )

    def advance(self, time: float, size: tuple[int, int] | None) -> None:
        """Move the tracks on to this time, and forget those that have been missed for too long."""
        elapsed = 0.0 if self.time is None else max(time - self.time, 0.0)
        # A time-lapse needs a longer memory. The interval before this one tells it from a stream's outage.
        shortest_memory = 2.5 * (self.interval or elapsed)
        self.time, self.interval = time, elapsed
        if not self.tracks:
            return
        self.filters.predict(min(self.interval, LONGEST_STEP))
        width, height = size or (math.inf, math.inf)
        kept = []
        for row, (x, y, w, h) in enumerate((self.filters.boxes + self.offset).tolist()):
            track, inside = self.tracks[row], -w / 2 < x < width + w / 2 and -h / 2 < y < height + h / 2
            memory = REMEMBER if track.confirmed and inside else REMEMBER_BRIEFLY
            if abs(time - track.seen) <= max(memory, shortest_memory):
                kept.append(row)
        self.keep(kept)

    def keep(self, rows: list[int]) -> None:
        if len(rows) < len(self.tracks):
            self.tracks, self.colours = [self.tracks[row] for row in rows], self.colours[rows]
            self.filters.keep(rows)

    def observe(self, found: Detections, pixels: Pixels | None) -> Observations:
        boxes = to_centres(found.boxes) - self.offset
        colours = appearance.describe(pixels, found.boxes) if pixels else appearance.undescribed(len(found))
        return Observations(boxes, noise_of(boxes, found.scores), found.scores, found.class_ids, colours)

    def match(self, observed: Observations) -> tuple[np.ndarray, np.ndarray]:
        """The rows of tracks, and the observations that continue them."""
        rows, columns = self.near_pairs(observed)
        if not len(rows):
            return rows, columns
        odds = self.log_odds(rows, observed, columns)
        confirmed = np.array([track.confirmed for track in self.tracks])
        gains = np.zeros((len(self.tracks), len(observed.boxes)))
        gains[rows, columns] = (odds + SENIORITY * confirmed[rows]) * (odds > 0)
        return best_pairs(gains)

    def near_pairs(self, observed: Observations) -> tuple[np.ndarray, np.ndarray]:
        """Those within the gate across and down. In a crowd they are few, and only they are compared further."""
        boxes, variances = self.filters.boxes, self.filters.variances
        across = (boxes[:, :1] - observed.boxes[:, 0]) ** 2 < GATE**2 * (variances[:, :1] + observed.noise[:, 0])
        rows, columns = across.nonzero()
        down = (boxes[rows, 1] - observed.boxes[columns, 1]) ** 2
        near = down < GATE**2 * (variances[rows, 1] + observed.noise[columns, 1])
        return rows[near], columns[near]

    def log_odds(self, rows: np.ndarray, observed: Observations, columns: np.ndarray) -> np.ndarray:
        boxes = observed.boxes[columns]
        variances = self.filters.variances[rows] + observed.noise[columns]
        errors = ((self.filters.boxes[rows] - boxes) ** 2 / variances).sum(1)  # squared Mahalanobis distances
        vagueness = np.log(variances / (EVEN_SPREAD * size_of(boxes)) ** 2).sum(1) / 2
        odds = np.log(observed.scores[columns] + TINY) - vagueness - (TAILS + 4) / 2 * np.log1p(errors / TAILS)

        distances = appearance.distance(self.colours[rows], observed.colours[columns], unknown=EVEN_COLOUR)
        odds += COLOUR_WEIGHT * np.log(EVEN_COLOUR / np.maximum(distances, SAME_COLOUR))
        class_ids = np.array([track.class_id for track in self.tracks])
        odds -= OTHER_CLASS * (class_ids[rows] != observed.class_ids[columns])
        return odds * (errors < GATE**2)

    def correct(self, rows: np.ndarray, observed: Observations, columns: np.ndarray) -> None:
        self.filters.correct(rows, observed.boxes[columns], observed.noise[columns])
        weights = observed.scores[columns, None]
        fading = np.exp(weights * (-self.interval / COLOUR_MEMORY))
        self.colours[rows] = fading * self.colours[rows] + weights * observed.colours[columns]

    def start(self, observed: Observations, columns: np.ndarray) -> np.ndarray:
        """Gives the new tracks' rows."""
        first = len(self.tracks)
        self.tracks += [Track() for _ in columns]
        self.filters.add(observed.boxes[columns], observed.noise[columns])
        self.colours = np.concatenate((self.colours, observed.scores[columns, None] * observed.colours[columns]))
        return np.arange(first, len(self.tracks))
