"""Reading a recording for a frame now and then, with as little decoding as that allows."""

import itertools
from collections.abc import Generator, Iterator

from yolocli.base.machine import allowed_cores
from yolocli.media.decoding import Decoder
from yolocli.media.frame import Frame
from yolocli.media.sources.source import Source
from yolocli.media.sources.video_file import VideoFile
from yolocli.media.stretches import Stretch, split
from yolocli.media.timeline import FrameClock
from yolocli.runtime.skimming import MAX_STRETCH

PLENTY = 10  # frames in an interval, from which those that no others depend on are not decoded


class SparseFrames(Source):
    """At least a frame in `every` seconds. Where key frames are so close, only those are decoded."""

    def __init__(self, video: VideoFile, every: float) -> None:
        self.video, self.every = video, every
        self.label, self.rate, self.total = video.label, video.rate, video.total
        # There is no encoder to share the cores with.
        video.decoder.codec.thread_count = min(2 * video.decoder.threads, allowed_cores())
        self.key_decoder = Decoder(video.demuxer, own_codec=True)

    def key_frame(self, stretch: Stretch) -> Frame | None:
        """None if it is not whole by itself, as with intra refresh."""
        frames = [*self.key_decoder.decode(stretch.packets[0]), *self.key_decoder.restart()]
        return frames[0] if frames and not frames[0].raw.is_corrupt else None

    def decoded(self) -> Iterator[Frame]:
        decoder, is_decoding = self.video.decoder, False
        stretches = split(self.video.demuxer.packets(), min(self.every, MAX_STRETCH))
        for stretch, following in itertools.pairwise(itertools.chain(stretches, [None])):
            assert stretch
            if stretch.keyed and following and following.keyed and (frame := self.key_frame(stretch)):
                yield from decoder.restart() if is_decoding else ()
                yield frame
                is_decoding = False
                continue
            if not is_decoding and stretch.keyed and (self.rate or 0) * self.every >= PLENTY:
                decoder.codec.skip_frame = "NONREF"
            is_decoding = True
            for packet in stretch.packets:
                yield from decoder.decode(packet)
        yield from decoder.decode(None)

    def __iter__(self) -> Generator[Frame]:
        clock, count = FrameClock(), 0
        for frame in self.decoded():
            frame.time = clock.place(frame.time, frame.duration)
            frame.index = round(frame.time * (self.rate or 25))
            count += 1
            yield frame
        self.video.decoder.lost = 0  # frames are left out on purpose, so only errors count
        self.video.report_losses(count and self.video.demuxer.count, read_to_end=True)

    def close(self) -> None:
        self.video.close()
