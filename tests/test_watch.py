import csv
import json
import os
import signal
import sys
import time
from datetime import datetime
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import QUICK, decode, ffmpeg, files_in, lines_in, records, rgb, sample_picture, wait_for
from PIL import Image
from test_live import MEDIAMTX, SECRET, free_port, listening, mjpeg  # noqa: F401

from yolocli import Detector, YoloError
from yolocli.base.clock import clock_time
from yolocli.cli.watch import parse_keep
from yolocli.jobs.watch import WatchJob
from yolocli.jobs.watch_config import read_config
from yolocli.media.packet_ring import PacketRing, Stored
from yolocli.outputs.event_folder import EventFolder
from yolocli.outputs.retention import Caretaker, Keep

SMALL = ("--imgsz", 320, "--detect-fps", 10)
NOTE = f"{sys.executable} -c \"import sys; open('notices.jsonl', 'a').write(sys.stdin.read())\""


@pytest.fixture(scope="module", autouse=True)
def prepared():
    Detector(device="cpu")


def doorway():
    """A minute in which the astronaut is there from 5 s to 7 s, with sound."""
    picture = cv2.resize(sample_picture(), (256, 144), interpolation=cv2.INTER_AREA)
    with av.open("silent.mp4", "w") as container:
        track = container.add_stream("libx264", 10, {"preset": "ultrafast", "g": "10"}, width=256, height=144)
        for number in range(600):
            pixels = picture.copy()
            if not 50 <= number < 70:
                pixels[:, :112] = 120
            container.mux(track.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(track.encode(None))
    return ffmpeg("-i", "silent.mp4", "-f", "lavfi", "-i", "sine=r=8000:d=60", "-c:v", "copy", "doorway.mp4")


def test_a_visit_gets_a_notice_a_picture_and_a_copied_clip_while_another_camera_is_down(spawn):
    port, source = free_port(), doorway()
    url = f"rtsp://viewer:{SECRET}@127.0.0.1:{port}/camera"
    Path("server.yml").write_text(MEDIAMTX.format(port=port, secret=SECRET))
    Path("cameras.toml").write_text(
        f"pre = 1.5\npost = '1s'\non_event = '''{NOTE} '''\noutput = 'events'\nclasses = ['car']\n"
        f"[cameras.door]\nurl = '{url.replace(SECRET, '${DOOR}')}'\nclasses = ['people']\n"
        f"[cameras.yard]\nurl = 'rtsp://viewer:{SECRET}@127.0.0.1:{free_port()}/'\n"
    )
    with Path("log").open("w") as log:
        process = spawn("yolo", "watch", "cameras.toml", *SMALL, env=os.environ | {"DOOR": SECRET}, stderr=log)
    spawn("mediamtx", "server.yml", env=os.environ | {"MTX_MOQ": "no"})
    wait_for(lambda: listening(port) and "door: Cannot open" in Path("log").read_text())
    spawn("ffmpeg", "-re", "-i", source, "-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", url)
    wait_for(lambda: lines_in("notices.jsonl"))
    (notice,) = records(Path("notices.jsonl"))
    assert Image.open(notice["picture"]).size == (256, 144)
    wait_for(lambda: lines_in("events/events.jsonl"))
    process.terminate()
    assert process.wait(30) == 0

    (event,) = records(Path("events/events.jsonl"))
    assert (event["source"], event["class"], event["clock"]) == ("door", "person", notice["clock"])
    assert event["end"] - event["start"] == pytest.approx(2, abs=0.5)
    assert abs(datetime.fromisoformat(event["clock"]).timestamp() - time.time()) < 30
    frames = decode(f"events/{event['clip']}")
    with_her = [frame for frame in frames if rgb(frame)[:, :100].std() > 10]
    assert (with_her[0].time, frames[-1].time - with_her[-1].time) == pytest.approx((1.5, 1), abs=0.4)
    assert (rgb(with_her[0]) == rgb(decode(source)[50])).all()
    with av.open(f"events/{event['clip']}") as clip:
        assert sum(piece.samples for piece in clip.decode(audio=0)) / 8000 == pytest.approx(4.5, abs=0.6)
    assert event["clip"] in Path("events/index.html").read_text()
    assert SECRET not in Path("log").read_text() + json.dumps([event, notice])


def test_after_a_kill_the_clip_plays_and_a_restart_adds_to_the_history(yolo, spawn, mjpeg):  # noqa: F811
    command = ("watch", f"door={mjpeg.url}", "--classes", "cat", *SMALL, "-o", "events")
    process = spawn("yolo", *command)
    wait_for(lambda: any(path.stat().st_size > 2000 for path in Path("events").glob("clips/*")))
    yolo(*command).refused("Another run")
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert yolo(*command, "--duration", 2).code == 0
    events = records(Path("events/events.jsonl"))
    assert [event["class"] for event in events] == ["cat", "cat"]
    assert all(len(decode(f"events/{event['clip']}")) > 10 for event in events)


def test_a_camera_that_stays_down_is_reported(yolo, monkeypatch):
    monkeypatch.setattr("yolocli.outputs.camera_post.DOWN_SECONDS", 0.2)
    url = f"rtsp://127.0.0.1:{free_port()}/"
    outcome = yolo("watch", f"yard={url}", *QUICK, "--duration", 0.6, "--on-event", NOTE)
    assert outcome.code == 1
    assert "No camera gave a picture" in outcome.err
    assert [(notice["type"], notice["source"]) for notice in records(Path("notices.jsonl"))] == [("down", "yard")]


def test_records_of_a_live_source_have_clock_time(yolo, mjpeg):  # noqa: F811
    for name in ("r.csv", "r.jsonl"):
        yolo("webcam", mjpeg.url, *QUICK, "--duration", 0.2, "--records", name)
    for record in (next(csv.DictReader(Path("r.csv").read_text().splitlines())), records(Path("r.jsonl"))[0]):
        clock = datetime.fromisoformat(record["clock"])
        assert clock.tzinfo
        assert abs(clock.timestamp() - time.time()) < 30


@pytest.mark.parametrize(("keep", "left"), [(None, "abc"), (Keep(seconds=86400), "bc"), (Keep(bytes=250), "c")])
def test_keep_deletes_only_old_live_events(keep, left):
    folder = EventFolder(Path("events"))
    for name, age in (("found", None), ("a", 3 * 86400), ("b", 3600), ("c", 60)):
        record = {"source": name, "class": "cat", "start": 0, "end": 1, "score": 1}
        record |= {"picture": f"pictures/{name}.jpg", "clip": f"clips/{name}.mp4"}
        folder.add(
            [record | (dict.fromkeys(("clock", "clock_end"), clock_time(time.time() - age)) if age else {})], None, True
        )
        for path in (*folder.files_of(record), Path("events/clips/mine.mp4")):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(bytes(100))
    Caretaker(folder, keep).close()
    assert [record["source"] for record in folder.records()] == ["found", *left]
    assert files_in("events/clips") == [f"{name}.mp4" for name in (*left, "found", "mine")]
    assert f"{len(left) + 1} events" in Path("events/index.html").read_text()


def test_ages_and_sizes():
    assert [parse_keep(text) for text in ("14d", "1d12h", "50GB", "1.5 mb")] == [
        (14 * 86400, np.inf),
        (36 * 3600, np.inf),
        (np.inf, 50e9),
        (np.inf, 1.5e6),
    ]


@given(st.lists(st.booleans(), max_size=80), st.integers(1, 20))
def test_the_ring_keeps_its_seconds_from_a_key_frame_and_little_more(keys, seconds):
    ring = PacketRing(seconds)
    for number, is_key in enumerate(keys):
        packet = av.Packet(b"x")
        packet.is_keyframe = is_key
        ring.put(Stored(packet, number, None))
    times = [stored.time for _, stored in ring.read(0)]
    key_times = np.flatnonzero(keys).tolist()
    first = max([time for time in key_times if time < len(keys) - 1 - seconds] or key_times[:1] or [len(keys)])
    assert times == list(range(first, len(keys)))


def test_options_reach_each_camera_and_the_command_line_wins(yolo, monkeypatch):
    plans = []
    monkeypatch.setattr(WatchJob, "work", lambda job, stack: plans.append(job.plan))
    monkeypatch.setenv("PASSWORD", "a@b/c")
    Path("c.toml").write_text(
        'keep = "14d"\npre = 9\nno_skip = true\n[cameras.door]\nurl = "rtsp://me:${PASSWORD}@127.0.0.1/?a=1"\n'
        'zones = ["0,0,50%,50%"]\nclasses = "cat,dog"\n'
    )
    options = ("--classes", "car", "--classes", "yard=bus,train", "--ignore", "1,1,9,9", "--pre", 2)
    assert yolo("watch", "c.toml", "yard=3", "rtsp://127.0.0.1/?b=2", *options, *QUICK).code == 0
    assert (plans[0].keep.seconds, plans[0].pre, plans[0].skips_still) == (14 * 86400, 2, False)
    assert [tuple(vars(camera).values()) for camera in plans[0].cameras] == [
        ("yard", 3, ["bus", "train"], [], ["1,1,9,9"]),
        ("camera2", "rtsp://127.0.0.1/?b=2", ["car"], [], ["1,1,9,9"]),
        ("door", "rtsp://me:a%40b%2Fc@127.0.0.1/?a=1", ["cat", "dog"], ["0,0,50%,50%"], ["1,1,9,9"]),
    ]


@given(
    st.lists(
        st.sampled_from(
            ["[cameras.a]", "[[cameras]]", "cameras = 1", "url = 0", "url = []", "zones = [[1]]", "x = {}", "="]
        )
    )
)
def test_any_file_is_read_or_refused(tmp_path_factory, lines):
    (path := tmp_path_factory.getbasetemp() / "any.toml").write_text("\n".join(lines))
    try:
        assert all(camera.address == 0 for camera in read_config(path)[0])
    except YoloError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("arguments", "content", "words"),
    [
        ("c.toml", "", "no camera to watch"),
        ("c.toml", "[cameras.a]\nurl = '${NOT_SET}'", "NOT_SET"),
        ("c.toml", "[cameras.a]\nurl = 0\nfps = 3", "'fps'"),
        ("0 c.toml", "kepe = '14d'", "--keep"),
        ("0 --keep 14", "", "14d"),
        ("0 --keep 6m", "", "14d"),
        ("a=0 --zone b=0,0,9,9", "", "no camera named 'b'"),
        ("a=0 a=1", "", "one name"),
        ("c.toml.mp4", "", "is no camera"),
        ("0 --classes zebra", "", "--model coco"),
        ("0 --detect-fps 0", "", "0.5 to 120"),
    ],
)
def test_bad_input_gets_one_line(yolo, arguments, content, words):
    Path("c.toml").write_text(content)
    yolo("watch", *arguments.split(), *QUICK).refused(words)
    assert not Path("runs").exists()
