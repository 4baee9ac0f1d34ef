"""From what a user names to a source."""

import os
from pathlib import Path

from yolocli.base.addresses import is_url, may_end
from yolocli.base.errors import YoloError
from yolocli.media.containers import STANDARD_INPUT
from yolocli.media.demuxing import Demuxer
from yolocli.media.pictures import opens_as_picture
from yolocli.media.sources.camera import Camera, CameraMode
from yolocli.media.sources.images import Picture
from yolocli.media.sources.source import WHOLE, Excerpt, Source
from yolocli.media.sources.stream import Stream
from yolocli.media.sources.video_file import VideoFile


def is_device(name: object) -> bool:
    return str(name).startswith(("/dev/video", "/dev/v4l/"))


def may_be_live(name: object) -> bool:
    """Only opening a URL tells for sure."""
    return isinstance(name, int) or is_device(name) or is_url(name)


def is_path(name: object) -> bool:
    """Whether it names a file, which may be missing, and not a camera, a URL or standard input."""
    return not may_be_live(name) and name != STANDARD_INPUT


def open_source(name: str | Path | int, excerpt: Excerpt = WHOLE, files_at_once: int = 1, sound: bool = True) -> Source:
    """A camera's index or device, a URL, the path of a video or a picture, or - for standard input."""
    if not isinstance(name, str | int | os.PathLike):
        raise YoloError(f"A {type(name).__name__} is no source. Give a path, a URL, a camera's index or frames.")
    source: Source
    if isinstance(name, int) or is_device(name):
        source = Camera(name if isinstance(name, int) else str(name), CameraMode())
    elif is_url(name):
        if "://" not in str(name):
            raise YoloError(f"{name} is not a URL. Write two slashes after the colon, and give it as a string.")
        demuxer = Demuxer(str(name))
        # A live playlist has a size too: that of its text.
        has_end = demuxer.container.duration or (not demuxer.is_playlist and (demuxer.container.size or 0) > 0)
        if has_end and may_end(name):  # a recording, which can wait for us
            return VideoFile(demuxer, excerpt, files_at_once, sound)
        source = Stream(demuxer, sound)
    elif name == STANDARD_INPUT:
        return VideoFile(Demuxer(STANDARD_INPUT), excerpt, files_at_once, sound)
    elif Path(name).is_dir():
        raise YoloError(f"{name} is a folder. Give one video or picture at a time.")
    elif Path(name).is_file() and not Path(name).stat().st_size:
        raise YoloError(f"{name} is empty. Copy or record it again.")
    elif opens_as_picture(Path(name)):
        return Picture(Path(name))
    else:
        return VideoFile(
            Demuxer(str(name), find_sound_until=excerpt.end if sound else 0), excerpt, files_at_once, sound
        )
    if excerpt != WHOLE:
        source.close()
        raise YoloError(f"{source.label} is live, so start, end and stride do not apply. Use --duration to end it.")
    return source
