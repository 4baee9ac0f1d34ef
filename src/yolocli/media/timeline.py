"""One clock for a source's picture and sound.

Timestamps start anywhere, restart where recordings were joined, and are sometimes wrong. The picture decides where
each part of the source lies on the clock, and the sound moves with it, so the two stay in sync. Gaps are kept.
All values are in seconds. A stamp is the source's own, a time is on the clock, and NaN stands for a missing one.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

JITTER = 0.05  # a step that is no larger is noise
REORDERING = 1.0  # how far decoding times may step back between key frames without being a join
MIN_GAP = 0.5  # a shorter one is no sign of a join or of a missing part
SKEW = 2.0  # how far sound and picture may be apart in a stream, where they meet a join
MAX_SOUND_LEAD = 30.0  # sound that leaps further ahead of the picture has a wrong stamp
MAX_WAITING = 10_000  # packets of sound that may wait for the picture


class Join(NamedTuple):
    time: float  # where the part before it ends
    shift: float  # from stamps to times, for the part after it


class PictureClock:
    """Takes the picture's packets in decoding order."""

    def __init__(self, origin: float, max_gap: float) -> None:
        self.max_gap = max_gap  # a longer leap is a join
        self.shift = -origin
        self.latest = -math.inf  # the greatest time so far
        self.end = 0.0  # of that frame
        self.gaps = 0.0  # the sum of those before key frames
        self.decoding_time = -math.inf  # of the previous packet
        self.joins: deque[Join] = deque(maxlen=1000)  # those that the sound has not come to

    def place(self, stamp: float, decoding_stamp: float, duration: float, is_key: bool) -> float:
        """The packet's time."""
        if math.isnan(stamp):
            self.end += duration
            return math.nan
        time = stamp + self.shift
        # Frames are stored out of order, but no key frame is shown before a frame that was stored earlier.
        if is_key:
            steps_back = time < self.latest - JITTER
        else:
            steps_back = decoding_stamp + self.shift < self.decoding_time - REORDERING
        if steps_back or time > self.end + self.max_gap:
            self.join(stamp, self.end)
            time = stamp + self.shift
        self.decoding_time = decoding_stamp + self.shift
        if time > self.latest:
            if is_key and self.latest > -math.inf and time - self.end > MIN_GAP:
                self.gaps += time - self.end
            self.latest, self.end = time, time + duration
        return time

    def start(self, stamp: float, time: float) -> None:
        """Before the first packet: its stamp is this time."""
        self.shift, self.end = time - stamp, time

    def join(self, stamp: float, time: float) -> None:
        """From here on, this stamp is this time."""
        self.shift, self.decoding_time = time - stamp, -math.inf
        self.joins.append(Join(self.end, self.shift))


class SoundClock[Item]:
    """Takes the sound's packets. One that does not follow on waits until the picture shows whether it is a join."""

    def __init__(self, picture: PictureClock, one_clock: bool) -> None:
        self.picture, self.shift = picture, picture.shift
        self.one_clock = one_clock  # the format has one for all tracks, so the sound starts when it says
        self.start = self.end = math.nan  # of the previous packet
        self.waiting: deque[tuple[Item, float, float]] = deque()

    def add(self, item: Item, stamp: float, duration: float) -> None:
        self.waiting.append((item, stamp, duration))

    def ready(self, ended: bool = False) -> Iterator[tuple[Item, float]]:
        """The packets whose time is known by now, with that time."""
        while self.waiting:
            item, stamp, duration = self.waiting[0]
            if math.isnan(stamp):
                time = 0.0 if math.isnan(self.end) else self.end
            elif self.settle(stamp, may_wait=not ended and len(self.waiting) < MAX_WAITING):
                time = stamp + self.shift
            else:
                return
            self.waiting.popleft()
            self.start, self.end = time, time + duration
            yield item, time

    def settle(self, stamp: float, may_wait: bool) -> bool:
        """Choose the shift for this stamp. False if it is too early to tell."""
        time, joins, now = stamp + self.shift, self.picture.joins, self.picture.end
        follows_on = self.start - JITTER <= time <= self.end + JITTER
        if follows_on and not (joins and time >= joins[0].time and now > joins[0].time + SKEW):
            return True
        is_first = math.isnan(self.end)
        previous_end = now if is_first else self.end
        earliest = -math.inf if is_first else previous_end
        if joins:
            earliest = min(earliest, joins[0].time)
            self.follow_picture(stamp, follows_on)
        elif may_wait and now < self.end + SKEW and not self.start - JITTER <= time <= self.end + MIN_GAP:
            return False
        elif abs(stamp + self.picture.shift - previous_end) < SKEW:  # also if it is back from a jump of its own
            self.shift = self.picture.shift
        elif self.waiting[-1][1] < stamp - MIN_GAP:  # a leap that later packets take back
            self.shift = previous_end - stamp
        latest = math.inf if is_first and self.one_clock else max(now, previous_end) + MAX_SOUND_LEAD
        if not earliest - SKEW < stamp + self.shift < latest:
            self.shift = previous_end - stamp  # the sound alone has jumped
        return True

    def follow_picture(self, stamp: float, follows_on: bool) -> None:
        """Go to the part of the source that puts this stamp nearest to the picture. Parts may have no sound."""

        def distance(shift: float) -> float:
            return abs(stamp + shift - self.picture.end)

        joins = self.picture.joins
        nearest = min(joins, key=lambda join: distance(join.shift))
        while joins.popleft() is not nearest:
            pass
        picture_alone_jumped = follows_on and distance(self.shift) + SKEW / 2 < distance(nearest.shift)
        if not picture_alone_jumped:
            self.shift = nearest.shift


class FrameClock:
    """Takes decoded frames. Each gets a later time than the one before, even in a raw stream, which has none."""

    def __init__(self) -> None:
        self.latest, self.end = -math.inf, 0.0

    def place(self, time: float, duration: float) -> float:
        self.latest = max(self.end if math.isnan(time) else time, self.latest + 0.001)
        self.end = self.latest + duration
        return self.latest
