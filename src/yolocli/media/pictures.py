"""Still pictures as RGB arrays. The format is told by a file's content, whatever its extension."""

import logging
import re
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from yolocli.base.errors import YoloError, writing
from yolocli.base.files import write_atomically
from yolocli.media.colour_science import HLG, PQ
from yolocli.media.frame import Frame, Orientation

WRITABLE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff")
PICTURE_SUFFIXES = (*WRITABLE_SUFFIXES, ".avif", ".heic", ".heif", ".hif", ".jp2", ".jpe", ".mpo", ".pgm", ".ppm")
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")  # Pillow's names
STILL_BRANDS = (b"avif", b"heic", b"heix", b"heim", b"heis", b"mif1")  # of HEIF files, which are built like MP4
MAX_PICTURE_PIXELS = 250_000_000  # phones take 200 million, and FFmpeg's scaler stops near 268
AVIF_HEADER = 16_384  # bytes; enough for hundreds of tiles
REDUCED = ((8, cv2.IMREAD_REDUCED_COLOR_8), (4, cv2.IMREAD_REDUCED_COLOR_4), (2, cv2.IMREAD_REDUCED_COLOR_2))
EXIF_ORIENTATIONS = {
    2: Orientation(mirror_x=True),
    3: Orientation(mirror_x=True, mirror_y=True),
    4: Orientation(mirror_y=True),
    5: Orientation(transpose=True),
    6: Orientation(transpose=True, mirror_x=True),
    7: Orientation(transpose=True, mirror_x=True, mirror_y=True),
    8: Orientation(transpose=True, mirror_y=True),
}
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error, cv2.error)  # what decoders raise
_pillow_limit = threading.Lock()

log = logging.getLogger("yolocli")


class Header(NamedTuple):
    size: tuple[int, int]  # width and height, upright
    orientation: int  # EXIF's number for how it is stored


def is_picture(path: Path) -> bool:
    """By its name alone."""
    return path.suffix.lower() in PICTURE_SUFFIXES


def opens_as_picture(path: Path) -> bool:
    """Also a HEIC or AVIF file under another name, of which FFmpeg would play one tile as a video."""
    if is_picture(path):
        return True
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            start = file.read(12)
    except OSError:
        return False
    return start[4:8] == b"ftyp" and start[8:] in STILL_BRANDS


def unreadable(path: Path, reason: str | None) -> YoloError:
    if reason:
        return YoloError(f"Cannot read {path}: {reason}. Check the path.")
    return YoloError(f"{path} is not a picture, or is damaged. Give a JPEG, PNG, HEIC, AVIF, WebP, BMP or TIFF file.")


def check_size(name: object, size: tuple[int, int]) -> None:
    if size[0] * size[1] > MAX_PICTURE_PIXELS:
        raise YoloError(f"{name} has more than {MAX_PICTURE_PIXELS // 10**6} megapixels, the limit. Scale it down.")


@contextmanager
def without_pillow_limit() -> Iterator[None]:
    """Pillow's is below a phone's photo. It is one setting for the whole program, so it is put back."""
    with _pillow_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def identify_format(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        if "HEIF" not in Image.OPEN:
            import pi_heif

            pi_heif.register_heif_opener()
        return Image.open(path, formats=["HEIF"])


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """A picture over the limit is refused here, before decoding."""
    try:
        with without_pillow_limit():
            image = identify_format(path)
        with image:
            check_size(path, image.size)
            yield image
    except DAMAGE as error:
        raise unreadable(path, getattr(error, "strerror", None)) from error


def exif_orientation(image: Image.Image) -> int:
    # The base class reads the header's EXIF. PNG's own method would decode the picture to look for more.
    try:
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except SyntaxError, struct.error:  # damaged EXIF, which viewers ignore too
        return 1


def turn_needed(image: Image.Image) -> Orientation:
    if image.format == "TIFF":  # Pillow gives it upright, as pi-heif does a HEIC, whose tag it also resets
        return Orientation()
    return EXIF_ORIENTATIONS.get(exif_orientation(image), Orientation())


def read_header(path: Path) -> Header:
    with open_picture(path) as image:
        orientation = image.info.get("original_orientation") or exif_orientation(image)
        return Header(turn_needed(image).turn(image.size), orientation)


def avif_colours(path: Path) -> dict[str, int]:
    """As pi-heif gives a HEIC's; Pillow gives none. The main picture's come before those of a gain map."""
    with path.open("rb") as file:
        box = re.search(rb"colrnclx(..)(..)", file.read(AVIF_HEADER), re.DOTALL)
    if box is None:
        return {}
    return {"color_primaries": int.from_bytes(box[1]), "transfer_characteristics": int.from_bytes(box[2])}


def upright_rgb(image: Image.Image) -> np.ndarray:
    """[H, W, 3] bytes from any of Pillow's modes, as a viewer shows them: what is transparent is white."""
    turn, colours = turn_needed(image), image.info.get("nclx_profile", {})
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):  # Pillow would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):  # 32 bits have no agreed white
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        image = Image.fromarray(cv2.normalize(values, values, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8))
    elif image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getbbox():  # if all is transparent, the channel is only unused
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    pixels = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    if colours.get("transfer_characteristics") in (PQ, HLG):  # a HEIC or AVIF in HDR
        raw = Frame.wrap(pixels)
        raw.color_trc, raw.color_primaries = colours["transfer_characteristics"], colours["color_primaries"]
        pixels = Frame(raw).rgb().copy()
    return turn.apply(pixels)


def read_picture(path: Path, shrink: float = 1, warn: bool = False) -> np.ndarray:
    """Upright [H, W, 3] RGB. It may be up to `shrink` times smaller, which JPEG decodes faster.

    With `warn`, the user is told of pages or frames that are left unread.
    """
    with open_picture(path) as image:
        is_jpeg = image.format in ("JPEG", "MPO")  # an MPO's other pictures are previews and gain maps
        if warn and not is_jpeg and getattr(image, "is_animated", False):
            log.warning("%s has several pages or frames, and only the first is read. Split it to have them all.", path)
        if image.format == "AVIF":
            image.info["nclx_profile"] = avif_colours(path)
        if not is_jpeg or image.mode == "CMYK":
            if image.format in ("TIFF", "AVIF") and image.width * image.height > 8192 * 4096:
                with without_pillow_limit():  # these two look at it again while they decode
                    image.load()
            return upright_rgb(image)
        flags = next((flags for factor, flags in REDUCED if shrink >= factor), cv2.IMREAD_COLOR)
        picture = cv2.imdecode(np.fromfile(path, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
        if picture is None:
            raise unreadable(path, None)
        return turn_needed(image).apply(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB, picture))


def write_picture(path: Path, picture: np.ndarray) -> None:
    worked, encoded = cv2.imencode(path.suffix.lower().replace("jfif", "jpg"), cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    if not worked:
        raise YoloError(f"The picture is too large to be saved as {path}. Use .png.")
    with writing(path):
        write_atomically(path, encoded.tobytes(), durable=False)


def check_end(path: Path) -> None:
    """Catch a file that was cut short. One with JPEG's or PNG's end mark, or WebP's stated length, is whole."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(8)
        file.seek(max(size - 8, 0))
        has_end_mark = file.read().endswith((b"\xff\xd9", b"IEND\xaeB`\x82"))
    has_stated_length = start[:4] == b"RIFF" and int.from_bytes(start[4:], "little") == size - 8
    if not has_end_mark and not has_stated_length:
        read_picture(path, shrink=8)
