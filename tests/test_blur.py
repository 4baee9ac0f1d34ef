from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import SAMPLE, decode, detections, ffmpeg, records, rgb, sample_picture
from PIL import Image

from yolocli import Detector, Result
from yolocli.geometry.drawing import yuv_planes
from yolocli.geometry.hiding import hide
from yolocli.geometry.selection import Selection
from yolocli.media.frame import Frame
from yolocli.media.sources.images import ImageSequence
from yolocli.media.sources.source import WHOLE
from yolocli.runtime.blurring import Blur, Blurring

FACE = np.s_[60:160, 100:200]  # the astronaut's, in the sample's first frames


def detail(picture):
    return np.abs(np.diff(picture[FACE].astype(int), axis=1)).mean()


def hidden_frames(rows_by_frame, live=False):
    """Whether the middle of each frame is black after the stage, at ten frames a second."""
    source = ImageSequence([], False, 10, WHOLE)
    source.live = live
    stage, results = Blurring(Blur((0,), 0.1, "black"), Selection(("cat", "dog"), 0.5, 0.45)), []
    for number, rows in enumerate(rows_by_frame):
        frame = source.stamp(Frame(Frame.wrap(np.full((100, 100, 3), 200, np.uint8))), number)
        results += stage.process(Result(source, frame, detections(*rows)))
    results += stage.flush()
    assert [result.frame for result in results] == list(range(len(rows_by_frame)))
    assert not any(len(result.raw) for result in results)  # they are too weak to be reported
    return "".join("#" if not result.image()[50, 50].any() else "." for result in results)


def test_weak_boxes_are_hidden_before_after_and_through_gaps_and_other_classes_are_not():
    cat, dog = [(40, 40, 60, 60, 0.15, 0)], [(40, 40, 60, 60, 0.3, 1)]
    seen = [dog] * 8 + [cat] * 2 + [[]] * 12 + [cat] + [[]] * 8
    hidden = hidden_frames(seen)
    assert hidden[:4] + hidden[27:] == "." * 8
    assert hidden[5:26] == "#" * 21
    assert hidden_frames(seen, live=True)[6:13] == "#" * 7


def test_someone_who_moves_on_unseen_is_hidden_on_the_way():
    walking = [[(10 + 2 * n - 8, 35, 10 + 2 * n + 8, 65, 0.45, 0)] if not 13 <= n <= 27 else [] for n in range(40)]
    assert hidden_frames(walking)[20] == "#"


@given(st.lists(st.floats(-50, 150, width=32), min_size=4, max_size=4), st.sampled_from(["blur", "black"]))
def test_any_box_is_hidden_to_its_edges_and_no_further(edges, style):
    x1, x2, y1, y2 = *sorted(edges[:2]), *sorted(edges[2:])
    pixels = np.full((144, 96), 255, np.uint8)
    pixels[::2] = 100
    planes, before = yuv_planes(pixels), pixels.copy()
    hide(planes, np.array([[x1, y1, x2, y2]]), style)
    y, x = np.mgrid[:96, :96]
    changed = (pixels != before)[:96]
    assert not changed[(x < x1 - 2) | (x > x2 + 2) | (y < y1 - 2) | (y > y2 + 2)].any()
    assert style == "blur" or changed[(x >= x1) & (x + 1 <= x2) & (y >= y1) & (y + 1 <= y2)].all()


def test_a_video_is_blurred_with_its_sound_and_without_boxes(yolo):
    source = ffmpeg("-i", SAMPLE, "-f", "lavfi", "-i", "sine", "-t", 0.3, "-preset", "ultrafast", "a.mp4")
    outcome = yolo(
        "detect", source, "--blur", "person", "--classes", "cat", "-o", "out.mp4", "--records", "-", "--track"
    )
    assert "check the result" in outcome.err
    assert {found["class"] for line in records(outcome.out) for found in line["detections"]} == {"cat"}
    for original, saved in zip(map(rgb, decode(source)), map(rgb, decode("out.mp4")), strict=True):
        assert detail(saved) < detail(original) / 5
        assert np.abs(saved[:, 480:].astype(int) - original[:, 480:]).max(-1).mean(1).max() < 12  # the cat has no box
    with av.open("out.mp4") as saved:
        assert saved.streams.audio


@pytest.mark.parametrize("options", [("--blur-style", "black"), ("--view", "grid"), ("--conf", 1), ("--blur", "dog")])
def test_a_picture_is_blurred_whatever_else_is_asked(yolo, options):
    Image.fromarray(picture := sample_picture()).save("a.png")
    assert yolo("detect", "a.png", "--blur", "person", "-o", "out.png", *options).code == 0
    saved = np.asarray(Image.open("out.png"))[:, -768:]
    assert detail(saved) < detail(picture) / 5


def test_python_gets_hidden_pictures_of_a_turned_video():
    with av.open("a.mp4", "w") as container:
        track = container.add_stream("libx264", 30, {"preset": "ultrafast"}, width=432, height=768)
        track.set_display_rotation(90)
        stored = av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(sample_picture(), -1)), "rgb24")
        container.mux(track.encode(stored) + track.encode(None))
    (result,) = Detector().stream("a.mp4", blur="person", blur_style="black")
    assert result.image().shape == (432, 768, 3)
    assert not result.annotated()[FACE].any()


def test_hidden_frames_keep_an_odd_size_and_their_colours():
    odd = ("-vf", "scale=767:431", "-pix_fmt", "yuv444p", "-colorspace", "bt709", "-preset", "ultrafast")
    source, detector = ffmpeg("-i", SAMPLE, "-frames:v", 1, *odd, "a.mp4"), Detector()
    (plain,), (hidden,) = detector.stream(source), detector.stream(source, blur="person", blur_style="black")
    assert hidden.image().shape == (431, 767, 3)
    assert not hidden.image()[FACE].any()
    assert np.abs(hidden.image()[:, 480:].astype(int) - plain.image()[:, 480:]).mean() < 2


def test_a_slip_saves_nothing_unblurred(yolo):
    for options in (("--blur", "persn"), ("--blur", ""), ("--blur-style", "black")):
        yolo("detect", "--sample", "--fast", *options).refused()
    for stray in ("person", "person,car", "potted plant", "potted_plant", ",car"):
        yolo("detect", SAMPLE, "--fast", "--blur", "cat", stray).refused("--blur person,car")
    assert not Path("runs").exists()
