import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from media import QUICK, SAMPLE, clip, decode, files_in, records, rgb

from yolocli.geometry.colours import BY_NAME


def test_the_sample_gets_boxes_records_and_a_summary(yolo):
    outcome = yolo("detect", "--sample", "--fast", "--end", "1", "--records", "-", "--device", "cpu")
    assert outcome.code == 0
    for fact in ("fast", "OpenVINO int8 on CPU", "30 in", "FPS", "person", "cat", "runs/detect/sample.mp4"):
        assert fact in outcome.err
    lines = records(outcome.out)
    assert [line["frame"] for line in lines] == list(range(30))
    assert list(lines[0]) == ["source", "frame", "time", "detections"]
    assert (lines[0]["source"], lines[0]["time"], lines[15]["time"]) == (str(SAMPLE), 0, 0.5)
    person = next(found for found in lines[0]["detections"] if found["class"] == "person")
    assert list(person) == ["class", "score", "box"]

    saved = decode("runs/detect/sample.mp4")
    assert len(saved) == 30
    _, y1, x2, y2 = map(round, person["box"])
    columns = np.median(rgb(saved[0])[y1 + 30 : y2 - 10, x2 - 3 : x2 + 1], 0)  # corners are drawn on even pixels
    assert np.abs(columns - BY_NAME["person"]).max(1).min() < 60
    assert np.abs(rgb(saved[0]).astype(int) - rgb(decode(SAMPLE)[0])).mean() < 8


def test_empty_frames_are_recorded_and_nothing_is_saved_with_no_save(yolo):
    assert yolo("detect", clip("a.mp4"), *QUICK, "--conf", 1, "--no-save", "--records", "r.jsonl").code == 0
    assert [line["detections"] for line in records(Path("r.jsonl"))] == [[]] * 20
    assert files_in(".") == ["a.mp4", "r.jsonl"]


def test_csv_says_what_json_says_and_holds_no_formula(yolo):
    Path("=a,b.mp4").symlink_to(SAMPLE)
    for name in ("r.csv", "r.jsonl"):
        yolo("detect", "=a,b.mp4", "--fast", "--end", "0.2", "--track", "--no-save", "--records", name)
    rows = list(csv.DictReader(Path("r.csv").read_text().splitlines()))
    assert {row["source"] for row in rows} == {"'=a,b.mp4"}
    expected = [
        (r["frame"], d["class"], d["box"][2], d["track"]) for r in records(Path("r.jsonl")) for d in r["detections"]
    ]
    assert (
        [(int(r["frame"]), r["class"], float(r["x2"]), int(r["track"])) for r in rows if r["class"]] == expected != []
    )


def test_no_file_is_replaced_unasked(yolo):
    source = clip("a.mp4")
    original = source.read_bytes()
    yolo("detect", source, *QUICK)
    yolo("detect", source, *QUICK)
    assert files_in("runs/detect") == ["a-2.mp4", "a.mp4"]

    for option, name in (("-o", "old.mp4"), ("--records", "old.jsonl")):
        Path(name).write_text("precious")
        yolo("detect", source, option, name).refused("exists", "--overwrite")
        yolo("detect", "missing.mp4", *QUICK, option, name, "--overwrite").refused("missing.mp4")
        assert Path(name).read_text() == "precious"
        assert yolo("detect", source, *QUICK, option, name, "--overwrite").code == 0
        assert b"precious" not in Path(name).read_bytes()

    Path("link.mp4").hardlink_to(source)
    for output in ("a.mp4", "link.mp4", "."):
        yolo("detect", source, "-o", output, "--overwrite").refused("never overwritten")
    assert source.read_bytes() == original


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "--sample"),
        ("missing.mp4 --fast", "No such file"),
        ("missing.jpg --fast", "No such file"),
        ("empty.mp4 --fast", "is empty"),
        ("text.mp4 --fast", "not a video"),
        ("text.txt --fast", "no video"),
        ("text.jpg --fast", "not a picture"),
        ("nothing*.mp4", "no video or picture"),
        ("a.mp4 --classes persn", "Did you mean 'person'"),
        ("a.mp4 --classes zebra", "--model coco"),
        ("a.mp4 --classes forklift", "yolo label --find"),
        ("0 --fast", "yolo webcam 0"),
        ("a.mp4 --model huge", "Unknown model"),
        ("a.mp4 --model owner/name", "write hf:owner/name"),
        ("a.mp4 --model yolo26n.pt", "exported to ONNX"),
        ("a.mp4 --model .", "is a folder"),
        ("a.mp4 --model text.txt", "not a weights file"),
        ("a.mp4 --model standard --fast", "one of them"),
        ("a.mp4 --fast -o text.txt/out.mp4", "Cannot write"),
        ("a.mp4 --fast --no-save --records text.txt/r.jsonl", "Cannot write"),
        ("a.mp4 -o out.avi", "out.mp4"),
        ("a.mp4 -o out.mp4 --no-save", "contradict"),
        ("a.mp4 --records r.xml", ".jsonl"),
        ("a.mp4 --conf 50", "0 to 1"),
        ("a.mp4 --conf nan", "0 to 1"),
        ("a.mp4 --imgsz 100", "multiple of 32"),
        ("a.mp4 --device tpu", "Unknown device"),
        (f"a.mp4 --device cuda:{torch.cuda.device_count()}", "--device cpu"),
        ("a.mp4 --start 5 --end 2", "after the start"),
        ("a.mp4 --start soon", "not a time"),
        ("a.mp4 --fast --start 99", "2.0 s long"),
        ("a.mp4 --stride 0", "stride"),
        ("source=a.mp4", "Ultralytics"),
        ("a.mp4 --nonsense", "--help"),
    ],
)
def test_bad_input_gets_one_line(yolo, arguments, words):
    clip("a.mp4")
    Path("empty.mp4").touch()
    for name in ("text.mp4", "text.txt", "text.jpg"):
        Path(name).write_text("Not a video.\n" * 500)
    yolo("detect", *arguments.split()).refused(words)
    assert not Path("runs").exists()


def test_a_reader_that_leaves_early_causes_no_traceback(spawn, fast):
    process = spawn(
        "yolo", "detect", clip("a.mp4", 2000), *QUICK, "--no-save", "--records", "-", stdout=subprocess.PIPE
    )
    assert json.loads(process.stdout.readline())["frame"] == 0
    process.stdout.close()
    assert process.stderr.read() == ""


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "yolocli", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "detect" in run.stdout
    assert not {line.split()[-1] for line in run.stderr.splitlines()} & {"torch", "numpy", "cv2", "av", "openvino"}


def test_bench_reports_a_model_beside_the_paper(yolo, fast):
    (row,) = json.loads(yolo("bench", "--fast", "--seconds", 0.1, "--json").out)["models"]
    assert (row["model"], row["weights"], row["paper_fps"]) == ("fast", "trained", 155)
    assert all(row[figure] > 0 for figure in ("network_fps", "pipeline_fps", "startup_s"))
    assert 0 < row["latency_ms"]["p50"] <= row["latency_ms"]["p95"] <= row["latency_ms"]["p99"]
    assert list(row["stage_ms"]) == ["decode", "scale", "network", "nms", "draw", "encode"]
    assert row["stage_ms"][row["slowest_stage"]] == max(row["stage_ms"].values())
    yolo("bench", "nothing.mp4").refused("nothing.mp4")
    assert "Unknown model" in yolo("bench", "--model", "nonesuch").err
