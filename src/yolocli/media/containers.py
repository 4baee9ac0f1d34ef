"""Opening a file, standard input or a network address with FFmpeg."""

import errno
import math
import os
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from yolocli.base.addresses import is_url, public_name
from yolocli.base.errors import YoloError
from yolocli.geometry.framing import MAX_PIXELS

STANDARD_INPUT = "-"
TIMEOUT = 5.0  # seconds of silence after which a connection counts as lost
SEGMENT_TIMEOUT = 30.0  # the same for a playlist that gets no new segment
PLAYLIST_FORMATS = ("hls", "dash")
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS + 8192 * 64)}  # it counts each row's padding too
# Where an MPEG-TS goes on under other track numbers, as joined recordings do, it is still the same track.
INPUT_OPTIONS = DECODER_OPTIONS | {"merge_pmt_versions": "1"}
# A playlist on disk that has no end mark is a recording that broke off: read all of it, and wait for no more.
FILE_OPTIONS = {"live_start_index": "0", "m3u8_hold_counters": "2"}
LATE_TRACK_FORMATS = ("mpegts", "mpeg")  # these may declare a track anywhere, and PyAV passes over a late one's packets
# Look for tracks in all of a file, and keep none of its packets meanwhile. FFmpeg then goes back to the start.
SEARCH_OPTIONS = {"probesize": str(2**60), "scan_all_pmts": "1", "fflags": "+nobuffer"}
MAX_SEARCHED = 365 * 86_400  # seconds
NETWORK_OPTIONS = {
    "rtsp_transport": "tcp",
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    "live_start_index": "-2",  # one segment plays while the next is awaited
    "seg_max_retry": "2",
}
SEGMENT_OPTIONS = {"protocol_whitelist": "http,https,tcp,tls,httpproxy,crypto,data", "raw_packet_size": "32768"}
DEBIAN_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")


def connection_options() -> dict[str, str]:
    """PyAV's GnuTLS looks for certificates only where Red Hat keeps them, so it is given those that Python trusts."""
    import ssl  # slow to import, and a file needs none

    options = {"tls_verify": "1", "rw_timeout": str(round(TIMEOUT * 1e6))}
    certificates = os.environ.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile
    if not certificates and DEBIAN_CERTIFICATES.exists():  # a Python that was built for another system
        certificates = str(DEBIAN_CERTIFICATES)
    return options | {"ca_file": certificates} if certificates else options


class Segment:
    """A part of a playlist, fetched by FFmpeg with our certificates, which it does not pass on by itself."""

    def __init__(self, url: str, flags: int, options: dict[str, str]) -> None:
        self.chunks = self.fetch(url, options | connection_options() | SEGMENT_OPTIONS)
        self.unread = b""

    @staticmethod
    def fetch(url: str, options: dict[str, str]) -> Generator[bytes]:
        """One that fails ends early, and shows as a gap or a lost stream. PyAV would print an error with its URL."""
        with suppress(av.FFmpegError), av.open(url, format="data", options=options) as container:
            yield from map(bytes, container.demux())

    def read(self, size: int) -> bytes:
        self.unread = self.unread or next(self.chunks, b"")
        part, self.unread = self.unread[:size], self.unread[size:]
        return part

    def close(self) -> None:
        self.chunks.close()


def redirected(url: str) -> str:
    """Where a playlist really is. Its segments' addresses are relative to that."""
    import http.client
    import ssl
    import urllib.request

    if "@" not in urlsplit(url).netloc:  # urllib would take a user and password for a part of the host's name
        with suppress(OSError, ValueError, http.client.HTTPException):
            trusted = ssl.create_default_context(cafile=connection_options().get("ca_file"))
            with urllib.request.urlopen(url, timeout=TIMEOUT, context=trusted) as response:
                return str(response.url)
    return url


def open_url(url: str) -> InputContainer:
    options = INPUT_OPTIONS | NETWORK_OPTIONS | connection_options()
    if not url.lower().startswith("http"):
        return av.open(url, options=options, timeout=(2 * TIMEOUT, TIMEOUT))
    no_playlist = {"format_whitelist": ",".join(av.formats_available - set(PLAYLIST_FORMATS))}
    try:
        return av.open(url, options=options | no_playlist, timeout=(2 * TIMEOUT, TIMEOUT))
    except av.FFmpegError as error:
        if error.errno != errno.EINVAL:  # what a format that is not on the list gives
            raise
    return open_playlist(url, options)


def open_playlist(url: str, options: dict[str, str]) -> InputContainer:
    playlist = redirected(url)
    if not playlist.lower().startswith("https"):
        with suppress(av.InvalidDataError):  # its segments may still need certificates
            return av.open(url, options=options, timeout=SEGMENT_TIMEOUT)
    options = options | {"http_persistent": "0", "http_multiple": "0"}  # these need FFmpeg's own connections
    return av.open(playlist, options=options, timeout=SEGMENT_TIMEOUT, io_open=Segment)


def open_file(address: str, find_sound_until: float) -> InputContainer:
    # The prefix keeps a colon in the name from being a protocol, and a playlist from reaching the network.
    local, options = "fd:" if address == STANDARD_INPUT else f"file:{address}", INPUT_OPTIONS | FILE_OPTIONS
    container = av.open(local, options=options)
    may_have_late_sound = container.format.name in LATE_TRACK_FORMATS and not container.streams.audio
    if find_sound_until and may_have_late_sound and address != STANDARD_INPUT and Path(address).is_file():
        microseconds = math.ceil(min(find_sound_until, MAX_SEARCHED) * av.time_base)
        searched = av.open(local, options=options | SEARCH_OPTIONS | {"analyzeduration": str(microseconds)})
        if searched.streams.audio:
            container.close()
            return searched
        searched.close()
    return container


def open_container(address: str, find_sound_until: float = 0) -> InputContainer:
    """A file that shows no sound at first, but may have some, is searched for it up to that many seconds.

    Errors are raised `from None`, because FFmpeg's own quote the address with its password.
    """
    if address == STANDARD_INPUT and os.isatty(0):
        raise YoloError("The source - is standard input, which is a terminal. Pipe a video into the command.")
    try:
        return open_url(address) if is_url(address) else open_file(address, find_sound_until)
    except av.FFmpegError as error:
        raise why_not_opened(address, error) from None


def why_not_opened(address: str, error: av.FFmpegError) -> YoloError:
    reason = "no answer" if isinstance(error, av.ExitError) else error.strerror
    if is_url(address):
        remedy = "Check the address, user and password."
        if error.errno == errno.EIO and address.lower().startswith(("https", "rtsps", "rtmps")):  # all that TLS says
            remedy = "Check the address. If the server has its own certificate, name that file in SSL_CERT_FILE."
        return YoloError(f"Cannot open {public_name(address)}: {reason}. {remedy}")
    if address == STANDARD_INPUT:
        return YoloError("Standard input holds no video. Pipe in a format such as MPEG-TS or Matroska.")
    if isinstance(error, FileNotFoundError) and address.isdecimal():
        return YoloError(f"There is no file {address}. For the camera of that number, use `yolo webcam {address}`.")
    if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
        return YoloError(f"Cannot read {address}: {reason}. Check the path.")
    return YoloError(f"{address} is not a video, or its index is damaged. Give a file that FFmpeg plays.")
