import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from media import decode, ffmpeg, files_in, records, rgb, sample_picture, wait_for
from PIL import Image
from test_saved_video import BROWSER_FLAGS

from yolocli import Detector, YoloError, Zone
from yolocli.analysis.change import Thumbnail
from yolocli.geometry.selection import Selection
from yolocli.jobs.inputs import expand
from yolocli.media.clips import Span, cut_clips
from yolocli.media.decoding import Decoder
from yolocli.media.frame import Frame
from yolocli.outputs.event_folder import EventFolder

SMALL = ("--imgsz", 320)
VISITS = [(5.3, 8.1), (20.9, 23.0)]  # the astronaut's. The cat never leaves.


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Half a minute with a key frame every two seconds, and a beep at 6 s."""
    folder, picture = (
        tmp_path_factory.mktemp("find"),
        cv2.resize(sample_picture(), (256, 144), interpolation=cv2.INTER_AREA),
    )
    with av.open(folder / "silent.mp4", "w") as container:
        options = {"preset": "veryfast", "g": "20", "sc_threshold": "0"}
        track = container.add_stream("libx264", 10, options, width=256, height=144)
        for time in np.arange(300) / 10:
            pixels = picture.copy()
            if not any(start <= time <= end for start, end in VISITS):
                pixels[:, :112] = 120
            container.mux(track.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(track.encode(None))
    beep = r"aevalsrc=between(t\,6\,6.5)*sin(3000*t):d=30:s=16000"
    return ffmpeg("-i", folder / "silent.mp4", "-f", "lavfi", "-i", beep, "-c:v", "copy", folder / "a.mp4")


@pytest.fixture(scope="module")
def detector():
    return Detector(classes=["person", "cat"], imgsz=320)


def spans(events):
    return sorted((event.name, event.start, event.end) for event in events)


EXPECTED = [("cat", pytest.approx(0), pytest.approx(30, abs=0.5))] + [
    ("person", pytest.approx(start, abs=0.3), pytest.approx(end, abs=0.3)) for start, end in VISITS
]


def test_visits_are_found_from_a_part_of_the_frames(detector, recording, monkeypatch):
    decoded, frame_of = [], Decoder.frame_of
    monkeypatch.setattr(Decoder, "frame_of", lambda decoder, raw: decoded.append(1) or frame_of(decoder, raw))
    events = list(detector.find(recording))
    assert spans(events) == EXPECTED
    assert len(decoded) < 160
    assert events[0].picture().shape == (144, 256, 3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b.ts", "-c copy"),
        ("raw.h264", "-c copy"),
        ("one-key-frame.mkv", "-g 999 -sc_threshold 0 -preset ultrafast"),
        ("open.mp4", "-r 30 -x264-params open-gop=1:keyint=30:scenecut=0 -preset veryfast"),
        ("all-key-frames.avi", "-c:v mjpeg -q:v 1 -qmin 1"),
    ],
)
def test_any_spacing_of_key_frames_gives_the_same_visits(detector, recording, name, options):
    source = ffmpeg("-i", recording, "-an", "-t", 11, *options.split(), name)
    assert spans(detector.find(source)) == [("cat", pytest.approx(0, abs=0.3), pytest.approx(11, abs=0.5)), EXPECTED[1]]


def quiet_recording(picture, empty, visits, seconds, rate=2):
    """With a key frame every two seconds."""
    with av.open("quiet.mp4", "w") as container:
        options = {"preset": "ultrafast", "g": str(2 * rate), "sc_threshold": "0"}
        track = container.add_stream("libx264", rate, options, width=picture.shape[1], height=picture.shape[0])
        for time in np.arange(rate * seconds) / rate:
            pixels = picture if any(start <= time <= end for start, end in visits) else empty
            container.mux(track.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(track.encode(None))
    return "quiet.mp4"


def test_a_visitor_is_found_where_an_earlier_one_stood(detector):
    picture, visits = np.ascontiguousarray(sample_picture()[::3, :336:3]), [(5, 16), (79.5, 95)]
    source = quiet_recording(picture, np.full_like(picture, 120), visits, 110)
    assert spans(detector.find(source, min_time=10)) == [("person", *visit) for visit in visits]


def test_a_weak_detection_that_stands_still_is_found(detector, monkeypatch):
    apply = Selection.apply

    def weakened(*arguments):
        found = apply(*arguments)
        return replace(found, scores=found.scores.clip(max=0.33))

    monkeypatch.setattr(Selection, "apply", weakened)
    picture = np.ascontiguousarray(sample_picture()[::3, :336:3])
    source = quiet_recording(picture, np.full_like(picture, 120), [(3.25, 6)], 10, rate=4)
    assert spans(detector.find(source)) == [("person", 3.25, 6)]


def test_a_change_is_noticed_if_the_detector_could_see_it():
    empty = np.full((200, 3840, 3), 120, np.uint8)
    small = empty.copy()
    small[100:130, 1000:1012] = 20

    def is_noticed(detector):
        before, after = (Thumbnail(Frame(Frame.wrap(pixels)), detector.resolution) for pixels in (empty, small))
        return before.differs(after)

    assert is_noticed(Detector(tile=True))
    assert not is_noticed(Detector())


def test_saved_events_are_no_sources_unless_they_are_named():
    shutil.copytree(Path(__file__).parent / "released" / "events-1", "archive/hits")
    for name in ("archive/clips/mine.mp4", "archive/hits/mine.mp4", "archive/hits/clips/saved.mp4"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    for argument in ("archive", "archive/**/*.mp4"):
        assert [item.name for item in expand([argument])[0]] == ["archive/clips/mine.mp4", "archive/hits/mine.mp4"]
    assert "archive/hits/clips/saved.mp4" in [item.name for item in expand(["archive/hits/clips"])[0]]


def test_zones_limit_where_and_a_cut_file_gives_what_it_has(detector, recording):
    content = ffmpeg("-i", recording, "-c", "copy", "-movflags", "faststart", "b.mp4").read_bytes()
    Path("b.mp4").write_bytes(content[: len(content) // 2])
    events = []
    with pytest.raises(YoloError, match="damaged"):
        events.extend(detector.find("b.mp4", ignore=[Zone("right", "50%", 0, "100%", "100%")]))
    assert spans(events) == [EXPECTED[1]]


def beep_time(path):
    pcm = ffmpeg("-i", path, "-af", "aresample=8000:async=1:first_pts=0", "-ac", 1, "-f", "s16le", "pcm")
    return np.argmax(np.abs(np.fromfile(pcm, "<i2")) > 8000) / 8000


@pytest.mark.parametrize(
    ("name", "options", "copied"),
    [
        ("b.mp4", "-c copy", True),
        ("b.ts", "-c:v copy -c:a mp2", True),
        ("b.mkv", "-c copy", True),
        ("hevc.mp4", "-c:v libx265 -preset ultrafast -x265-params log-level=none -c:a copy", False),
        ("b.avi", "-c:v mpeg4 -q:v 3 -c:a pcm_s16le", False),
    ],
)
def test_clips_start_on_time_with_their_sound_and_are_copied_where_they_can_be(recording, name, options, copied):
    source = ffmpeg("-i", recording, "-t", 10, *options.split(), name)
    cut_clips(str(source), [Span(4.5, 7.5, Path("1.mp4")), Span(0, 6.5, Path("2.mp4")), Span(50, 51, Path("3.mp4"))])
    for clip, start, length in (("1.mp4", 4.5, 3), ("2.mp4", 0, 6.5)):
        frames = decode(clip)
        assert (frames[0].time, frames[-1].time) == pytest.approx((0, length), abs=0.35)
        appears = next(frame.time for frame in frames if rgb(frame)[:, :100].std() > 10)
        assert (appears, beep_time(clip)) == pytest.approx((5.3 - start, 6 - start), abs=0.11)
    assert (rgb(decode("2.mp4")[0]) == rgb(decode(source)[0])).all() == copied
    assert not Path("3.mp4").exists()


def test_the_folder_has_events_pictures_clips_and_a_page_that_plays_them(yolo, spawn, recording):
    name = "<img src=x onerror=alert(1)> & 100%.mp4"
    Path(name).symlink_to(recording)
    outcome = yolo("find", name, "--classes", "person", *SMALL, "-o", "hits")
    assert re.fullmatch(rf"{re.escape(name)}  0:05.\d to 0:0[78].\d  person 0.\d\d", outcome.out.splitlines()[0])
    events = records(Path("hits/events.jsonl"))
    assert [list(event) for event in events] == [["source", "class", "start", "end", "score", "picture", "clip"]] * 2
    assert Image.open(Path("hits", events[1]["picture"])).size == (256, 144)

    probe = """<script>onload = () => {
      const width = document.querySelector("img").naturalWidth, images = document.images.length;
      document.querySelectorAll("a")[0].click();
      const video = document.querySelector("video"), say = text => console.log("RESULT " + text + " END");
      video.muted = true; video.playbackRate = 8; video.play();
      video.onerror = () => say(video.error.message);
      const caption = document.querySelector("small").textContent;
      video.onended = () => say(JSON.stringify([width, images, video.duration, caption]));
    }</script>"""
    Path("hits/probe.html").write_text(Path("hits/index.html").read_text().replace(' loading="lazy"', "") + probe)
    flags = BROWSER_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0)
    with Path("browser.log").open("w") as log:
        browser = spawn("chromium", *flags, Path("hits/probe.html").resolve().as_uri(), stderr=log)
    result = wait_for(lambda: re.search("RESULT (.*) END", Path("browser.log").read_text()))
    browser.terminate()
    browser.wait()
    width, images, duration, caption = json.loads(result[1])
    assert (width, images, duration) == (256, 2, pytest.approx(events[0]["end"] - events[0]["start"] + 2, abs=0.4))
    assert caption.startswith(name)


def test_a_search_is_continued_refused_or_replaced(yolo, recording):
    whole = ffmpeg("-i", recording, "-t", 12, "-c", "copy", "-movflags", "faststart", "b.mp4").read_bytes()
    command = ("find", "b.mp4", "--classes", "person", *SMALL, "-o", "hits")
    Path("b.mp4").write_bytes(whole[:-3000])
    assert yolo(*command).code == 1
    Path("b.mp4").write_bytes(whole)
    assert yolo(*command, "--skip-existing").code == 0
    assert "Skipping 1" in yolo(*command, "--skip-existing").err
    yolo(*command).refused("--skip-existing")
    assert yolo(*command, "--overwrite").code == 0
    (event,) = records(Path("hits/events.jsonl"))
    assert [name for name in files_in("hits") if "/" in name] == [event["clip"], event["picture"]]
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    yolo("find", "b.mp4", *SMALL, "-o", "site").refused("not ours")


def test_torchrun_ranks_share_a_folder(recording):
    for name in ("a.mp4", "b.mp4"):
        Path(name).symlink_to(recording)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = ["-m", "yolocli", "find", ".", "--classes=person", "--imgsz=320", "--device=cpu"]
    subprocess.run(torchrun + command, check=True, capture_output=True)
    assert sorted(event["source"] for event in records(Path("runs/find/events.jsonl"))) == ["a.mp4"] * 2 + ["b.mp4"] * 2
    assert "4 events" in Path("runs/find/index.html").read_text()


def test_a_folder_of_format_1_is_added_to(yolo, recording):
    shutil.copytree(Path(__file__).parent / "released" / "events-1", "hits")
    (earlier,) = records(Path("hits/events.jsonl"))
    assert yolo("find", recording, "--classes", "person", *SMALL, "-o", "hits").code == 0
    assert records(Path("hits/events.jsonl"))[0] == earlier
    assert all(words in Path("hits/index.html").read_text() for words in ("3 events", earlier["clip"]))
    assert len(EventFolder(Path("hits")).searched()) == 2
