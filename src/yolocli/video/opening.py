"""From what a user names to a source."""

from pathlib import Path

from yolocli.addresses import is_url
from yolocli.errors import YoloError
from yolocli.pictures import is_picture
from yolocli.video.camera import Camera
from yolocli.video.file import WHOLE, Excerpt, VideoFile
from yolocli.video.source import Pictures, Source
from yolocli.video.stream import Stream


def open_source(name: str | Path | int, excerpt: Excerpt = WHOLE) -> Source:
    """A camera's index or device, a URL, or the path of a video or a picture."""
    source: Source
    if isinstance(name, int) or str(name).startswith(("/dev/video", "/dev/v4l/")):
        source = Camera(name if isinstance(name, int) else str(name))
    elif is_url(name):
        source = Stream(str(name))
        if source.decoder.container.duration and str(name).lower().startswith(("http", "file")):
            source.decoder.container.close()  # a recording on a web server: it has an end, and can wait for us
            return VideoFile(str(name), excerpt)
    elif Path(name).is_file() and not Path(name).stat().st_size:
        raise YoloError(f"{name} is empty. Copy or record it again.")
    else:
        return Pictures([Path(name)]) if is_picture(Path(name)) else VideoFile(str(name), excerpt)
    if excerpt != WHOLE:
        raise YoloError(f"{source.name} is live, so start, end and stride do not apply. Use --duration to end it.")
    return source
