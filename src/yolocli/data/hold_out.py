"""Choosing validation pictures. Neighbouring frames are nearly the same, so a video's go together."""

import hashlib
import itertools
import os
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from yolocli.data.formats.listing import Entry
from yolocli.data.frame_names import moment_of

MAX_HELD_OUT = 250
GAP = 0.9  # seconds: a frame that is nearer to one of the other split is left out
MAX_SHARE = 1 / 3  # of all frames, that whole videos may take
COMMON = 0.1  # of a video's frames, that show a class which matters in it
MIN_LEFT = 1 / 3  # of the frames with such a class, that must stay for training


class Shot(NamedTuple):
    """A labelled frame."""

    time: float
    entry: Entry
    classes: frozenset[str]


def shuffled_place(name: str) -> bytes:
    return hashlib.sha256(os.fsencode(name)).digest()


def classes_in(entry: Entry) -> frozenset[str]:
    try:
        return frozenset(item.name for item in entry.read().objects)
    except OSError, ValueError:  # it is reported when the split is read
        return frozenset()


def by_video(entries: Iterable[Entry]) -> tuple[dict[str, list[Shot]], list[Entry]]:
    """Each video's frames in order, and the other pictures."""
    videos, stills = defaultdict(list), []
    for entry in entries:
        if moment := moment_of(entry.picture):
            videos[moment.video].append(Shot(moment.time, entry, classes_in(entry)))
        else:
            stills.append(entry)
    return {video: sorted(shots, key=lambda shot: shot.time) for video, shots in videos.items()}, stills


def whole_videos(videos: dict[str, list[Shot]], count: int) -> list[str]:
    """Videos with about `count` frames in all, if there are such. They show objects, but are no class's main source."""
    shown = {video: Counter(name for shot in shots for name in shot.classes) for video, shots in videos.items()}
    overall: Counter[str] = Counter()
    for counts in shown.values():
        overall.update(counts)
    left, most = overall.copy(), MAX_SHARE * sum(map(len, videos.values()))

    def rank(video: str) -> tuple[int, bytes]:
        return max(len(videos[video]), 2 * count), shuffled_place(Path(video).name)

    chosen, taken = [], 0
    for video in sorted(videos, key=rank):
        size, counts = len(videos[video]), shown[video]
        needed = any(n >= COMMON * size and left[name] - n < MIN_LEFT * overall[name] for name, n in counts.items())
        if taken < count and taken + size <= most and (counts or not overall) and not needed:
            chosen.append(video)
            taken += size
            left.subtract(counts)
    return chosen if 2 * taken >= count else []


def stretch(shots: list[Shot], count: int) -> slice:
    """The last `count` frames in a row that show objects as often as the whole video does, or as near as any do."""
    before = [0, *itertools.accumulate(bool(shot.classes) for shot in shots)]
    usual = before[-1] * count / len(shots)
    start = max(range(len(shots) - count + 1), key=lambda at: (min(before[at + count] - before[at], usual), at))
    return slice(start, start + count)


def apart_from(held: list[Shot], others: list[Shot]) -> list[Shot]:
    """Without those that are too near the stretch, up to half its length."""

    def distance(shot: Shot) -> float:
        return max(held[0].time - shot.time, shot.time - held[-1].time)

    nearest = sorted(others, key=distance)[: len(held) // 2] if held else []
    near = {shot.entry.picture for shot in nearest if distance(shot) < GAP}
    return [shot for shot in others if shot.entry.picture not in near]


def split_videos(videos: dict[str, list[Shot]], count: int) -> tuple[list[Shot], list[Shot]]:
    train: list[Shot] = []
    val: list[Shot] = []
    if whole := set(whole_videos(videos, count)):
        for video, shots in videos.items():
            (val if video in whole else train).extend(shots)
        return train, val
    total, passed = sum(map(len, videos.values())), 0
    for video in sorted(videos):
        shots = videos[video]
        passed += len(shots)
        held = stretch(shots, round(count * passed / total) - len(val))
        train += apart_from(shots[held], shots[: held.start] + shots[held.stop :])
        val += shots[held]
    return train, val


def split_off(entries: Sequence[Entry], at_least: int = 1) -> tuple[list[Entry], list[Entry]]:
    """Those for training, and about a tenth for validation: whole videos, or else a stretch of each.

    Among other pictures the choice depends on file names alone, so a model and its teacher hold out the same ones.
    """
    videos, stills = by_video(entries)
    count = min(max(len(entries) // 10, at_least), MAX_HELD_OUT)
    of_stills = round(count * len(stills) / max(len(entries), 1))
    stills.sort(key=lambda entry: shuffled_place(entry.picture.stem))
    train, val = ([shot.entry for shot in shots] for shots in split_videos(videos, count - of_stills))
    return stills[of_stills:] + train, stills[:of_stills] + val


def split_additions(entries: Sequence[Entry], earlier: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
    """For pictures that join a data set. A frame among its video's earlier ones goes where those around it are.

    A frame on the border between two splits is left out.
    """
    known = defaultdict(list)
    for split, part in earlier.items():
        for video, time in filter(None, (moment_of(entry.picture) for entry in part)):
            known[video].append((time, split))
    for frames in known.values():
        frames.sort()
    reserved = {video for video, frames in known.items() if all(split != "train" for _, split in frames)}

    parts: dict[str, list[Entry]] = defaultdict(list)
    free = []
    for entry in entries:
        if not (moment := moment_of(entry.picture)) or not (frames := known.get(moment.video, [])):
            free.append(entry)
            continue
        at = bisect(frames, (moment.time, ""))
        around = frames[max(at - 1, 0) : at + 1]
        is_beyond = len(around) == 1 and abs(around[0][0] - moment.time) >= GAP
        if is_beyond and moment.video not in reserved:
            free.append(entry)
        elif around[0][1] == around[-1][1]:
            parts[around[0][1]].append(entry)
    train, val = split_off(free, at_least=int(len(free) > 1 and not earlier.get("val")))
    parts["train"] += train
    parts["val"] += val
    return parts
