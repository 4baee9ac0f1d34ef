"""A spread of a user's pictures, as a network takes them. The ranges for int8 are measured on these."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from yolocli.base.errors import YoloError
from yolocli.geometry.framing import Framing
from yolocli.media.sources.opening import open_source

MAX_FRAMES = 3000  # that are decoded, so that hours of video take no longer than minutes


def spread(files: Sequence[Path], count: int) -> list[Path]:
    """At most `count`, at even intervals."""
    taken = min(count, len(files))
    return [files[number * len(files) // taken] for number in range(taken)]


def pictures_of(files: Sequence[Path], framing: Framing, count: int) -> Iterator[np.ndarray]:
    """At most `count`, from videos and pictures. What cannot be read is passed over, unless that is all."""
    chosen, given, failure = spread(files, count), 0, None
    for number, file in enumerate(chosen):
        share = (count + number) // len(chosen)  # the shares add up to `count`
        try:
            with closing(open_source(file, sound=False)) as source:
                step = max(min(source.total or MAX_FRAMES, MAX_FRAMES // len(chosen)) // share, 1)
                first = step // 2 if source.total else 0  # a video's very first frame is often black or empty
                for frame in itertools.islice(source, first, first + (share - 1) * step + 1, step):
                    given += 1
                    yield frame.as_input(framing)[0]
        except YoloError as error:
            failure = error
    if failure and not given:
        raise failure
