"""Every kind of picture gives what a viewer shows."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from media import QUICK, files_in, sample_picture
from PIL import Image, ImageOps

from yolocli import YoloError
from yolocli.jobs.inputs import Input
from yolocli.jobs.plan import output_paths
from yolocli.media.pictures import check_end, read_header, read_picture
from yolocli.media.sources.images import as_frame

COLOURS = np.array([[(220, 30, 30), (30, 220, 30)], [(30, 30, 220), (220, 220, 30)]], np.uint8)
UPRIGHT = COLOURS.repeat(96, axis=0).repeat(64, axis=1)
TILED = Path(__file__).with_name("tiled.heic")  # UPRIGHT, lying on its side in six tiles


def assert_shows(path, expected=UPRIGHT):
    path = Path(path)
    picture = read_picture(path)
    assert read_header(path).size == picture.shape[1::-1] == expected.shape[1::-1]
    assert np.abs(picture.astype(int) - expected).mean() < 4
    with Image.open(path) as image:
        assert np.abs(as_frame(image).rgb().astype(int) - expected).mean() < 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(suffix, orientation):
    image = Image.fromarray(UPRIGHT)
    image.getexif()[274] = orientation
    image.save(f"a.{suffix}", exif=image.getexif().tobytes())
    assert_shows(f"a.{suffix}", np.asarray(ImageOps.exif_transpose(image)))


@pytest.mark.parametrize("name", ["a.heic", "a.HEIF", "a.jpg", "no-extension"])
def test_a_tiled_heic_is_whole_and_upright_under_any_name(name, yolo):
    shutil.copy(TILED, name)
    assert_shows(name)
    assert yolo("detect", name, "-o", "out", *QUICK).code == 0
    assert files_in("out") == [f"{Path(name).stem}.jpg"]
    assert read_header(Path("out", files_in("out")[0])).size == (128, 192)


@pytest.mark.parametrize("name, mode", [("a.jpg", "CMYK"), ("a.tif", "CMYK"), ("a.png", "P"), ("a.jp2", "RGB")])
def test_colour_modes(name, mode):
    Image.fromarray(UPRIGHT).convert(mode, palette=Image.Palette.ADAPTIVE).save(name)
    assert_shows(name)


@pytest.mark.parametrize(
    "name, white", [("a.png", np.uint16(65535)), ("a.pgm", np.uint16(65535)), ("a.tif", np.float32(1))]
)
def test_deep_grey_is_not_clipped(name, white):
    ramp = np.linspace(0, 1, 256).reshape(16, 16)
    Image.fromarray((ramp * white).astype(white.dtype)).save(name)
    assert_shows(name, np.dstack([ramp * 255] * 3))


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif", "a.avif"])
def test_what_is_transparent_is_white(name):
    alpha = np.full(UPRIGHT.shape[:2], 255, np.uint8)
    alpha[:96] = 0
    Image.fromarray(np.dstack([UPRIGHT, alpha])).save(name)
    assert_shows(name, np.where(alpha[..., None], UPRIGHT, 255))


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif", "a.avif", "a.mpo"])
def test_further_pages_are_reported(name, caplog):
    Image.fromarray(UPRIGHT).save(name, save_all=True, append_images=[Image.fromarray(255 - UPRIGHT)])
    assert_shows(name)
    as_frame(name)
    assert ("only the first" in caplog.text) == (name != "a.mpo")


@pytest.mark.parametrize("name", ["a.heic", "a.avif", "a.png", "a.webp", "a.jpg"])
def test_a_file_cut_short_is_refused(name):
    shutil.copy(TILED, name) if name == "a.heic" else Image.fromarray(UPRIGHT).save(name)
    content = Path(name).read_bytes()
    for length in (20, len(content) // 2, len(content) - 30):
        Path(name).write_bytes(content[:length])
        with pytest.raises(YoloError, match="damaged"):
            read_picture(Path(name))


def jpeg_that_states(width, height):
    Image.new("L", (8, 8)).save("a.jpg")
    content = bytearray(Path("a.jpg").read_bytes())
    struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, height, width)
    Path("a.jpg").write_bytes(content)
    return Path("a.jpg")


@pytest.mark.filterwarnings("error")
def test_200_megapixels_pass_and_far_more_are_refused():
    limit = Image.MAX_IMAGE_PIXELS
    assert read_header(jpeg_that_states(16320, 12240)).size == (16320, 12240)
    with pytest.raises(YoloError, match="250 megapixels"):
        read_picture(jpeg_that_states(16000, 16000))
    assert limit == Image.MAX_IMAGE_PIXELS


def test_outputs_keep_apart():
    names = ["a.heic", "a.jpg", "a.avif", "a.heic.jpg", "a.heic-2.jpg", "b.HEIC", "b.mov", "c.png"]
    paths = output_paths([Input(name, Path(name)) for name in names], Path())
    assert len(set(paths)) == len(names)
    assert [paths[n].name for n in (0, 1, 2, 5, 6, 7)] == [
        "a.heic.jpg",
        "a.jpg",
        "a.avif.jpg",
        "b.jpg",
        "b.mp4",
        "c.png",
    ]


def test_a_whole_webp_is_told_from_a_cut_one_without_decoding_it(monkeypatch):
    Image.fromarray(sample_picture()).save("whole.webp")
    Path("cut.webp").write_bytes(Path("whole.webp").read_bytes()[:-200])
    with pytest.raises(YoloError, match="is damaged"):
        check_end(Path("cut.webp"))
    monkeypatch.setattr("yolocli.media.pictures.read_picture", lambda *_, **__: pytest.fail("decoded"))
    check_end(Path("whole.webp"))
